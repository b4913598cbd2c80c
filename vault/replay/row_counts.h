/* Counts the rows that a rollback or replay takes from each table and adds to it. A row that comes
 * back as it was counts as neither. */
#ifndef DV_VAULT_REPLAY_ROW_COUNTS_H
#define DV_VAULT_REPLAY_ROW_COUNTS_H

#include "vault/ddl/schema.h"
#include "vault/replay/replay_plan.h"

typedef struct {
    const target *target;
    int64_t removed;
    int64_t added;
    bool rebuilt; /* the config does not fit its old rows */
} table_change;

typedef struct {
    table_change *items; /* in the model's order */
    size_t count;
} table_changes;

typedef struct row_counts row_counts;

/* Inside the transaction, before the undo: notes the rows that may change. `undone` are the batches
 * whose rows go. It lives in the arena. */
row_counts *row_counts_begin(const warehouse *w, arena *a, const schema_review *review,
                             batches undone, batches steps, dv_error *err);

/* After the last load. `building` has the tables as they are now, and `loaded` is an array
 * parameter with the ids of the batches that were loaded. */
bool row_counts_finish(const row_counts *t, const warehouse *building, const char *loaded,
                       table_changes *out, dv_error *err);

#endif
