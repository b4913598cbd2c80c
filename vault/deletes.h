/* The signs that a batch is cut short, deletes keys by mistake, or keeps its deletes waiting. The
 * job's diffs must be done. Each sign is a clause such as "would delete 9 of ...", or NULL. */
#ifndef DV_VAULT_DELETES_H
#define DV_VAULT_DELETES_H

#include "vault/task.h"

const char *deletes_too_many(const job *j);

/* `previous` is the loaded batch that the job's follows. */
bool deletes_cut_short(const job *j, const batch *previous, const char **sign, dv_error *err);
bool deletes_delayed_again(const job *j, const batch *previous, const char **sign, dv_error *err);

/* Once the job's batch `b` has passed the guards: keeps in it what the next batch is compared with.
 * A batch that may itself be cut does not lower that standard. `previous` may be NULL. */
void deletes_hand_on(const job *j, batch *b, const batch *previous);

#endif
