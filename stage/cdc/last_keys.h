/* Finds the keys with which each file ends. If the next full extract has none of them, it has
 * probably been cut short. Rows with delete_when do not count.
 *
 * A key that also stands earlier survives a cut. So the keys that end a file are watched while the
 * sightings go by. If they are not also the last to make their first appearance, first_keys finds
 * those, and both lists are kept. */
#ifndef DV_STAGE_CDC_LAST_KEYS_H
#define DV_STAGE_CDC_LAST_KEYS_H

#include "stage/copy/dispatcher.h"
#include "stage/copy/row_encoder.h"

/* So many lost keys are a sign. More are kept, since some may also occur earlier in the file. */
enum { LAST_KEY_COUNT = 10, LAST_KEYS_KEPT = 50 };

typedef struct last_keys last_keys;

last_keys *last_keys_new(const source *s, size_t hash_bytes, size_t part_count);
void last_keys_free(last_keys *found);

/* Reads the chunk from its end, as far as it needs. Any thread may call it, in any order. */
void last_keys_note(last_keys *found, size_t part, const chunk *c, row_encoder *e);

/* Once all chunks are noted: watch, and then from any thread the owner keys of every row. */
void last_keys_watch(last_keys *found);
void last_keys_sight(last_keys *found, size_t part, const char *owner_keys, int64_t line);
bool last_keys_in_doubt(const last_keys *found, size_t key);

/* Where a hash of a key in doubt first stands. Any thread may call it, once for each hash. */
void last_keys_note_first(last_keys *found, size_t part, size_t key, const char *hash,
                          int64_t line);

/* For each file of a full extract and each owner key, a line "hk_name hash hash ..." in hex and in
 * the file's order; for a key in doubt it goes on with "| hash hash ...", by first appearance.
 * Then, for each key of a row that lacks its line end, "unended:hk_name hash". */
names last_keys_lines(arena *a, const last_keys *found, const dispatcher *f);

/* Adds the lists of the files of `earlier` to those of `b`, but none that it has taken over. */
void last_keys_take_over(arena *a, const source *s, batch *b, const batch *earlier);

/* The hashes in a batch's line of that index; none if there is none, or it is about another key. */
names last_keys_read(arena *a, const batch *b, size_t index, const char *key_name);

/* Likewise those by first appearance; none unless they were in doubt. */
names last_keys_read_first(arena *a, const batch *b, size_t index, const char *key_name);

/* The hashes of that key in the rows that lack their line end. */
names last_keys_unended(arena *a, const batch *b, const char *key_name);

#endif
