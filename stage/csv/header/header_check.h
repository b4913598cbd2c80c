/* Whether the line that was taken for the header will do, and if not, what to change. */
#ifndef DV_STAGE_CSV_HEADER_HEADER_CHECK_H
#define DV_STAGE_CSV_HEADER_HEADER_CHECK_H

#include "stage/csv/header/header_line.h"

typedef struct {
    const reader_options *options;
    file_start start;
    span next_line; /* the first below the header that is neither empty nor a comment */
} header_site;

/* DV_BAD_INPUT if not. A header line on line 0 is the config's `columns`. */
bool header_check(arena *a, const header_site *site, const header_line *h, dv_error *err);

/* Whether every row needs a value in the column. */
bool header_check_is_essential(const source *s, const char *column);

#endif
