/* Lets a large first batch go into tables without keys, which are then built in one go.
 *
 * Dropping a key and declaring one both take an exclusive lock, and building an index does not. So
 * that readers go on during the load, there are three steps:
 *
 *   a short transaction    bulk_keys_drop
 *   the load               bulk_keys_build makes a unique index of each key's name
 *   a short transaction    bulk_keys_restore declares those indexes as the keys
 *
 * Every command that writes starts with bulk_keys_restore, which mends what a kill has left. */
#ifndef DV_VAULT_LOAD_BULK_KEYS_H
#define DV_VAULT_LOAD_BULK_KEYS_H

#include "vault/load/task.h"

/* Whether the target is empty, and its diff has found enough rows to make this pay. */
bool bulk_keys_are_worth_dropping(const task *t);

/* Inside a transaction. A table keeps its keys if a reader has it, or anything needs them. */
bool bulk_keys_drop(task *t, dv_error *err);

bool bulk_keys_are_dropped(const task *t, const table *of);

/* Does nothing unless the table's keys are dropped. A private table gets the keys themselves. */
bool bulk_keys_build(task *t, const table *of, dv_error *err);

/* Outside a transaction: gives all tables the keys that they lack. An index that a reader keeps
 * from being declared does the key's work until the next time. */
bool bulk_keys_restore(const warehouse *w, arena *a, dv_error *err);

#endif
