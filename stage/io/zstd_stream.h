/* The zstd compression of the archive's copies, in both directions. */
#ifndef DV_STAGE_IO_ZSTD_STREAM_H
#define DV_STAGE_IO_ZSTD_STREAM_H

#include "common/base/text.h"
#include "stage/io/byte_source.h"

typedef struct zstd_reader zstd_reader;

typedef enum {
    UNPACK_OK,
    UNPACK_DAMAGED, /* `err` is not set */
    UNPACK_FAILED,  /* the input could not be read */
} unpack_result;

/* NULL if there is no memory for it. */
zstd_reader *zstd_reader_new(byte_source input);

/* Appends up to `most` bytes, and none only at the end. */
unpack_result zstd_reader_read(zstd_reader *z, buffer *out, size_t most, dv_error *err);

void zstd_reader_free(zstd_reader *z);

typedef struct zstd_writer zstd_writer;

/* Takes the compressed bytes. */
typedef bool zstd_sink(void *context, span bytes, dv_error *err);

/* NULL if there is no memory for it. */
zstd_writer *zstd_writer_new(zstd_sink *sink, void *context);

/* Before the first byte: gives up a little compression, so that a reader needs far less memory. */
void zstd_writer_narrow(zstd_writer *z);

bool zstd_writer_write(zstd_writer *z, span bytes, dv_error *err);
bool zstd_writer_end(zstd_writer *z, dv_error *err);
void zstd_writer_free(zstd_writer *z);

/* About how much a writer would make of these bytes. */
size_t zstd_compressed_size(span bytes);

#endif
