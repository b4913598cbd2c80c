/* Remembers the hashes of short keys of one part, for keys such as a store's code that come again
 * and again. A key that seldom does is soon left out. */
#ifndef DV_STAGE_COPY_KEY_CACHE_H
#define DV_STAGE_COPY_KEY_CACHE_H

#include "common/types/hash.h"

typedef struct key_cache key_cache;

key_cache *key_cache_new(size_t key_count, size_t hash_bytes);
void key_cache_free(key_cache *c);

/* As hash_key, for the source's key with this index. */
key_traits key_cache_hash(key_cache *c, hasher *h, size_t key, span value, bool exact,
                          uint8_t *out);

#endif
