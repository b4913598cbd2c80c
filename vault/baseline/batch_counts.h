/* A target's rows of dvload.changes, which tell what each pruned batch did to it. */
#ifndef DV_VAULT_BASELINE_BATCH_COUNTS_H
#define DV_VAULT_BASELINE_BATCH_COUNTS_H

#include "vault/baseline/baseline.h"
#include "vault/baseline/batch_layouts.h"

/* The column hashed_columns for a batch with this layout, which may be NULL. */
const char *batch_counts_hashed_columns(arena *a, const target *t, const batch_layout *l);

/* All three are for inside a transaction. `pruned` is an array parameter of batch ids. */

bool batch_counts_save(const warehouse *w, arena *a, const target *t, const char *pruned,
                       baseline_table *out, dv_error *err);

bool batch_counts_restore(const warehouse *w, arena *a, const target *t,
                          const batch_layouts *layouts, const baseline_table *saved, dv_error *err);

/* Sets `written` to the rows that each of those batches has in the baseline. */
bool batch_counts_recount(const warehouse *w, arena *a, const target *t, const char *pruned,
                          dv_error *err);

#endif
