/* Writes a baseline from the warehouse's tables. */
#ifndef DV_VAULT_BASELINE_BASELINE_SAVE_H
#define DV_VAULT_BASELINE_BASELINE_SAVE_H

#include "vault/baseline/baseline.h"

/* Inside a transaction, under the lock for loading. It has the rows of the loaded batches `pruned`,
 * and what `old` has of targets that the config lacks. It is not yet in force. */
bool baseline_save(const warehouse *w, arena *a, batches pruned, const baseline *old, baseline *out,
                   dv_error *err);

/* The same, but only these targets are saved anew. */
bool baseline_save_targets(const warehouse *w, arena *a, batches pruned, names targets,
                           const baseline *old, baseline *out, dv_error *err);

#endif
