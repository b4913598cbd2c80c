/* Fits the stored tables to the model in short transactions, so that no exclusive lock lasts into a
 * load or a replay. Call these outside a transaction, under the lock for loading. */
#ifndef DV_VAULT_UPDATE_H
#define DV_VAULT_UPDATE_H

#include "vault/widen.h"

/* What is safe whether or not a replay then commits: moves tables to their schemas, restores their
 * keys and adds columns. `review` is brought up to date. */
bool update_prepare(const warehouse *w, arena *a, needed_columns needs, schema_review *review,
                    dv_error *err);

/* That, and then schema_sync. DV_USAGE, and no change, if the stored history does not fit. */
bool update_tables(const warehouse *w, needed_columns needs, dv_error *err);

#endif
