/* The sites of the erased keys, fitted to one file's columns. Any thread may read a plan. */
#ifndef DV_STAGE_ERASE_FILE_PLAN_H
#define DV_STAGE_ERASE_FILE_PLAN_H

#include "stage/copy/row_plan.h"
#include "stage/erase/column_roles.h"
#include "stage/erase/erased_keys.h"

typedef struct {
    const key_set *set;
    const key_site *site;
    size_t *columns;              /* by part: among the layout's; NOT_FOUND for a constant */
    const value_format **formats; /* by part: NULL for text */
    bool *is_delivered;           /* by part: it is neither a constant nor derived */
    column_role *roles;           /* by column of the layout */
} fitted_site;

typedef struct {
    const row_plan *rows;
    fitted_site *sites;
    size_t site_count;
    size_t most_parts;
    bool derives_key; /* so no record can be judged before the rules have run */
    bool lacks_key;   /* the header lacks a site's column, so the key may stand in any */
} file_plan;

const file_plan *file_plan_make(arena *a, const erased_keys *keys, const row_plan *rows);

/* The erased key that a row has at the site, or NULL. `values` are in the layout's order, and
 * `native` is that of the row's `fields`. `parts` is room for most_parts. */
const erased_key *file_plan_match(const fitted_site *site, key_finder *finder, const span *values,
                                  const bool *native, delivered_part *parts);

#endif
