/* The hash keys that erased keys have had, and those that their tokens get. A hash key is not
 * keyed, so it would give its key away. Most go with the rows that the replay undoes; those that
 * recall a dimension's surrogate keys are handed on to the token. */
#ifndef DV_VAULT_ERASE_ERASE_MEMBERS_H
#define DV_VAULT_ERASE_ERASE_MEMBERS_H

#include "vault/erase/given_keys.h"

/* Inside the transaction, before the undo. */
bool erase_members_hand_on(const warehouse *w, arena *a, const given_keys *keys, dv_error *err);

/* After the replay: DV_USAGE if a hub or dimension still has one of the keys. */
bool erase_members_check_gone(const warehouse *w, arena *a, const given_keys *keys, dv_error *err);

#endif
