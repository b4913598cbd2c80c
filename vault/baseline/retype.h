/* Gives a saved value the type that its column has today, by the rules for a delivered file. */
#ifndef DV_VAULT_BASELINE_RETYPE_H
#define DV_VAULT_BASELINE_RETYPE_H

#include "vault/baseline/saved_target.h"

/* Start it at {0}, but for these two. */
typedef struct {
    value_type from;
    const saved_column *to;
    buffer text;
    buffer binary;
} retyper;

/* `s` is the column's source as it was at the row's date. The new value lasts until the next call.
 * DV_BAD_INPUT if it does not fit. */
bool retype_value(retyper *r, const source *s, span *value, dv_error *err);

void retype_free(retyper *r);

#endif
