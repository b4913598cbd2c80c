/* Removes from the stage's schema and the cache what is no longer needed. Call these outside a
 * transaction. */
#ifndef DV_VAULT_STAGE_ONE_STAGE_CLEANUP_H
#define DV_VAULT_STAGE_ONE_STAGE_CLEANUP_H

#include "common/ledger/ledger.h"

/* Drops the source's tables that belong to no batch, or to one that no longer needs its table. If a
 * reader holds one, that is left for the next time. Call it under the source's lock. `spare`, if
 * not NULL, names a table that is being filled. */
bool stage_cleanup_prune(const warehouse *w, const source *s, const char *spare, dv_error *err);

/* Drops the source's stage tables and cached files that nothing needs. No batch of the source may
 * be in staging. The file at `fetched_path`, which may be NULL, stays. */
bool stage_cleanup_tidy(const warehouse *w, const source *s, const char *fetched_path,
                        dv_error *err);

/* Drops the scratch tables of a killed dvload. Call it under the lock for loading. */
bool stage_cleanup_drop_scratch(const warehouse *w, dv_error *err);

/* Drops the whole stage, before a move to a cluster. */
bool stage_cleanup_drop_all(const warehouse *w, arena *a, dv_error *err);

/* For work that will be rolled back. Spare connections fill stage tables, so their schema must be
 * committed: if `*made`, return it after the rollback. */
bool stage_cleanup_borrow_schema(const warehouse *w, arena *a, bool *made, dv_error *err);
void stage_cleanup_return_schema(const warehouse *w, arena *a);

#endif
