/* Finds a file's header, and from it and the first rows the file's dialect. */
#ifndef DV_STAGE_CSV_HEADER_H
#define DV_STAGE_CSV_HEADER_H

#include "stage/format/reader.h"

enum {
    HEADER_LINES = 50,      /* the header starts on one of so many lines that are not empty */
    HEADER_BYTES = 1 << 20, /* and ends within so many bytes */
    SAMPLE_ROWS = 100,      /* the rows after it that are looked at */
};

/* The start of a file's text. */
typedef struct {
    span text;
    bool whole; /* the file has no more */
} file_start;

/* `rows_at` is the offset in the text where the rows begin, and `rows_line` the line there. */
typedef struct {
    dialect dialect;
    size_t rows_at;
    int64_t rows_line;
} file_shape;

bool header_find(arena *a, const reader_options *options, file_start start, file_shape *out,
                 dv_error *err);

#endif
