/* Passes a stream of bytes to a sink that works on another thread, so that the caller goes on
 * meanwhile. The caller fills one block while the sink takes the one before it. A stream that is
 * shorter than a block needs no thread. */
#ifndef DV_STAGE_IO_BACKGROUND_SINK_H
#define DV_STAGE_IO_BACKGROUND_SINK_H

#include "stage/io/zstd_stream.h"

typedef struct background_sink background_sink;

/* Without `own_thread`, the sink gets the bytes at once. */
background_sink *background_sink_new(zstd_sink *sink, void *context, bool own_thread);

/* A failure of the sink may show only in a later call, and then in every one. */
bool background_sink_write(background_sink *s, span bytes, dv_error *err);

/* Returns once the sink has taken all bytes. */
bool background_sink_flush(background_sink *s, dv_error *err);

/* Waits for the sink, and drops what it has not been given. */
void background_sink_free(background_sink *s);

#endif
