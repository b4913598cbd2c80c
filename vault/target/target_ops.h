/* What each kind of target does. One module for each kind fills in one of these. */
#ifndef DV_VAULT_TARGET_TARGET_OPS_H
#define DV_VAULT_TARGET_TARGET_OPS_H

#include "vault/load/task.h"

typedef struct {
    /* `stored` are the payload columns. */
    void (*shape)(arena *a, const model *m, const target *t, names stored, tables *out);
    /* Creates or replaces its views over a table with these columns. May be NULL. */
    bool (*views)(const warehouse *w, arena *a, const target *t, names columns, dv_error *err);
    /* Computes the change set and writes to no target, so it may run beside other diffs, on a
     * connection of its own. NULL for a derived target. */
    bool (*diff)(task *t, dv_error *err);
    /* Runs in the batch's transaction, after the targets before it in the model. */
    bool (*apply)(task *t, dv_error *err);
} target_ops;

extern const target_ops HUB, LINK, SATELLITE, DIMENSION, FACT, PIT, BRIDGE;

const target_ops *target_ops_of(const target *t);
tables target_tables(arena *a, const model *m, const target *t, names stored);

/* The sources whose batches the target is made from. */
names target_sources(arena *a, const target *t);

/* Whether one of its batches can change the target: through a feed, an inferred member, a fact's
 * pointers or a snapshot. */
bool target_is_touched(arena *a, const target *t, const source *s);

#endif
