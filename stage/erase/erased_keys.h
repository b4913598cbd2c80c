/* Recognises erased keys by their keyed hashes.
 *
 * A keyed hash is the 128-bit SipHash-2-4, under the archive's secret, of the hash key that
 * sha256-128 gives the key. So it equates what the warehouse equates, and tells nothing to someone
 * who has only the database. A key's token is recognised too, so that records that were erased
 * before can lose further columns. */
#ifndef DV_STAGE_ERASE_ERASED_KEYS_H
#define DV_STAGE_ERASE_ERASED_KEYS_H

#include "common/ledger/erasures.h"
#include "stage/cdc/hash_set.h"
#include "stage/erase/key_sites.h"

#define KEY_TYPE_MIXED "mixed"

/* The erased keys of one kind. */
typedef struct {
    const key_kind *kind;
    const key_sites *sites;
    names
        searched; /* the sites at which an erasure has searched the archive, as they are spelled */
    const erased_key **keys;
    size_t count;
    hash_set hashes; /* of keys and of tokens, each with its key's index */
    hash_set words;
} key_set;

/* Any thread may read it. */
typedef struct {
    const char *secret;
    key_set *sets;
    size_t count;
} erased_keys;

/* The archive's secret, which is created if there are no erasures yet and `create` is set. Without
 * `create`, a first one is made up and not kept. NULL if it is lost or another one. */
const char *erased_keys_secret(arena *a, const model *m, erasures all, bool create, dv_error *err);

/* The caller sets `secret` before any search, and frees the result. */
erased_keys *erased_keys_new(arena *a, const model *m, erasures all);
void erased_keys_add(arena *a, const model *m, erased_keys *keys, const erasure *e);
void erased_keys_free(erased_keys *keys);
bool erased_keys_concern(const erased_keys *keys, const char *source_name);

/* Whether the source has been tied to a key since its last erasure, so that its archived files may
 * still have that key. */
bool erased_keys_have_new_site(arena *a, const erased_keys *keys, const char *source_name);

/* State for one thread. */
typedef struct key_finder key_finder;

key_finder *key_finder_new(const erased_keys *keys, dv_error *err);
void key_finder_free(key_finder *f);

/* In hex. Typed parts must be canonical. */
const char *key_finder_hash(key_finder *f, arena *a, const key_kind *kind, const span *parts,
                            size_t count);

/* One part of a key, as a file has it. */
typedef struct {
    span value;
    const value_format *format; /* NULL for text */
    bool is_native;             /* see `fields` */
} delivered_part;

/* The key that these values are, or are the token of; or NULL. */
const erased_key *key_finder_find(key_finder *f, const key_set *set, const delivered_part *parts);

/* A key that stands in the text as a word, or as a few words; or NULL. */
const erased_key *key_finder_search(key_finder *f, const key_set *set, span text);

#endif
