/* <archive>/journal.jsonl: a copy of the ledger that makes the archive describe itself.
 *
 * Line 1 has the format and the warehouse's id. Each later line has a revision and the whole record
 * of a batch or a column order; the last line for each counts. The ledger commits first, so the
 * journal can only lag, unless the database has been put back to an earlier state. */
#ifndef DV_COMMON_JOURNAL_H
#define DV_COMMON_JOURNAL_H

#include "common/ledger.h"

typedef enum {
    JOURNAL_OURS,    /* or there is none yet */
    JOURNAL_AHEAD,   /* it has batches that the database lacks; the database may be empty */
    JOURNAL_FOREIGN, /* both have batches, of different warehouses */
} journal_standing;

bool journal_compare(const warehouse *w, arena *a, journal_standing *out, dv_error *err);

/* DV_FAILED, with the remedy, unless it is ours. */
bool journal_check(const warehouse *w, arena *a, dv_error *err);

/* Appends what the ledger has committed since. Call it outside a transaction. */
bool journal_sync(const warehouse *w, bool durable, dv_error *err);

typedef struct {
    const char *warehouse_id;
    int64_t revision;
    batches batches; /* by id */
    column_orders orders;
} journal_contents;

bool journal_read(arena *a, const model *m, journal_contents *out, dv_error *err);

#endif
