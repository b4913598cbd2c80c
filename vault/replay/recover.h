/* Brings the ledger of an empty or restored database up to the archive's journal. */
#ifndef DV_VAULT_REPLAY_RECOVER_H
#define DV_VAULT_REPLAY_RECOVER_H

#include "common/journal/journal.h"

typedef struct {
    journal_contents journal;
    /* The load_dts of the journal's first loaded batch that the database lacks. */
    instant lacks_from;
    batches stale; /* what the database has loaded since the two agreed */
} recovery;

/* Changes nothing. With `everything`, no loaded batch is kept. */
bool recover_plan(const warehouse *w, arena *a, bool everything, journal_purpose purpose,
                  recovery *out, dv_error *err);

/* Inside a transaction, once the stale batches' rows are undone: the ledger becomes the journal. */
bool recover_apply(const warehouse *w, arena *a, const recovery *plan, dv_error *err);

#endif
