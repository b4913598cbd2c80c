/* Sets up a job and its tasks (see task.h) from the model and the ledger, and takes them down. */
#ifndef DV_VAULT_LOAD_JOB_H
#define DV_VAULT_LOAD_JOB_H

#include "vault/load/task.h"

/* Tasks for these targets, with their state. For an undo, `b` and `l` are NULL. A hub's or
 * link's task binds {batches_of_others}, for "= ANY (...)": the batch_id of every row in its table
 * that is not from this source. */
job *job_new(const warehouse *w, arena *a, const batch *b, const layout *l, names targets,
             dv_error *err);
void job_ask_ahead(const warehouse *w, arena *a, const batch *b, names targets); /* for that */

/* Drops the scratch tables that the transaction's end has not. */
void job_free(job *j);

/* Stores the states that have changed. */
bool job_save_states(const job *j, dv_error *err);

#endif
