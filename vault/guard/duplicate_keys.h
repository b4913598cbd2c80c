/* The guards on a batch's keys: two spellings of one key, and two payloads for one key. Both run in
 * the middle of a task's diff, read its `keyed`, and fail with DV_BAD_INPUT. */
#ifndef DV_VAULT_GUARD_DUPLICATE_KEYS_H
#define DV_VAULT_GUARD_DUPLICATE_KEYS_H

#include "vault/load/task.h"

/* SQL for the array of the target's key columns as text. */
const char *duplicate_keys_spelling(const task *t);

/* Also reads the diff's `spellings`. `is_unique` says that no key is in `keyed` twice. */
bool duplicate_keys_check_case(task *t, bool is_unique, bool has_lower_case, dv_error *err);

bool duplicate_keys_check_payloads(const task *t, dv_error *err);

#endif
