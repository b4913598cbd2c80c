/* Works out what a rollback or replay undoes, drops and loads. It touches nothing. */
#ifndef DV_VAULT_PLAN_H
#define DV_VAULT_PLAN_H

#include "vault/replay.h"

typedef struct {
    bool reload;
    names sources;   /* those that `from` applies to; none leaves only an unfinished replay */
    instant from;    /* an extract date; NO_INSTANT for the start */
    const batch *at; /* instead, the first loaded batch to undo; or NULL */
    bool takes_open; /* also load late, corrected and rolled-back batches */
    const int64_t *without;
    size_t without_count;
} plan_request;

/* `ledger` has the loaded batches and the open ones, by load_dts. In the result a reloaded batch
 * has its replay_order, and the load_dts that it keeps or NO_INSTANT; a dropped one has its new
 * status. What a rollback leaves undone is in `parked`. */
bool plan_make(arena *a, const model *m, batches ledger, const plan_request *request,
               replay_plan *out, batches *parked, dv_error *err);

/* The loaded batch that a late or corrected one replaces, or NULL. */
const batch *plan_namesake(const model *m, batches ledger, const batch *b);

#endif
