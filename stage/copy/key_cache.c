#include "stage/copy/key_cache.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    SLOTS = 16384,
    TEXT_BYTES = 26,
    WARM_UP = 2048,   /* values hashed before the table is worth its page faults */
    PROBATION = 8192, /* look-ups after which a key must have hit a quarter of the time */
};

typedef struct {
    uint8_t hash[HASH_MAX_BYTES];
    char text[TEXT_BYTES];
    uint16_t key;
    uint8_t length;
    key_traits traits;
} cached_key;

typedef struct {
    size_t uses;
    size_t hits;
} hit_rate;

struct key_cache {
    size_t hash_bytes;
    cached_key *slots;
    hit_rate scores[];
};

key_cache *key_cache_new(size_t key_count, size_t hash_bytes)
{
    key_cache *c = memory_new(1, sizeof *c + key_count * sizeof c->scores[0]);
    c->hash_bytes = hash_bytes;
    return c;
}

void key_cache_free(key_cache *c)
{
    if (c)
        free(c->slots);
    free(c);
}

key_traits key_cache_hash(key_cache *c, hasher *h, size_t key, span value, bool exact, uint8_t *out)
{
    hit_rate *s = &c->scores[key];
    const bool pays =
        ++s->uses > WARM_UP && (s->uses < WARM_UP + PROBATION || s->hits * 4 > s->uses);
    if (!pays || value.length == 0 || value.length > TEXT_BYTES)
        return hash_key(h, &value, &exact, 1, out);
    if (!c->slots)
        c->slots = memory_new(SLOTS, sizeof *c->slots);

    cached_key *found = &c->slots[(XXH3_64bits(value.data, value.length) + key) % SLOTS];
    if (found->key == key && found->length == value.length &&
        memcmp(found->text, value.data, value.length) == 0) {
        s->hits++;
    } else {
        found->traits = hash_key(h, &value, &exact, 1, found->hash);
        found->key = (uint16_t)key;
        found->length = (uint8_t)value.length;
        memcpy(found->text, value.data, value.length);
    }
    memcpy(out, found->hash, c->hash_bytes);
    return found->traits;
}
