/* rollback and replay. They report and record themselves as the commands of run.h do. */
#ifndef DV_VAULT_REPLAY_REPLAY_H
#define DV_VAULT_REPLAY_REPLAY_H

#include "vault/replay/replay_scope.h"
#include "vault/replay/row_counts.h"
#include "vault/run/command.h"

typedef struct {
    batches undone;   /* in the order in which they were loaded */
    batches reloaded; /* in their new order; id 0 for one that only a real replay records */
    batches restored; /* from the baseline */
    batches dropped;  /* replaced or left out */
    table_changes tables;
} replay_result;

/* All or nothing; DV_BAD_INPUT if a batch would be held. `*out` lives in the warehouse's arena. */
bool replay_batches(warehouse *w, const replay_options *options, replay_result *out, dv_error *err);

/* The same as a step of another command, which holds every lock. */
bool replay_within(command *c, const replay_options *options, replay_result *out, dv_error *err);

#endif
