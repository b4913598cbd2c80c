/* Adds the columns that a batch brings to its targets' tables and views. That takes exclusive
 * locks, so a run does it in a short transaction of its own, once the guards have passed. */
#ifndef DV_VAULT_WIDEN_H
#define DV_VAULT_WIDEN_H

#include "vault/task.h"

bool widen_is_needed(const task *t);

/* Whether a table that has rows lacks a column. An empty one may wait for the load's end. */
bool widen_affects_readers(const job *j);

/* Inside a transaction. A replay replaces the views at its end instead. */
bool widen_targets(const job *j, step_costs *costs, dv_error *err);

#endif
