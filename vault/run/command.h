/* What every command that changes the warehouse shares: its start, its record in dvload.runs, and
 * trying again when the connection is lost. */
#ifndef DV_VAULT_RUN_COMMAND_H
#define DV_VAULT_RUN_COMMAND_H

#include "common/ledger/ledger.h"
#include "stage/fetch/fetch.h"
#include "vault/run/stopped_sources.h"

/* Embed it in a struct of your own. */
typedef struct command command;
struct command {
    warehouse *w;
    const char *name;
    /* Runs from the start each time, and so takes up whatever the ledger says is left. */
    bool (*attempt)(command *self, arena *a, dv_error *err);
    bool spares_stopped; /* it leaves stopped sources alone, and so need not be refused for them */
    instant started;
    size_t held;
    size_t loaded;
    step_costs unrecorded_costs; /* waits and undos, which are recorded with the next batch's */
    fetched *fetches;            /* by source; a retry uses them again */
    stopped_sources stopped;     /* set by command_begin */
    int64_t in_doubt; /* the batch being loaded: if the connection is lost, it may have committed */
};

bool command_carry_out(command *c, dv_error *err);

/* Takes the lock for loading, if `loads`, and the locks of the sources and of their inputs. */
bool command_lock(command *c, arena *a, bool loads, names sources, dv_error *err);

/* For a batch that the user named: DV_USAGE unless its source is in the config. */
bool command_check_source(const warehouse *w, const batch *b, dv_error *err);

/* Finds the stopped sources, and has the warehouse pass over their targets. `failed_widening` is as
 * for stopped_sources_find. */
bool command_find_stopped(command *c, const dv_error *failed_widening, dv_error *err);

/* Creates the ledger if it is missing, and records the run. */
bool command_record_start(command *c, dv_error *err);

/* Checks the archive, starts the run, and brings the tables up to the model, but for
 * those of stopped sources. */
bool command_begin(command *c, arena *a, bool loads, names sources, dv_error *err);

/* Records what the work on a batch cost, and gives its total time. */
bool command_record_costs(command *c, const batch *b, step_costs costs, double *seconds,
                          dv_error *err);

/* Outside a transaction: the same, and tells the observer how the batch stands. */
bool command_settle(command *c, const batch *b, target_changes changes, step_costs costs,
                    dv_error *err);

#endif
