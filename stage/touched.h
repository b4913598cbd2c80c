/* The owner keys of the records that came, went or were refused since the batch before. */
#ifndef DV_STAGE_TOUCHED_H
#define DV_STAGE_TOUCHED_H

#include "stage/keyset.h"

typedef struct {
    keyset *owners; /* an entry is a hash, and a byte that says whether this batch has it */
    size_t owner_count;
    size_t hash_bytes;
} touched_keys;

touched_keys touched_new(size_t owner_count, size_t hash_bytes);
void touched_free(touched_keys *t);

/* `keys` is one record's owner keys, end to end. All zero bytes stand for an unreadable one. */
static inline bool touched_any(const touched_keys *t, const char *keys)
{
    for (size_t i = 0; i < t->owner_count; i++)
        if (keyset_find(&t->owners[i], keys + i * t->hash_bytes) != NOT_FOUND)
            return true;
    return false;
}

/* Takes the keys of any number of records, which this batch has if `present`. */
void touched_add(touched_keys *t, const buffer *keys, bool present);

size_t touched_count(const touched_keys *t);
size_t touched_bytes(const touched_keys *t);

/* One owner's values that this batch does not have, end to end. */
span touched_absent(arena *a, const touched_keys *t, size_t owner);

#endif
