/* The guards on a batch's keys: two spellings of one key, and two payloads for one key. */
#ifndef DV_VAULT_CLASHES_H
#define DV_VAULT_CLASHES_H

#include "vault/versions.h"

/* Both read {keyed}, and fail with DV_BAD_INPUT. `unique` says that no key is in it twice. */
bool clashes_check_case(task *t, const version_spec *spec, bool unique, dv_error *err);
bool clashes_check_payloads(task *t, const version_spec *spec, dv_error *err);

#endif
