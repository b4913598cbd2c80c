#include "stage/touched.h"

#include <stdlib.h>

#include "common/hash.h"

touched_keys touched_new(size_t owner_count, size_t hash_bytes)
{
    const touched_keys t = {memory_new(owner_count, sizeof(keyset)), owner_count, hash_bytes};
    for (size_t i = 0; i < owner_count; i++)
        t.owners[i] = (keyset){.key_size = hash_bytes, .entry_size = hash_bytes + 1};
    return t;
}

void touched_free(touched_keys *t)
{
    for (size_t i = 0; i < t->owner_count; i++)
        keyset_free(&t->owners[i]);
    free(t->owners);
    *t = (touched_keys){0};
}

void touched_add(touched_keys *t, const buffer *keys, bool present)
{
    static const char UNREADABLE[HASH_MAX_BYTES];
    for (size_t i = 0; i * t->hash_bytes < keys->length; i++) {
        const char *key = keys->data + i * t->hash_bytes;
        if (memcmp(key, UNREADABLE, t->hash_bytes) == 0)
            continue;
        keyset *set = &t->owners[i % t->owner_count];
        const size_t before = set->count;
        const size_t number = keyset_add(set, key);
        if (present || number == before)
            keyset_entry(set, number)[t->hash_bytes] = (char)present;
    }
}

size_t touched_count(const touched_keys *t)
{
    size_t count = 0;
    for (size_t i = 0; i < t->owner_count; i++)
        count += t->owners[i].count;
    return count;
}

size_t touched_bytes(const touched_keys *t)
{
    size_t bytes = 0;
    for (size_t i = 0; i < t->owner_count; i++)
        bytes += keyset_bytes(&t->owners[i]);
    return bytes;
}

span touched_absent(arena *a, const touched_keys *t, size_t owner)
{
    const keyset *set = &t->owners[owner];
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += !keyset_entry(set, i)[t->hash_bytes];
    char *values = arena_alloc(a, count, t->hash_bytes);
    for (size_t i = 0, done = 0; done < count; i++)
        if (!keyset_entry(set, i)[t->hash_bytes])
            memcpy(values + done++ * t->hash_bytes, keyset_entry(set, i), t->hash_bytes);
    return (span){values, count * t->hash_bytes};
}
