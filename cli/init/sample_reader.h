/* Reads sample files with the reader that a load uses: a record at a time, or to their ends to
 * count what a load would make of their rows. */
#ifndef DV_CLI_INIT_SAMPLE_READER_H
#define DV_CLI_INIT_SAMPLE_READER_H

#include "stage/csv/fields.h"
#include "stage/format/reader.h"

typedef struct {
    const char *path;
    const char *name; /* for messages */
    names header;     /* as init has found it; empty if the sample has none */
} sample_file;

typedef struct {
    arena *arena; /* lasts until the reader is closed */
    batch_file file;
    reader *reader;
    row_decoder decoder;
    chunk chunk;
    size_t next;
    const record *record; /* the current one */
    bool failed;
} sample_reader;

/* Reads by the model's first source, from the line that has the sample's `header`. Close the reader
 * whatever this gives. */
bool sample_reader_open(sample_reader *p, const model *m, const sample_file *sample, dv_error *err);

/* The next record, and the next that is not blank. False at the end and on failure. */
bool sample_reader_record(sample_reader *p, dv_error *err);
bool sample_reader_row(sample_reader *p, fields *row, dv_error *err);

/* False if reading has failed. */
bool sample_reader_close(sample_reader *p);

typedef struct {
    size_t rows; /* that would load */
    size_t rejects;
    const char *first_reject; /* its place and its reason */

    /* Among the rejects. */
    size_t short_rows;
    size_t long_rows;
    size_t stray_quotes; /* rows with text after a closing quote */
    size_t totals;

    size_t quoted;              /* rows that would load and have a quote */
    const sample_file *empty;   /* one without rows, which as a full extract is held */
    size_t ends_in_totals;      /* samples */
    const sample_file *misread; /* one where the reader took another line for the header */
    dv_error fault;             /* the first that would hold a whole sample */
} sample_dry_run;

/* A dry run of the samples. The reader looks for the header by the columns that the model's source
 * names. With `header_is_known`, it is told each sample's header instead. */
bool sample_reader_dry_run(arena *a, const model *m, const sample_file *samples, size_t count,
                           bool header_is_known, sample_dry_run *out, dv_error *err);

#endif
