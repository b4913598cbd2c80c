/* The file in the source's cache that a fetch writes. */
#ifndef DV_STAGE_FETCH_FETCH_FILE_H
#define DV_STAGE_FETCH_FETCH_FILE_H

#include "stage/fetch/fetch.h"

typedef struct {
    int fd;
    const char *folder;
    meter meter;
    fetched *result;
} fetch_file;

/* Starts `out` afresh, with the file's name and path. */
bool fetch_file_create(arena *a, const model *m, const source *s, instant date, fetched *out,
                       fetch_file *file, dv_error *err);
bool fetch_file_write(fetch_file *file, span bytes, dv_error *err);

/* Fills in the cost. Unless the fetch was `ok`, it removes the file and is false. */
bool fetch_file_close(fetch_file *file, bool ok, dv_error *err);

/* The error for a command or query that has been silent for its timeout. Always false. */
bool fetch_timed_out(const source *s, dv_error *err);

#endif
