/* What a recovery does about the journal's baseline. */
#ifndef DV_VAULT_REPLAY_RECOVER_BASELINE_H
#define DV_VAULT_REPLAY_RECOVER_BASELINE_H

#include "vault/replay/recover.h"

/* Whether the database lacks the baseline, or a batch in it. It must then start over. */
bool recover_baseline_is_lacking(const warehouse *w, arena *a, const recovery *plan, bool *lacks,
                                 dv_error *err);

/* After recover_apply: puts it in force, and removes the rejects of the pruned batches. */
bool recover_baseline_apply(const warehouse *w, arena *a, const recovery *plan, dv_error *err);

#endif
