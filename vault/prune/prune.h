/* prune: puts the old batches' rows into the baseline, and removes their files and records. It
 * records itself as the commands of run.h do. */
#ifndef DV_VAULT_PRUNE_PRUNE_H
#define DV_VAULT_PRUNE_PRUNE_H

#include "stage/archive/archive_remove.h"
#include "vault/prune/prune_plan.h"

typedef struct {
    instant before; /* NO_INSTANT for each source's keep_archive */
    bool dry_run;
} prune_options;

typedef struct {
    prune_plan plan;
    archive_removal removed; /* also what an interrupted prune had left */
    int64_t rejects;
    int64_t before_images;
    int64_t runs;
    bool wrote_baseline;
    int64_t baseline_rows; /* of the one that was written */
    int64_t baseline_bytes;
} prune_result;

/* `*out` lives in the warehouse's arena. */
bool prune_batches(warehouse *w, const prune_options *options, prune_result *out, dv_error *err);

#endif
