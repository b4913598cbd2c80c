/* Which of a sample's first lines are titles, which are the header, and where its rows start. */
#ifndef DV_CLI_INIT_FORMAT_GUESS_HEADER_H
#define DV_CLI_INIT_FORMAT_GUESS_HEADER_H

#include "cli/init/format/sample_lines.h"

typedef enum {
    HEADER_PLAIN_TO_SEE,
    HEADER_BY_WORDS, /* all is text, but its words are like names of columns */
    HEADER_BY_PLACE, /* too little else tells it from a row */
} header_evidence;

typedef struct {
    size_t titles; /* lines of the sample lines above the header, or without one above the rows */
    size_t lines;  /* of the header; 0 if there is none */
    header_evidence evidence;
    size_t fields; /* how many the rows have */
} header_guess;

header_guess guess_header(arena *a, const sample_lines *first);

#endif
