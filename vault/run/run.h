/* The commands that load: run, stage, load, accept and skip.
 *
 * Each reports through the warehouse's observer, records itself in dvload.runs, and tries again a
 * few times when the connection is lost. A held batch is no failure: `*held` counts them, and
 * whatever else may have arrived and could not be loaded. If a source that was asked for is
 * stopped (stopped_sources.h), the others load, and the command then fails with the cause. */
#ifndef DV_VAULT_RUN_RUN_H
#define DV_VAULT_RUN_RUN_H

#include "vault/run/work_list.h"

typedef struct {
    run_mode mode;
    names sources;    /* of the model; none means all */
    const char *file; /* one-off input for the one source, "-" for standard input; or NULL */
    instant date;     /* of that input, or of what is fetched; or NO_INSTANT */
} run_options;

bool run_batches(warehouse *w, const run_options *options, size_t *held, dv_error *err);
bool run_accept(warehouse *w, int64_t batch_id, size_t *held, dv_error *err);
bool run_skip(warehouse *w, int64_t batch_id, dv_error *err);

#endif
