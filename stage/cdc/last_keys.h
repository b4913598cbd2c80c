/* Finds the keys with which each file ends. If the next full extract has none of them, it has
 * probably been truncated, and a guard holds it. Rows with delete_when do not count.
 *
 * A key that also appears earlier survives a truncation, and so proves nothing. The last keys are
 * therefore watched while change detection reads all rows. If one of them also appears much
 * earlier, that key of the source is "in doubt". first_keys then finds the values that are the last
 * to make their first appearance, and both lists are kept. */
#ifndef DV_STAGE_CDC_LAST_KEYS_H
#define DV_STAGE_CDC_LAST_KEYS_H

#include "stage/copy/dispatcher.h"
#include "stage/copy/row_encoder.h"

/* Losing so many last keys is a sign of truncation. More are kept, since some may also occur
 * earlier in the file. */
enum { LAST_KEY_COUNT = 10, LAST_KEYS_KEPT = 50 };

typedef struct last_keys last_keys;

last_keys *last_keys_new(const source *s, size_t hash_bytes, size_t part_count);
void last_keys_free(last_keys *found);

/* Reads the chunk from its end, as far as it needs. Any thread may call it, in any order. */
void last_keys_note(last_keys *found, size_t part, const chunk *c, row_encoder *e);

/* Once all chunks are noted, call last_keys_watch. Then any thread passes each row to
 * last_keys_see_row. */
void last_keys_watch(last_keys *found);
void last_keys_see_row(last_keys *found, size_t part, const char *grain_keys, int64_t line);
bool last_keys_in_doubt(const last_keys *found, size_t key);

/* Where a hash of a key in doubt first stands. Any thread may call it, once for each hash. */
void last_keys_note_first(last_keys *found, size_t part, size_t key, const char *hash,
                          int64_t line);

/* For each file of a full extract and each grain key, a line "hk_name hash hash ..." in hex and in
 * the file's order; for a key in doubt it goes on with "| hash hash ...", by first appearance.
 * Then, for each key of a row that lacks its line end, "unended:hk_name hash". */
names last_keys_lines(arena *a, const last_keys *found, const dispatcher *f);

/* Adds the lists of the files of `earlier` to those of `b`, but none that `earlier` has itself
 * taken over. */
void last_keys_take_over(arena *a, const source *s, batch *b, const batch *earlier);

/* The hashes in a batch's line of that index; none if there is none, or it is about another key. */
names last_keys_read(arena *a, const batch *b, size_t index, const char *key_name);

/* Likewise those by first appearance; none unless they were in doubt. */
names last_keys_read_first(arena *a, const batch *b, size_t index, const char *key_name);

/* The hashes of that key in the rows that lack their line end. */
names last_keys_unended(arena *a, const batch *b, const char *key_name);

#endif
