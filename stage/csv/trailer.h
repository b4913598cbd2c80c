/* The end of a file: the lines of its footer, and the trailer, which says that it is whole. */
#ifndef DV_STAGE_CSV_TRAILER_H
#define DV_STAGE_CSV_TRAILER_H

#include "stage/csv/dialect.h"

/* Start it at {0}: the newest records that are not blank, as many as may be footer and trailer. */
typedef struct {
    buffer bytes;
    record *records;
    size_t count;
    size_t footer_lines; /* among them */
} trailer;

/* Whether the file ends in lines that are no rows. */
bool trailer_expected(const dialect *d);

/* Takes such records off the end of the chunk, and puts those that have turned out to be rows at
 * its start. That can leave the chunk without records. */
void trailer_keep_back(trailer *t, const dialect *d, chunk *c);

/* At the end of the file: DV_BAD_INPUT unless the kept records are a whole footer with no row in
 * it, and the trailer of so many rows. */
bool trailer_check(const trailer *t, arena *a, const dialect *d, const char *file_name,
                   int64_t rows, dv_error *err);

void trailer_free(trailer *t);

#endif
