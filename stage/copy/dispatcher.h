/* Hands the chunks of a batch's files to workers, in the order of the files. Of all the failures it
 * keeps the one that lies earliest in them, so the error is the same with any number of workers. */
#ifndef DV_STAGE_COPY_DISPATCHER_H
#define DV_STAGE_COPY_DISPATCHER_H

#include "stage/cdc/fingerprint_file.h"
#include "stage/format/reader.h"
#include "stage/stage_types.h"

typedef struct dispatcher dispatcher;

/* What a worker must know about the chunk that it has taken. The pointers last until
 * dispatcher_done. */
typedef struct {
    size_t part;
    const reader *reader;    /* only for row_encoder_new, and its notes */
    const size_t *positions; /* as row_encoder_new takes them */
    fingerprint shape;       /* of the file's columns: equal shapes read equal records alike */
    bool heavy;              /* it has a huge record, so nobody else gets a chunk meanwhile */
    bool near_end;           /* it is among the last few megabytes of its file */
} chunk_info;

/* Opens the first file. It always gives a dispatcher; dispatcher_outcome tells if that worked. */
dispatcher *dispatcher_new(arena *a, const stage_request *request, size_t chunk_bytes,
                           size_t heavy_bytes);
void dispatcher_free(dispatcher *d);

/* Of the first file. */
names dispatcher_header(const dispatcher *d);
names dispatcher_labels(const dispatcher *d);
bool dispatcher_has_guessed(const dispatcher *d); /* see guess_columns */
fingerprint dispatcher_shape(const dispatcher *d);

/* Any thread may call these three. dispatcher_next is false at the end and after a failure. */
bool dispatcher_next(dispatcher *d, chunk *out, chunk_info *t);
void dispatcher_done(dispatcher *d, const chunk_info *t, int64_t rows);
void dispatcher_fail(dispatcher *d, size_t part, int64_t line, const dv_error *err);

/* Checks the last file and makes its archive copy durable. That can take a while, in which other
 * threads may call dispatcher_offsets. */
void dispatcher_finish(dispatcher *d);

/* The bit of each file's line 0 in a map of all lines, and behind those the size of the map. */
const int64_t *dispatcher_offsets(arena *a, const dispatcher *d);

bool dispatcher_outcome(const dispatcher *d, dv_error *err);

/* After dispatcher_finish: whether one file, and whether every file, ends with a line end. */
bool dispatcher_ends_line(const dispatcher *d, size_t part);
bool dispatcher_ends_lines(const dispatcher *d);

/* Fills in the files' sha256 and bytes, and reads and archives those that were not finished. */
bool dispatcher_checksum_all(arena *a, dispatcher *d, dv_error *err);

/* For a second reading, from the archive. It counts no rows, and takes those of the first. */
dispatcher *dispatcher_again(arena *a, const dispatcher *first);

#endif
