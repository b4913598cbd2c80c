/* A satellite's _current and _history views, and the business key that they show. New columns go
 * at the end, so that replacing a view breaks none that users built on it. */
#ifndef DV_VAULT_TARGET_SATELLITE_VIEWS_H
#define DV_VAULT_TARGET_SATELLITE_VIEWS_H

#include "vault/diff/row_values.h"

/* The business key of a hub or link: its columns, each with SQL over the parent's row `p`, and the
 * joins that this SQL needs behind it. */
typedef struct {
    value_list values;
    const char *joins;
} business_key;

business_key satellite_business_key(arena *a, const model *m, const target *parent);

/* Those of the table's columns that came from the source. */
names satellite_source_columns(arena *a, const target *t, names columns);

bool satellite_views(const warehouse *w, arena *a, const target *t, names columns, dv_error *err);

/* The same views, in another schema than the table's. */
bool satellite_views_in(const warehouse *w, arena *a, const target *t, const char *schema,
                        names columns, dv_error *err);

enum { VIEW_CURRENT, VIEW_HISTORY };

/* Quoted and qualified, in that order. Other kinds of target have none. */
names satellite_view_names(arena *a, const target *t);

/* What follows the table's name and an underscore in each. */
names satellite_view_suffixes(arena *a);

#endif
