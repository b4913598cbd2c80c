/* Keeps rejected rows in a working file until their batch has an id. */
#ifndef DV_STAGE_COPY_REJECT_FILE_H
#define DV_STAGE_COPY_REJECT_FILE_H

#include "common/db/db.h"
#include "common/types/hash.h"

typedef struct reject_file reject_file;

typedef struct {
    size_t part;
    int64_t line;
    span raw;
    const char *reason;
    const uint8_t *keys;      /* each key's hash, end to end */
    const key_traits *traits; /* a key that could not be read is a ghost */
    bool keys_sure;
} rejected_row;

/* The file is created with the first row. */
reject_file *reject_file_new(const char *folder, size_t key_count, size_t hash_bytes);
void reject_file_free(reject_file *rejects);

/* Any thread may call it. */
bool reject_file_add(reject_file *s, const rejected_row *row, dv_error *err);

/* Copies the rows into `table`, which is quoted and has the columns batch_id bigint, part integer,
 * line_number bigint, raw text, reason text, keys bytea[] and keys_sure boolean.
 *
 * `keys` has an element for each key of the source. It is NULL unless that is a grain key that
 * could be read, and from a ragged row it is a guess. If keys_sure is true, every grain key was
 * read, so NULL means an empty key. `rejects` may be NULL. */
bool reject_file_send(reject_file *rejects, db *conn, const char *table, int64_t batch_id,
                      dv_error *err);

/* The text with each byte that PostgreSQL would not take as \xNN. */
char *reject_file_readable(arena *a, span raw);

#endif
