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
} replay_request;

typedef struct {
    batches undone;      /* in the order in which they were loaded */
    batches dropped;     /* with their new status: skipped or replaced */
    batches left_undone; /* those of `undone` that stay rolled back */
    /* In their new order, each with the load_dts that it keeps, or NO_INSTANT. One without files
     * stands for running a query on the stage for the day that ends at its extract date. */
    batches steps;
} replay_plan;

bool replay_plan_has_id(batch_ids ids, int64_t id);

/* `ledger` has all batches, in any order. */
bool replay_plan_make(arena *a, const model *m, batches ledger, const replay_request *request,
                      replay_plan *out, dv_error *err);

#endif
