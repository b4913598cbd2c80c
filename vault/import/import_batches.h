/* The ledger's side of an import. The history becomes batches of the target's source that are
 * loaded and pruned at once, so that all else treats it as it does a baseline from pruning. */
#ifndef DV_VAULT_IMPORT_IMPORT_BATCHES_H
#define DV_VAULT_IMPORT_IMPORT_BATCHES_H

#include "vault/import/import_job.h"

/* All of these are for inside the import's transaction. */

bool import_batches_add(import_job *j, dv_error *err);

/* Records what the batches wrote to a target. `counts` is a template for each one's id, inserted,
 * updated, deleted, inferred and written. */
bool import_batches_count(import_job *j, const sql *q, const target *t, const char *counts,
                          dv_error *err);

/* Once the rows of these targets have changed: works out the snapshots from this extract date on,
 * and the facts' pointers. */
bool import_batches_rederive(const warehouse *w, arena *a, names targets, instant from,
                             dv_error *err);

/* Puts a baseline in force that has these targets as they now are. */
bool import_batches_save_baseline(const warehouse *w, arena *a, names targets, dv_error *err);

#endif
