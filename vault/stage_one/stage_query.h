/* Sources that are queries on the stage: one batch for each day on which all their inputs
 * are in. */
#ifndef DV_VAULT_STAGE_ONE_STAGE_QUERY_H
#define DV_VAULT_STAGE_ONE_STAGE_QUERY_H

#include "stage/fetch/fetch.h"
#include "vault/run/delivery_match.h"

/* Adds the days whose loaded inputs have not been queried yet, and turns each date into the last
 * moment of its day, once. */
bool stage_query_days(const warehouse *w, arena *a, const source *s, instant **dates, size_t *count,
                      dv_error *err);

/* Runs the query for the day that ends at `*date`, and sets that to the inputs' latest extract
 * date. `out->file.path` stays NULL if an input is awaited or nothing has changed. `out->fault` is
 * set if an input lacks a column that the query uses; or if this day, or an earlier one that would
 * be passed over, lacks an input for good.
 *
 * In a replay, `replayed` has its steps. Earlier days then do not count, and an input that a dry
 * run has not archived is read from its path. */
bool stage_query_fetch(const warehouse *w, arena *a, const source *s, batches replayed,
                       instant *date, fetched *out, dv_error *err);

#endif
