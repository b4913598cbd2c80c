/* The contents of a file that is compressed with gzip, zstd, bzip2 or xz. */
#ifndef DV_STAGE_IO_DECOMPRESS_H
#define DV_STAGE_IO_DECOMPRESS_H

#include "common/base/compression.h"
#include "stage/io/byte_source.h"

typedef struct decompressor decompressor;

/* `name` is for messages, and must last. */
decompressor *decompress_open(byte_source input, compression kind, const char *name);

/* Reading fails with DV_BAD_INPUT if the file is damaged or cut short, or has anything but zero
 * bytes after its last stream. */
byte_source decompress_bytes(decompressor *d);

void decompress_close(decompressor *d);

#endif
