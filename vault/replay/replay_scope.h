/* From the options of a rollback or replay to a plan that is known to be possible: finds the
 * batches, reads --from and --without, plans, and checks the settings and the archive's files. */
#ifndef DV_VAULT_REPLAY_REPLAY_SCOPE_H
#define DV_VAULT_REPLAY_REPLAY_SCOPE_H

#include "vault/ddl/add_columns.h"
#include "vault/replay/recover.h"
#include "vault/replay/replay_plan.h"
#include "vault/replay/row_counts.h"

/* Makes a replay part of another command's change. It then takes in no late or rolled-back batch.
 * Embed it in a struct of your own. A dry run calls neither function. */
typedef struct replay_amendment replay_amendment;
struct replay_amendment {
    batches batches; /* to be planned with, in place of what the ledger has of them */
    /* First and last in the replay's transaction. */
    bool (*begin)(replay_amendment *self, const warehouse *w, arena *a, dv_error *err);
    bool (*end)(replay_amendment *self, const warehouse *w, arena *a, table_changes changes,
                dv_error *err);
};

typedef struct {
    bool reload;      /* replay, not rollback */
    const char *from; /* a batch id, an extract date or "start"; NULL only to catch up */
    names sources;    /* none means all, or with a batch id that batch's */
    batch_ids without;
    bool reread;    /* today's settings apply also to batches that were read with others */
    bool take_over; /* follow the archive even if it serves another database */
    bool dry_run;
    replay_amendment *amendment; /* may be NULL */
} replay_options;

typedef struct {
    const warehouse *w;
    const replay_options *options;
    const recovery *recovery; /* NULL unless the batches come from the archive's journal */
    bool lacks_baseline;      /* so the recovery keeps no loaded batch */
    batches ledger;           /* all batches */
    int64_t last_recorded;    /* the highest id before this replay */
    replay_request request;
    replay_plan plan;
} replay_scope;

bool replay_scope_is_from_start(const replay_options *options);

/* Fills in all but the plan, and changes nothing. `rebuilds_all` says that the config does not fit
 * the stored history, so that a recovery can keep no loaded batch. */
bool replay_scope_read(const warehouse *w, arena *a, const replay_options *options,
                       bool rebuilds_all, replay_scope *out, dv_error *err);

/* Records the inbox's late files, as late_files_take_in says, and makes the plan. The columns that
 * its batches will store are added to `needs`. */
bool replay_scope_plan(replay_scope *scope, arena *a, needed_columns *needs, dv_error *err);

#endif
