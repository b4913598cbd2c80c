/* Statistics on the columns of one source's samples, and the key that they suggest. */
#ifndef DV_CLI_INIT_COLUMN_STATS_H
#define DV_CLI_INIT_COLUMN_STATS_H

#include "cli/init/guess_type.h"
#include "cli/init/sample_reader.h"

enum { MOST_KEY_COLUMNS = 3 };

typedef struct {
    const char *name;
    size_t samples; /* how many of them have it */
    bool gaps;      /* some row has no value */
    type_evidence type;
} column_stats;

typedef struct {
    const sample_file *file;
    size_t *slots; /* for each field, its index in the source's columns */
    size_t width;
    /* For each of the first rows: a hash of every field as a key, and then one of the whole row. */
    uint64_t *cells;
    size_t kept_rows;
    size_t rows;
} sample_stats;

typedef struct {
    const model *model;
    sample_stats *samples;
    size_t sample_count;
    column_stats *columns;
    size_t column_count;
    bool truncated; /* a sample was too large to read to its end */
} source_stats;

/* Reads by the model's first source. Rejected rows do not count. */
bool column_stats_read(arena *a, const model *m, const sample_file *samples, size_t count,
                       source_stats *out, dv_error *err);

/* Whether two of the first rows of a sample are alike in every column. */
bool column_stats_repeat_rows(const source_stats *s);

typedef struct {
    names columns;   /* empty if every column has gaps */
    bool unique;     /* if not, `columns` is only the likeliest one without gaps */
    bool case_twins; /* that column has values which differ only in case */
} key_choice;

bool column_stats_choose_key(arena *a, const source_stats *s, const char *source_name,
                             key_choice *out, dv_error *err);

#endif
