/* Brings the ledger of an empty or restored database up to the archive's journal. */
#ifndef DV_VAULT_ADOPT_H
#define DV_VAULT_ADOPT_H

#include "common/journal.h"

typedef struct {
    journal_contents journal;
    instant
        lacks_from; /* the load_dts of the journal's first loaded batch that the database lacks */
    batches stale;  /* what the database has loaded since the two agreed */
} adoption;

/* Changes nothing. With `everything`, no loaded batch is kept. */
bool adopt_plan(const warehouse *w, arena *a, bool everything, journal_purpose purpose,
                adoption *out, dv_error *err);

/* Inside a transaction, once the stale batches' rows are undone: the ledger becomes the journal. */
bool adopt_apply(const warehouse *w, arena *a, const adoption *plan, dv_error *err);

#endif
