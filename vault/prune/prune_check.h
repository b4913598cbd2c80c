/* Makes sure that the tables have all that a prune is about to take out of the archive. */
#ifndef DV_VAULT_PRUNE_PRUNE_CHECK_H
#define DV_VAULT_PRUNE_PRUNE_CHECK_H

#include "vault/baseline/baseline.h"
#include "vault/prune/prune_plan.h"

/* DV_USAGE if a target lacks batches that go or that `old` has, if a table has rows of them and
 * the config lacks its target, or if a personal column could no longer be erased. */
bool prune_check_targets(const warehouse *w, arena *a, const prune_plan *plan, const baseline *old,
                         dv_error *err);

#endif
