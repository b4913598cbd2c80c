/* The contents of a file whose name has the ending of a compression. */
#ifndef DV_STAGE_IO_GUNZIP_H
#define DV_STAGE_IO_GUNZIP_H

#include "stage/io/decompress.h"

typedef decompressor gunzip;

static inline gunzip *gunzip_open(byte_source input, const char *name, dv_error *err)
{
    (void)err;
    return decompress_open(input, compression_of_name((span){name, strlen(name)}), name);
}

#define gunzip_bytes decompress_bytes
#define gunzip_close decompress_close

#endif
