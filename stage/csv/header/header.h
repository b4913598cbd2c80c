/* Finds a file's header, and from it and the first rows the file's dialect. */
#ifndef DV_STAGE_CSV_HEADER_HEADER_H
#define DV_STAGE_CSV_HEADER_HEADER_H

#include "stage/csv/header/header_line.h"

/* `rows_at` is the offset in the text where the rows begin, and `rows_line` the line there. */
typedef struct {
    dialect dialect;
    size_t rows_at;
    int64_t rows_line;
} file_shape;

bool header_find(arena *a, const reader_options *options, file_start start, file_shape *out,
                 dv_error *err);

#endif
