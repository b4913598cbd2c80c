/* The keys that one `erase` is given, and their tokens.
 *
 * A token is random, and shaped so that it loads wherever the key did, also after a change of type:
 *
 *   4711            930412775081236                          15 digits, which a double holds
 *   6f1c…-…-…       a random UUID
 *   ann@example     ERASED-5D0C91E2A47B3F68
 *   CRM, 4711       CRM, 930412775081236                     a constant stays
 *
 * So does a part that also belongs to another key, unless all do. A date or boolean is cleared. */
#ifndef DV_VAULT_ERASE_GIVEN_KEYS_H
#define DV_VAULT_ERASE_GIVEN_KEYS_H

#include "stage/erase/survey.h"
#include "vault/erase/erase.h"

typedef struct {
    const char *place;
    names parts; /* trimmed, and canonical if they have a type */
    const erased_key *key;
} given_key;

typedef struct {
    const key_sites *sites;
    erased_keys *all; /* with those of earlier erasures */
    key_finder *finder;
    erasure added;    /* those that are new */
    given_key *items; /* each key once */
    size_t count;
    hash_set numbers; /* of those, by their erased_key */
    bool *is_found;   /* likewise */
    plain_keys plain;
} given_keys;

/* Where the key of that hub or dimension stands. */
const key_sites *given_keys_sites(arena *a, const model *m, const target *t);

/* Free `out` also after a failure. */
bool given_keys_make(const warehouse *w, arena *a, const erase_options *options, given_keys *out,
                     dv_error *err);
void given_keys_free(given_keys *keys);

/* The erased key of the same hub or dimension that has these parts, or NULL. */
const erased_key *given_keys_find(arena *a, const given_keys *keys, names parts);

/* Its place among the items, or NOT_FOUND for a key that only an earlier erasure has. */
size_t given_keys_number(const given_keys *keys, const erased_key *key);

/* Notes that a search has met it. False if it is not among the items. */
bool given_keys_mark_found(given_keys *keys, const erased_key *key);

/* Whether the set's keys are those of the same hub or dimension. */
bool given_keys_are_like(const given_keys *keys, const key_set *set);

/* The parts of the key as it is afterwards. */
names given_keys_after(arena *a, const given_key *key);

#endif
