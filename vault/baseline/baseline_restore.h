/* Fills the targets from the baseline, as a replay from the start does first. */
#ifndef DV_VAULT_BASELINE_BASELINE_RESTORE_H
#define DV_VAULT_BASELINE_BASELINE_RESTORE_H

#include "vault/baseline/baseline.h"

/* Inside a transaction in which the tables fit the config and have no rows of the loaded batches
 * `pruned`. Snapshots and the facts' pointers are left to undo_rederive. `private_tables` are the
 * targets whose tables this transaction has made. DV_USAGE if the config does not fit. */
bool baseline_restore(const warehouse *w, arena *a, batches pruned, names private_tables,
                      dv_error *err);

/* DV_USAGE unless the rows of every fed target agree with each other and with their parents. */
bool baseline_restore_check(const warehouse *w, arena *a, dv_error *err);

#endif
