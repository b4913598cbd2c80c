/* Stage two for one batch, inside a transaction that the caller owns:
 *
 *   lock the targets -> diff each -> ask the guards -> apply each -> record the counts
 *
 * A run (load.h), a replay and a preview each wrap this in transactions of their own. */
#ifndef DV_VAULT_LOAD_LOAD_APPLY_H
#define DV_VAULT_LOAD_LOAD_APPLY_H

#include "vault/guard/guards.h"
#include "vault/stage_one/stage_catalog.h"

typedef enum {
    LOAD_ALL,
    LOAD_DESPITE_COUNTS, /* applies it also if only `accept` would */
} load_extent;

typedef struct {
    batch *batch;          /* with the load_dts that its rows get */
    const batch *previous; /* the loaded batch that it follows, or NULL */
    const staged_batch *from;
    bool fresh; /* as for stage_catalog_find; and no batch has loaded since it was recorded */
    load_extent extent;
    preview_hooks *hooks; /* not NULL in a transaction that will be rolled back */
    plan_mode plans;
    scratch_pool *replay_scratch; /* NULL outside a replay */
    names private_tables;         /* the targets whose tables this transaction has made */
    bool defers_snapshots;        /* the caller works pits and bridges out afterwards */

    verdict verdict;
    bool lacks_columns; /* in a table that is not private, so nothing was applied */
    target_changes changes;
    step_costs costs;
    job *job; /* for load_end */
} load;

/* All the steps. A held batch is no failure: `verdict` says why, and nothing is applied. */
bool load_apply(const warehouse *w, arena *a, load *l, dv_error *err);

/* The steps up to the guards, and those after them, for a caller that alters tables in between. */
bool load_apply_diff(const warehouse *w, arena *a, load *l, dv_error *err);
bool load_apply_write(load *l, dv_error *err);

/* The first step alone, for a diff that was done in an earlier transaction. */
bool load_apply_lock(load *l, dv_error *err);

/* After load_apply_diff: whether the verdict keeps the batch from being applied. */
bool load_is_held(const load *l);

/* After the transaction has ended; in a replay, after load_apply. */
void load_end(load *l);

#endif
