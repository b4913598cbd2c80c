/* The grain keys of the records that came, went or were rejected since the batch before. */
#ifndef DV_STAGE_CDC_CHANGED_KEYS_H
#define DV_STAGE_CDC_CHANGED_KEYS_H

#include "stage/cdc/hash_set.h"

typedef struct {
    hash_set *sets; /* an entry is a hash, and a byte that says whether this batch has it */
    size_t key_count;
    size_t hash_bytes;
} changed_keys;

changed_keys changed_keys_new(size_t key_count, size_t hash_bytes);
void changed_keys_free(changed_keys *t);

/* `keys` is one record's grain keys, end to end. All zero bytes stand for an unreadable one. */
static inline bool changed_keys_any(const changed_keys *t, const char *keys)
{
    for (size_t i = 0; i < t->key_count; i++)
        if (hash_set_find(&t->sets[i], keys + i * t->hash_bytes) != NOT_FOUND)
            return true;
    return false;
}

/* Takes the keys of any number of records, which this batch has if `present`. */
void changed_keys_add(changed_keys *t, const buffer *keys, bool present);

size_t changed_keys_count(const changed_keys *t);
size_t changed_keys_bytes(const changed_keys *t);

/* One grain key's values that this batch does not have, end to end. */
span changed_keys_absent(arena *a, const changed_keys *t, size_t key_index);

#endif
