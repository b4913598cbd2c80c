/* Stage two for one batch: diff, guards, apply and the ledger entry, in one transaction. */
#ifndef DV_VAULT_LOAD_LOAD_H
#define DV_VAULT_LOAD_LOAD_H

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
    bool fresh; /* as for stage_catalog_find */
    load_extent extent;
    preview_hooks *hooks; /* not NULL in a transaction that will be rolled back */
    plan_mode plans;
    scratch_pool *replay_scratch; /* NULL outside a replay */
    names private_tables;         /* the targets whose tables this transaction has made */

    verdict verdict;
    bool lacks_columns; /* in a table that is not private, so nothing was applied */
    target_changes changes;
    step_costs costs;
    job *job; /* for load_end */
} load;

/* Inside a transaction. A held batch is no failure: `verdict` says why, and nothing is applied. */
bool load_apply(const warehouse *w, arena *a, load *l, dv_error *err);

/* After the transaction has ended; in a replay, after load_apply. */
void load_end(load *l);

/* Loads the batch or records it as held. `*fit` is false, and nothing is done, if it must be staged
 * again to follow `newest`, the source's newest loaded batch. */
bool load_batch(const warehouse *w, arena *a, load *l, const batch *newest, bool *fit,
                dv_error *err);

/* Inside a transaction: records the hold. */
bool load_hold(const warehouse *w, arena *a, batch *b, const verdict *given, dv_error *err);

#endif
