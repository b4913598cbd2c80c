/* A set of entries of one size, in the order of their arrival. Each starts with its key, which is a
 * hash of eight bytes or more and so needs no hashing. */
#ifndef DV_STAGE_CDC_HASH_SET_H
#define DV_STAGE_CDC_HASH_SET_H

#include "common/base/text.h"

/* A slot holds an entry's number plus one, under a few bits of its key. */
enum { HASH_SET_NUMBER_BITS = 27, HASH_SET_MAX_ENTRIES = (1 << HASH_SET_NUMBER_BITS) - 1 };

/* Start it with the two sizes. */
typedef struct {
    size_t key_size;
    size_t entry_size;
    buffer entries;
    size_t count;
    uint32_t *slots;
    size_t slot_count;
} hash_set;

static inline uint64_t hash_set_word(const void *key)
{
    uint64_t word = 0;
    memcpy(&word, key, sizeof word);
    return word;
}

static inline char *hash_set_entry(const hash_set *s, size_t number)
{
    return s->entries.data + number * s->entry_size;
}

static inline uint32_t hash_set_tag(uint64_t word)
{
    return (uint32_t)(word >> 32) << HASH_SET_NUMBER_BITS;
}

/* The key's slot, or the empty one that it would take. */
static inline uint32_t *hash_set_slot(const hash_set *s, const void *key)
{
    const uint64_t word = hash_set_word(key);
    const uint32_t tag = hash_set_tag(word);
    for (size_t at = word;; at++) {
        uint32_t *slot = &s->slots[at & (s->slot_count - 1)];
        const uint32_t number = *slot ^ tag;
        if (*slot == 0 || (number <= HASH_SET_MAX_ENTRIES &&
                           memcmp(hash_set_entry(s, number - 1), key, s->key_size) == 0))
            return slot;
    }
}

/* The entry's number, or NOT_FOUND. */
static inline size_t hash_set_find(const hash_set *s, const void *key)
{
    const uint32_t slot = s->count > 0 ? *hash_set_slot(s, key) : 0;
    return slot ? (slot & HASH_SET_MAX_ENTRIES) - 1 : NOT_FOUND;
}

/* Takes what the caller has left in `entries`, whose keys differ, for the whole set, and makes room
 * for `expected` entries in all. */
void hash_set_index(hash_set *s, size_t expected);

/* The number of the key's entry. Behind the key, the caller fills in a new one. */
static inline size_t hash_set_add(hash_set *s, const void *key)
{
    if (s->count * 2 >= s->slot_count)
        hash_set_index(s, s->count + 1);
    uint32_t *slot = hash_set_slot(s, key);
    if (*slot == 0) {
        memcpy(buffer_reserve(&s->entries, s->entry_size), key, s->key_size);
        s->entries.length += s->entry_size;
        *slot = hash_set_tag(hash_set_word(key)) | (uint32_t)++s->count;
    }
    return (*slot & HASH_SET_MAX_ENTRIES) - 1;
}

size_t hash_set_bytes(const hash_set *s);
void hash_set_free(hash_set *s);

#endif
