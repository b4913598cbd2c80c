/* A stored file's contents: inflated if it is gzip, by its first bytes or its name. */
#ifndef DV_STAGE_IO_GUNZIP_H
#define DV_STAGE_IO_GUNZIP_H

#include "stage/archive/file_stream.h"

typedef struct gunzip gunzip;

/* Whether the name ends in .gz, in any case. */
bool gunzip_named(const char *name);

gunzip *gunzip_open(file_stream *input, const char *name, dv_error *err);

/* Appends about `most` bytes or fewer, and none only at the end. */
bool gunzip_read(gunzip *g, buffer *out, size_t most, dv_error *err);

void gunzip_close(gunzip *g);

#endif
