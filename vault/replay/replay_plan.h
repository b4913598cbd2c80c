/* Works out what a rollback or replay undoes, drops and loads. It touches nothing. */
#ifndef DV_VAULT_REPLAY_REPLAY_PLAN_H
#define DV_VAULT_REPLAY_REPLAY_PLAN_H

#include "common/ledger/ledger.h"

typedef struct {
    int64_t *items;
    size_t count;
} batch_ids;

typedef struct {
    bool reload;       /* replay, not rollback */
    names sources;     /* those that `from` applies to */
    instant from;      /* an extract date; NO_INSTANT for the start */
    const batch *at;   /* instead, the first batch to undo; or NULL */
    bool takes_open;   /* also load late, corrected and rolled-back batches */
    batch_ids without; /* to be skipped */
    /* Batches that are read with other settings than before. A query on the stage runs again if one
     * of them is its result or its input. */
    batch_ids reread;
    /* When catching up with the archive: the database lacks the loaded batches from this load_dts
     * on, and those that have none. */
    bool catches_up;
    instant lacks_from;
    bool restores; /* every batch is undone, and the pruned ones come back from the baseline */
} replay_request;

typedef struct {
    batches undone;      /* in the order in which they were loaded */
    batches dropped;     /* with their new status: skipped or replaced */
    batches left_undone; /* those of `undone` that stay rolled back */
    /* In their new order, each with the load_dts that it keeps, or NO_INSTANT. One without files
     * stands for running a query on the stage for the day that ends at its extract date. */
    batches steps;
    batches
        restored; /* the pruned batches, if the request restores them; they are not in `undone` */
    bool precedes_pruned; /* some step was loaded, or is dated, before a pruned batch */
} replay_plan;

bool replay_plan_has_id(batch_ids ids, int64_t id);

/* It waits for a replay that would need a pruned batch of its source. */
bool replay_plan_is_too_old(batches ledger, const batch *b);

/* `ledger` has all batches, in any order. DV_USAGE if the plan would need a pruned file. */
bool replay_plan_make(arena *a, const model *m, batches ledger, const replay_request *request,
                      replay_plan *out, dv_error *err);

#endif
