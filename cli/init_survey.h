/* What the sample files of one source show: columns, types and a key. For init.c. */
#ifndef DV_CLI_INIT_SURVEY_H
#define DV_CLI_INIT_SURVEY_H

#include "common/model.h"

enum { SURVEY_KEY_PARTS = 3 };

typedef struct {
    const char *name;
    size_t samples;     /* how many of them have it */
    bool filled;        /* some row has a value */
    bool gaps;          /* some row has none */
    unsigned ruled_out; /* a bit for each value_type that some value does not fit */
} survey_column;

typedef struct {
    const char *path;
    size_t *slots; /* for each field, its index in the survey's columns */
    size_t width;
    /* For each of the first rows: a hash of every field as a key, and then one of the whole row. */
    uint64_t *cells;
    size_t kept_rows;
    size_t rows;
} survey_sample;

typedef struct {
    source source; /* with the encoding and the columns that the samples need */
    survey_sample *samples;
    size_t sample_count;
    survey_column *columns;
    size_t column_count;
    size_t most_rejects; /* in one sample */
    const char *first_reject;
    bool cut_short; /* a sample was too large to read to its end */
} survey;

bool survey_read(arena *a, names paths, survey *out, dv_error *err);

/* TYPE_TEXT if no other fits every value. */
value_type survey_type(const survey_column *column);

/* Whether these columns tell apart the rows of every sample, or only its first rows. Rows that are
 * alike in every column count as one. */
bool survey_unique(const survey *s, const size_t *columns, size_t count, bool all_rows,
                   bool *unique, dv_error *err);

#endif
