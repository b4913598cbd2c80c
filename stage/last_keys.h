/* Finds the keys with which each file of a full extract ends. If the next extract has none of them,
 * it has probably been cut short. */
#ifndef DV_STAGE_LAST_KEYS_H
#define DV_STAGE_LAST_KEYS_H

#include "stage/encoder.h"

enum { LAST_KEY_COUNT = 10 };

typedef struct last_keys last_keys;

last_keys *last_keys_new(const source *s, size_t hash_bytes, size_t part_count);
void last_keys_free(last_keys *found);

/* Reads the chunk from its end, as far as it needs. Any thread may call it, in any order. */
void last_keys_note(last_keys *found, size_t part, const chunk *c, encoder *e);

/* For each file and owner key that has that many values, a line "hk_name hash hash ..." in hex. */
names last_keys_lines(arena *a, const last_keys *found);

/* The hashes of such a line; none if it is about another key. */
names last_keys_read(arena *a, const char *line, const char *key_name);

#endif
