/* What a replay makes sure of before it undoes anything. */
#ifndef DV_VAULT_PREFLIGHT_H
#define DV_VAULT_PREFLIGHT_H

#include "vault/plan.h"

/* Every file is archived and intact. `checked` has the digests that need no second reading. */
bool preflight_archive(const warehouse *w, arena *a, batches list, names *checked, dv_error *err);

/* New inputs, and old ones under a changed config, pass the guards: each is staged and diffed in a
 * transaction that undoes what comes after it, and is rolled back. DV_BAD_INPUT if one does not. */
bool preflight_inputs(const warehouse *w, arena *a, batches ledger, const replay_plan *plan,
                      bool rebuilds, dv_error *err);

#endif
