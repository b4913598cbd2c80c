/* The signs that a batch is cut short, deletes keys by mistake, or keeps its deletes waiting. The
 * job's diffs must be done. Each sign is a clause such as "would delete 9 of ...", or NULL. */
#ifndef DV_VAULT_GUARD_DELETE_GUARDS_H
#define DV_VAULT_GUARD_DELETE_GUARDS_H

#include "vault/load/task.h"

const char *delete_guards_too_many(const job *j);

/* `previous` is the loaded batch that the job's follows. */
bool delete_guards_cut_short(const job *j, const batch *previous, const char **sign, dv_error *err);
bool delete_guards_delayed_again(const job *j, const batch *previous, const char **sign,
                                 dv_error *err);

/* Once the job's batch `b` has passed the guards: keeps in it what the next batch is compared with.
 * A batch that may itself be cut short does not lower that standard. `previous` may be NULL. */
void delete_guards_hand_on(const job *j, batch *b, const batch *previous);

#endif
