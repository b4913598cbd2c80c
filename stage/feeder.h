/* Hands the chunks of a batch's files to workers, in the order of the files. Of all the failures it
 * keeps the one that lies earliest in them, so the error does not depend on the number of workers.
 */
#ifndef DV_STAGE_FEEDER_H
#define DV_STAGE_FEEDER_H

#include "stage/prints.h"
#include "stage/reader.h"
#include "stage/stage.h"

typedef struct feeder feeder;

/* A worker's hold on one chunk. The pointers last until feeder_done. */
typedef struct {
    size_t part;
    const dialect *dialect;
    const size_t *positions; /* as encoder_new takes them */
    fingerprint shape;       /* of the dialect and header: equal shapes read equal records alike */
    bool heavy;              /* it has a huge record, so nobody else gets a chunk meanwhile */
    bool near_end;           /* it is among the last few megabytes of its file */
} turn;

/* Opens the first file. It always gives a feeder; feeder_outcome tells if that worked. */
feeder *feeder_new(arena *a, const stage_request *request, size_t chunk_bytes, size_t heavy_bytes);
void feeder_free(feeder *f);

/* Of the first file. */
names feeder_header(const feeder *f);
names feeder_labels(const feeder *f);
fingerprint feeder_shape(const feeder *f);

/* Any thread may call these three. feeder_next is false at the end and after a failure. */
bool feeder_next(feeder *f, chunk *out, turn *t);
void feeder_done(feeder *f, const turn *t, int64_t rows);
void feeder_fail(feeder *f, size_t part, int64_t line, const dv_error *err);

/* Checks the last file and makes its archive copy durable. That can take a while, in which other
 * threads may call feeder_offsets. */
void feeder_finish(feeder *f);

/* The bit of each file's line 0 in a map of all lines, and behind those the size of the map. */
const int64_t *feeder_offsets(arena *a, const feeder *f);

bool feeder_outcome(const feeder *f, dv_error *err);

/* After feeder_finish: whether one file, and whether every file, ends with a line end. */
bool feeder_ends_line(const feeder *f, size_t part);
bool feeder_ends_lines(const feeder *f);

/* Fills in the files' sha256 and bytes, and reads and archives those that were not finished. */
bool feeder_account(arena *a, feeder *f, dv_error *err);

/* For a second reading, from the archive. It counts no rows, and takes those of the first. */
feeder *feeder_again(arena *a, const feeder *first);

#endif
