#include "stage/cdc/hash_set.h"

#include <stdlib.h>

void hash_set_index(hash_set *s, size_t expected)
{
    s->count = s->entries.length / s->entry_size;
    size_t slot_count = 16;
    while (slot_count < 2 * expected || slot_count <= 2 * s->count)
        slot_count *= 2;
    if (slot_count == s->slot_count) {
        memset(s->slots, 0, slot_count * sizeof *s->slots);
    } else {
        free(s->slots);
        s->slots = memory_new(slot_count, sizeof *s->slots);
        s->slot_count = slot_count;
    }
    for (size_t i = 0; i < s->count; i++) {
        const uint64_t word = hash_set_word(hash_set_entry(s, i));
        size_t at = word & (slot_count - 1);
        while (s->slots[at] != 0)
            at = (at + 1) & (slot_count - 1);
        s->slots[at] = hash_set_tag(word) | (uint32_t)(i + 1);
    }
}

size_t hash_set_bytes(const hash_set *s)
{
    return s->entries.length + s->slot_count * sizeof *s->slots;
}

void hash_set_free(hash_set *s)
{
    buffer_free(&s->entries);
    free(s->slots);
    *s = (hash_set){.key_size = s->key_size, .entry_size = s->entry_size};
}
