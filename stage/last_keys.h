/* Finds the keys with which each file ends. If the next full extract has none of them, it has
 * probably been cut short. Rows with delete_when do not count. */
#ifndef DV_STAGE_LAST_KEYS_H
#define DV_STAGE_LAST_KEYS_H

#include "stage/encoder.h"
#include "stage/feeder.h"

/* So many lost keys are a sign. More are kept, since some may also occur earlier in the file. */
enum { LAST_KEY_COUNT = 10, LAST_KEYS_KEPT = 50 };

typedef struct last_keys last_keys;

last_keys *last_keys_new(const source *s, size_t hash_bytes, size_t part_count);
void last_keys_free(last_keys *found);

/* Reads the chunk from its end, as far as it needs. Any thread may call it, in any order. */
void last_keys_note(last_keys *found, size_t part, const chunk *c, encoder *e);

/* For each file of a full extract and each owner key, a line "hk_name hash hash ..." in hex and in
 * the file's order. Then, for each key of a row that lacks its line end, "unended:hk_name hash". */
names last_keys_lines(arena *a, const last_keys *found, const feeder *f);

/* Adds the lists of the files of `earlier` to those of `b`, but none that it has taken over. */
void last_keys_take_over(arena *a, const source *s, batch *b, const batch *earlier);

/* The hashes in a batch's line of that index; none if there is none, or it is about another key. */
names last_keys_read(arena *a, const batch *b, size_t index, const char *key_name);

/* The hashes of that key in the rows that lack their line end. */
names last_keys_unended(arena *a, const batch *b, const char *key_name);

#endif
