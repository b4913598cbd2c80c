/* Carries a plan out, in the caller's transaction: undoes batches, fits the tables to the config,
 * and loads the plan's steps. */
#ifndef DV_VAULT_REPLAY_REDO_H
#define DV_VAULT_REPLAY_REDO_H

#include "vault/rebuild/rebuild.h"
#include "vault/replay/recover.h"
#include "vault/replay/reload.h"
#include "vault/replay/replay_plan.h"

typedef struct {
    const replay_plan *plan;
    const recovery *recovery; /* NULL unless the plan is made from the journal */
    command *command;         /* as for reload_batches */
    needed_columns *needs;    /* likewise */
} redo_request;

typedef struct {
    reloaded_batches loaded;
    names saved_keys; /* the dimensions whose surrogate keys wait for surrogate_keys_publish */
} redo_result;

/* DV_USAGE if today's config would read one of the steps' batches differently than it was read, or
 * a correction differently than the batch that it replaces. `ledger` has all batches. */
bool redo_check_settings(arena *a, const model *m, batches ledger, const replay_plan *plan,
                         dv_error *err);

/* DV_FAILED if the archive lacks a file of the steps, or of the batches that stay rolled back.
 * Damage shows when the file is read. */
bool redo_check_files(arena *a, const model *m, const replay_plan *plan, dv_error *err);

/* The batches that have rows in the database and lose them: the pruned ones, and then the others
 * in the order of their loading. */
batches redo_undone(arena *a, const replay_plan *plan, const recovery *recovered);

batches redo_joined(arena *a, batches first, batches second);

/* The sources of these batches. */
names redo_sources(arena *a, batches list);

/* Views are left alone. */
bool redo_plan(const rebuild *rebuilt, arena *a, const redo_request *request, redo_result *out,
               dv_error *err);

#endif
