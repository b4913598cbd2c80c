/* Takes the next batch through both stages in a transaction that is then rolled back, for diff,
 * explain and profile. Warehouse, ledger and archive stay as they were. */
#ifndef DV_VAULT_PREVIEW_PREVIEW_H
#define DV_VAULT_PREVIEW_PREVIEW_H

#include "common/ledger/warehouse.h"
#include "stage/stage.h"

typedef enum { PLANS_NONE, PLANS_ESTIMATED, PLANS_MEASURED } plan_mode;

/* Embed it in a struct of your own. Any function may be NULL. */
typedef struct preview_hooks preview_hooks;
struct preview_hooks {
    /* Each statement of stage two as it is sent. `plan` is EXPLAIN's, with ANALYZE and BUFFERS if
     * measured, in JSON; NULL if none was asked for or the statement has none. */
    void (*statement)(preview_hooks *self, const char *step, const char *table, const char *text,
                      const char *plan);
    /* The batch is applied, and changeset_read shows it on the warehouse's main connection. */
    bool (*applied)(preview_hooks *self, const warehouse *w, const batch *b, dv_error *err);
};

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
