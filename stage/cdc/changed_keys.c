#include "stage/cdc/changed_keys.h"

#include <stdlib.h>

#include "common/types/hash.h"

changed_keys changed_keys_new(size_t key_count, size_t hash_bytes)
{
    const changed_keys t = {memory_new(key_count, sizeof(hash_set)), key_count, hash_bytes};
    for (size_t i = 0; i < key_count; i++)
        t.sets[i] = (hash_set){.key_size = hash_bytes, .entry_size = hash_bytes + 1};
    return t;
}

void changed_keys_free(changed_keys *t)
{
    for (size_t i = 0; i < t->key_count; i++)
        hash_set_free(&t->sets[i]);
    free(t->sets);
    *t = (changed_keys){0};
}

void changed_keys_add(changed_keys *t, const buffer *keys, bool present)
{
    static const char UNREADABLE[HASH_MAX_BYTES];
    for (size_t i = 0; i * t->hash_bytes < keys->length; i++) {
        const char *key = keys->data + i * t->hash_bytes;
        if (memcmp(key, UNREADABLE, t->hash_bytes) == 0)
            continue;
        hash_set *set = &t->sets[i % t->key_count];
        const size_t before = set->count;
        const size_t number = hash_set_add(set, key);
        if (present || number == before)
            hash_set_entry(set, number)[t->hash_bytes] = (char)present;
    }
}

size_t changed_keys_count(const changed_keys *t)
{
    size_t count = 0;
    for (size_t i = 0; i < t->key_count; i++)
        count += t->sets[i].count;
    return count;
}

size_t changed_keys_bytes(const changed_keys *t)
{
    size_t bytes = 0;
    for (size_t i = 0; i < t->key_count; i++)
        bytes += hash_set_bytes(&t->sets[i]);
    return bytes;
}

span changed_keys_absent(arena *a, const changed_keys *t, size_t key_index)
{
    const hash_set *set = &t->sets[key_index];
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += !hash_set_entry(set, i)[t->hash_bytes];
    char *values = arena_alloc(a, count, t->hash_bytes);
    for (size_t i = 0, done = 0; done < count; i++)
        if (!hash_set_entry(set, i)[t->hash_bytes])
            memcpy(values + done++ * t->hash_bytes, hash_set_entry(set, i), t->hash_bytes);
    return (span){values, count * t->hash_bytes};
}
