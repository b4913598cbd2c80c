/* Sources and sinks in memory. The context is a span, a buffer and a zstd_reader, in that order. */
#ifndef DV_TESTS_SUPPORT_BYTE_STREAMS_H
#define DV_TESTS_SUPPORT_BYTE_STREAMS_H

#include "stage/io/zstd_stream.h"

static inline bool read_span(void *context, buffer *out, size_t most, dv_error *err)
{
    (void)err;
    span *rest = context;
    const size_t length = rest->length < most ? rest->length : most;
    buffer_add(out, rest->data, length);
    *rest = length > 0 ? (span){rest->data + length, rest->length - length} : *rest;
    return true;
}

static inline bool collect(void *context, span bytes, dv_error *err)
{
    (void)err;
    buffer_add(context, bytes.data, bytes.length);
    return true;
}

static inline bool read_frame(void *context, buffer *out, size_t most, dv_error *err)
{
    return zstd_reader_read(context, out, most, err) == UNPACK_OK;
}

#endif
