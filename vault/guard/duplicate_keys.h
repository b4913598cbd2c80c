/* The guards on a batch's keys: two spellings of one key, and two payloads for one key. */
#ifndef DV_VAULT_GUARD_DUPLICATE_KEYS_H
#define DV_VAULT_GUARD_DUPLICATE_KEYS_H

#include "vault/load/diff.h"

/* Both read {keyed}, and fail with DV_BAD_INPUT. `unique` says that no key is in it twice. */
bool duplicate_keys_check_case(task *t, const diff_spec *spec, bool unique, dv_error *err);
bool duplicate_keys_check_payloads(task *t, const diff_spec *spec, dv_error *err);

#endif
