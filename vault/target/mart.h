/* What dimensions and facts ask of each other, and share. */
#ifndef DV_VAULT_TARGET_MART_H
#define DV_VAULT_TARGET_MART_H

#include "vault/load/diff.h"

/* <name>_sk, of a dimension or a lookup. */
const char *mart_key_column(arena *a, const char *name);

/* Starts the spec of a target that stores its own business key, with the key and the payload. */
diff_spec mart_spec(const task *t);

/* Copies the rows `c` of the task's table for which `condition` holds into its images. */
bool mart_keep_images(task *t, const sql *q, const char *condition, dv_error *err);

/* Adds an inferred member for each row of the scratch table {missing}, which has _hk, _line and
 * the dimension's key columns. */
bool dimension_infer(task *dimension, const char *missing, int64_t rows, dv_error *err);

/* Points the facts of the job at the right versions of this dimension. `members` is finished SQL
 * for a relation with the _hk that may have moved, or NULL for all. */
typedef struct {
    const char *members;
    instant earliest;   /* no version has begun or gone before this */
    bool new_members;   /* some member has its first version */
    bool lost_versions; /* some surrogate key is gone */
} dimension_shift;

bool fact_repoint(task *dimension, dimension_shift shift, dv_error *err);

/* Inside a transaction: the same for every fact that looks up one of these dimensions' tables. */
bool mart_repoint_all(const warehouse *w, arena *a, names dimensions, dv_error *err);

#endif
