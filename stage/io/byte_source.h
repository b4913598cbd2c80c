/* A stream of bytes, whatever lies behind it. The steps of reading are chained through this: each
 * takes one and offers one. */
#ifndef DV_STAGE_IO_BYTE_SOURCE_H
#define DV_STAGE_IO_BYTE_SOURCE_H

#include "common/base/memory.h"

typedef struct {
    bool (*read)(void *context, buffer *out, size_t most, dv_error *err);
    void *context;
} byte_source;

/* Appends about `most` bytes or fewer, and none only at the end. */
static inline bool byte_source_read(byte_source from, buffer *out, size_t most, dv_error *err)
{
    return from.read(from.context, out, most, err);
}

/* Reads until `out` is about `length` bytes long, and never shorter unless the stream has ended. */
static inline bool byte_source_fill(byte_source from, buffer *out, size_t length, dv_error *err)
{
    const size_t piece = 256 << 10;
    while (out->length < length) {
        const size_t before = out->length;
        if (!byte_source_read(from, out, length - before < piece ? length - before : piece, err))
            return false;
        if (out->length == before)
            break;
    }
    return true;
}

/* A stream whose start has been read already, and is given again from `used` on. */
typedef struct {
    byte_source from;
    buffer start;
    size_t used;
} peeked_source;

static inline bool peeked_source_read(void *context, buffer *out, size_t most, dv_error *err)
{
    peeked_source *peeked = context;
    const size_t left = peeked->start.length - peeked->used;
    if (left == 0)
        return byte_source_read(peeked->from, out, most, err);
    const size_t length = left < most ? left : most;
    buffer_add(out, peeked->start.data + peeked->used, length);
    peeked->used += length;
    return true;
}

static inline byte_source peeked_source_bytes(peeked_source *peeked)
{
    return (byte_source){peeked_source_read, peeked};
}

#endif
