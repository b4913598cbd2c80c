/* Loads the steps of a replay's plan, all in the caller's transaction. */
#ifndef DV_VAULT_REPLAY_RELOAD_H
#define DV_VAULT_REPLAY_RELOAD_H

#include "vault/ddl/add_columns.h"
#include "vault/run/command.h"

typedef struct {
    batches steps;
    names private_tables;  /* the targets whose tables this transaction has made */
    command *command;      /* gets the costs; NULL if the transaction will be rolled back */
    needed_columns *needs; /* gets the columns that another table lacks */
    bool defers_snapshots; /* as in load */
} reload_request;

typedef struct {
    int64_t batch_id;
    target_changes changes;
    double seconds;
    bool stays_staged; /* its stage table is recorded, for stage_view_show after the commit */
} reloaded_batch;

typedef struct {
    reloaded_batch *items; /* in the order of loading */
    size_t count;
    const batch *stopped_at; /* after a failure, the step that had it; or NULL */
    guard_set stopped_by;    /* the guards that the error tells of */
    bool lacks_columns;      /* that is why it failed: add them, and start again */
} reloaded_batches;

/* The steps' batches are rolled back or held. If one would be held now, the error is DV_BAD_INPUT.
 * After a failure, stage tables may be left for stage_cleanup_prune. */
bool reload_batches(const warehouse *w, arena *a, const reload_request *request,
                    reloaded_batches *out, dv_error *err);

#endif
