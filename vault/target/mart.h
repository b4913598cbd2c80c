/* What dimensions and facts share, and ask of each other. Both change rows in place, and keep a
 * before-image of each such row for an undo. */
#ifndef DV_VAULT_TARGET_MART_H
#define DV_VAULT_TARGET_MART_H

#include "vault/diff/diff.h"

/* <name>_sk, of a dimension or a lookup. */
const char *mart_key_column(arena *a, const char *name);

/* Starts the spec of a target that stores its own business key, with the key and the payload. */
diff_spec mart_spec(const task *t);

/* Binds {before_images} to that table, and {all_columns} to those of the target's own. */
void mart_bind_before_images(const task *t, sql *q);

/* Adds an inferred member for each row of the scratch table {missing}, which has _hk, _line and
 * the dimension's key columns. */
bool dimension_infer(task *dimension, const relation *missing, dv_error *err);

/* How a dimension has changed, as far as facts are concerned. */
typedef struct {
    const relation *members; /* a table with the _hk of those that changed; NULL for all */
    instant earliest;        /* no version has begun or gone before this */
    bool new_members;        /* some member has its first version */
    bool lost_versions;      /* some surrogate key is gone */
} dimension_shift;

/* Points the facts of the job at the right versions of this dimension. */
bool fact_repoint(task *dimension, dimension_shift shift, dv_error *err);

/* Inside a transaction: the same for every fact that looks up one of these dimensions' tables. */
bool mart_repoint_all(const warehouse *w, arena *a, names dimensions, dv_error *err);

#endif
