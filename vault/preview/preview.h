/* Takes the next batch through both stages in a transaction that is then rolled back, for diff,
 * explain and profile. Warehouse, ledger and archive stay as they were. */
#ifndef DV_VAULT_PREVIEW_PREVIEW_H
#define DV_VAULT_PREVIEW_PREVIEW_H

#include "stage/stage.h"
#include "vault/load/preview_hooks.h"

typedef struct {
    const source *source; /* NULL for whichever comes next */
    int64_t batch_id;     /* a batch that waits to load; 0 for the next */
    /* Also run stage one up to each shallower depth, and time it. */
    bool time_depths;
    plan_mode plans;
    preview_hooks *hooks;
} preview_options;

typedef struct {
    /* The next staged or held batch, else the next new file, else what a command or query gives
     * now. NULL if there is nothing to load. Its status is held, with the reason, if it would be;
     * a batch that only `accept` keeps back is applied all the same. */
    const batch *batch;
    double depth_seconds[STAGE_COPY + 1]; /* stage one, up to and with each depth */
    step_costs costs;
    target_changes changes;
} preview_result;

bool preview_run(warehouse *w, arena *a, const preview_options *options, preview_result *out,
                 dv_error *err);

#endif
