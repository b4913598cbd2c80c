/* Brings the ledger of an empty or restored database up to the archive's journal. */
#ifndef DV_VAULT_ADOPT_H
#define DV_VAULT_ADOPT_H

#include "common/journal.h"
#include "vault/replay.h"

typedef struct {
    journal_contents journal;
    replay_plan plan; /* what the database has that the journal does not, and what it lacks */
} adoption;

/* Changes nothing. With `everything`, no loaded batch is kept. */
bool adopt_plan(const warehouse *w, arena *a, bool everything, adoption *out, dv_error *err);

/* In a transaction of its own. What the database lacks is left as an unfinished replay. */
bool adopt_apply(const warehouse *w, arena *a, const adoption *plan, dv_error *err);

#endif
