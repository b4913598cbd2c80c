/* Which of a sample's first lines are titles, which are the header, and where its rows start. */
#ifndef DV_CLI_INIT_HEADER_H
#define DV_CLI_INIT_HEADER_H

#include "cli/init_excerpt.h"

typedef struct {
    size_t titles; /* lines of the excerpt above the header, or without one above the rows */
    size_t lines;  /* of the header; 0 if there is none */
    bool doubtful; /* nothing but its place tells the header from a row */
    size_t fields; /* how many the rows have */
} init_header;

init_header init_find_header(arena *a, const excerpt *first);

#endif
