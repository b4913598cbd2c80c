/* The last line of a file, which says that it is whole. */
#ifndef DV_STAGE_TRAILER_H
#define DV_STAGE_TRAILER_H

#include "stage/reader.h"

/* Start it at {0}: the newest record that is not blank. */
typedef struct {
    buffer bytes;
    record last;
} trailer;

/* Takes the last record that is not blank out of the chunk, and puts the one from the chunk before
 * at its start. That can leave the chunk without records. */
void trailer_keep_back(trailer *t, const dialect *d, chunk *c);

/* At the end of the file: DV_BAD_INPUT unless the kept record is the trailer of so many rows. */
bool trailer_check(const trailer *t, arena *a, const dialect *d, const char *file_name,
                   int64_t rows, dv_error *err);

#endif
