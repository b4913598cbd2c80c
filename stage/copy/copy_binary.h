/* Rows on their way to the server, in the binary format of COPY. */
#ifndef DV_STAGE_COPY_COPY_BINARY_H
#define DV_STAGE_COPY_COPY_BINARY_H

#include <endian.h>

#include "common/db/pool.h"

enum { COPY_SEND_BYTES = 64 * 1024 };

/* Start it with the statement, and a connection or a pool to take one from. The caller appends
 * rows to `out` and counts them, and in the end frees `out` and gives back `conn`. */
typedef struct {
    const char *statement;
    pool *connections;
    db *conn;
    buffer out;
    int64_t rows;
    bool started;
    db_usage used; /* connecting counts as waiting */
    buffer *kept;  /* if not NULL, takes what would be sent, for copy_binary_take_over */
} copy_binary;

/* Sends `out` and then `more`. A row may be split anywhere. */
bool copy_binary_send(copy_binary *c, span more, dv_error *err);

/* Sends the rows that `from` has kept. */
bool copy_binary_take_over(copy_binary *c, copy_binary *from, dv_error *err);

/* Sends the rest and checks the server's count. Without rows there is no COPY at all. More rows may
 * follow, in a new COPY. */
bool copy_binary_end(copy_binary *c, dv_error *err);

/* The connection, free for a statement: a COPY that is under way is ended. NULL on failure. */
db *copy_binary_pause(copy_binary *c, dv_error *err);

/* These write at `to`, and give the place behind what they wrote. */

static inline char *copy_binary_put_16(char *to, size_t number)
{
    const uint16_t bytes = htobe16((uint16_t)number);
    memcpy(to, &bytes, sizeof bytes);
    return to + sizeof bytes;
}

static inline char *copy_binary_put_32(char *to, size_t number)
{
    const uint32_t bytes = htobe32((uint32_t)number);
    memcpy(to, &bytes, sizeof bytes);
    return to + sizeof bytes;
}

static inline char *copy_binary_put_integer(char *to, size_t number)
{
    return copy_binary_put_32(copy_binary_put_32(to, sizeof(uint32_t)), number);
}

static inline char *copy_binary_put_bigint(char *to, int64_t number)
{
    const uint64_t bytes = htobe64((uint64_t)number);
    to = copy_binary_put_32(to, sizeof bytes);
    memcpy(to, &bytes, sizeof bytes);
    return to + sizeof bytes;
}

static inline char *copy_binary_put_value(char *to, span value)
{
    if (!value.data)
        return copy_binary_put_32(to, UINT32_MAX);
    to = copy_binary_put_32(to, value.length);
    memcpy(to, value.data, value.length);
    return to + value.length;
}

#endif
