/* Batches, their files and the order of columns, in the dvload schema. */
#ifndef DV_COMMON_LEDGER_LEDGER_H
#define DV_COMMON_LEDGER_LEDGER_H

#include <jansson.h>

#include "common/ledger/batch_state.h"
#include "common/ledger/warehouse.h"
#include "common/model/layout.h"

typedef struct {
    batch *items;
    size_t count;
} batches;

/* Conditions for ledger_find that an index serves. */
#define LEDGER_OPEN "status IN ('staged', 'held', 'failed', 'rolled_back')"

/* SQL for the extract date at which this target's imported history ends; -infinity if it has none.
 * A batch of an earlier date passes the target over. */
#define LEDGER_IMPORT_END(target)                                                                  \
    "(SELECT coalesce(max(i.extract_dts), '-infinity') FROM {ledger}.batches i\n"                  \
    "  WHERE i.imported = " target " AND i.status = 'loaded')"

/* `selection` is a template for the ids of the wanted batches. They come with their files, by
 * load_dts and then by id. */
bool ledger_find(const warehouse *w, arena *a, const char *selection, db_args args, batches *out,
                 dv_error *err);

bool ledger_all(const warehouse *w, arena *a, batches *out, dv_error *err);

/* DV_USAGE if there is no such batch. */
batch *ledger_get(const warehouse *w, arena *a, int64_t id, dv_error *err);

/* Sets the error for a batch that does not exist, and returns false. */
bool ledger_lacks(int64_t id, dv_error *err);

/* The newest loaded batch of each of these sources that has one. */
bool ledger_newest(const warehouse *w, arena *a, names sources, batches *out, dv_error *err);

/* Writes the batch and its files, and gives it the next id if it has none. Call it last in a
 * transaction: other writers of the ledger wait from here to the commit. The write is deferred. */
bool ledger_save(const warehouse *w, batch *b, dv_error *err);

/* ledger_save in a transaction of its own. */
bool ledger_commit(const warehouse *w, batch *b, dv_error *err);

/* The highest id, or 0. */
int64_t ledger_last_id(batches list);

/* The ids as an array parameter. */
const char *ledger_ids(arena *a, batches list);

/* Notes that these delivered files need not be read again. */
bool ledger_remember(const warehouse *w, const char *source_name, const batch_file *files,
                     size_t count, dv_error *err);

/* A load_dts later than every other, with `reserve` more microseconds behind it for events. */
instant ledger_next_load_dts(const warehouse *w, int64_t reserve, dv_error *err);

bool ledger_column_orders(const warehouse *w, arena *a, const source *s, column_orders *out,
                          dv_error *err);
void ledger_ask_for_column_orders(const warehouse *w, arena *a, const source *s); /* ahead */
bool ledger_save_column_order(const warehouse *w, column_order order, dv_error *err);

/* The SHA-256 of the manifest of the baseline in force, or NULL. Save it as you would a batch. */
bool ledger_baseline(const warehouse *w, arena *a, const char **sha256, dv_error *err);
bool ledger_save_baseline(const warehouse *w, const char *sha256, dv_error *err);

/* Every rename so far, the oldest first, as vault/rename/rename_log.h spells them. With `revises`
 * false, the journal hears of them with the next change. */
bool ledger_renames(const warehouse *w, arena *a, names *out, dv_error *err);
bool ledger_save_renames(const warehouse *w, names renames, bool revises, dv_error *err);

/* A batch as the journal has it. NULL if the record is not one. */
batch *ledger_batch_from_json(arena *a, const json_t *record);
names ledger_names_from_json(arena *a, const json_t *array);

/* SQL for such a record of the row `b` of dvload.batches. */
extern const char LEDGER_BATCH_JSON[];

/* The CTEs of a statement that the journal must hear of. `next` has its revision. */
extern const char LEDGER_NEXT_REVISION[];

#endif
