/* What the sample files of one source show: columns, types and a key. For init.c. */
#ifndef DV_CLI_INIT_INIT_SURVEY_H
#define DV_CLI_INIT_INIT_SURVEY_H

#include "cli/init/init_pass.h"
#include "cli/init/init_type.h"

enum { SURVEY_KEY_PARTS = 3 };

typedef struct {
    const char *name;
    size_t samples; /* how many of them have it */
    bool gaps;      /* some row has no value */
    type_evidence type;
} survey_column;

typedef struct {
    const init_sample *file;
    size_t *slots; /* for each field, its index in the survey's columns */
    size_t width;
    /* For each of the first rows: a hash of every field as a key, and then one of the whole row. */
    uint64_t *cells;
    size_t kept_rows;
    size_t rows;
} survey_sample;

typedef struct {
    const model *model;
    survey_sample *samples;
    size_t sample_count;
    survey_column *columns;
    size_t column_count;
    bool cut_short; /* a sample was too large to read to its end */
} survey;

/* Reads by the model's first source. Refused rows do not count. */
bool survey_read(arena *a, const model *m, const init_sample *samples, size_t count, survey *out,
                 dv_error *err);

/* Whether two of the first rows of a sample are alike in every column. */
bool survey_repeats_rows(const survey *s);

/* Whether these columns tell apart the rows of every sample, or only its first rows. Rows that are
 * alike in every column count as one. */
bool survey_unique(const survey *s, const size_t *columns, size_t count, bool all_rows,
                   bool *unique, dv_error *err);

#endif
