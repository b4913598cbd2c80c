/* rollback and replay. They report and record themselves as the commands of run.h do. */
#ifndef DV_VAULT_REPLAY_H
#define DV_VAULT_REPLAY_H

#include "common/ledger.h"

typedef struct {
    bool reload;      /* replay, not rollback */
    const char *from; /* a batch id, an extract date or "start"; NULL only to catch up */
    names sources;    /* none means all, or with a batch id that batch's */
    const int64_t *without;
    size_t without_count;
    bool dry_run;
} replay_options;

typedef struct {
    batches undone;   /* in the order in which they were loaded */
    batches reloaded; /* in their new order; id 0 for a file that only a real replay records */
    batches dropped;  /* replaced or left out */
} replay_plan;

/* `*plan` lives in the warehouse's arena. */
bool replay_batches(warehouse *w, const replay_options *options, replay_plan *plan, size_t *held,
                    dv_error *err);

#endif
