/* One reading of one sample, by the reader that a load uses. */
#ifndef DV_CLI_INIT_INIT_PASS_H
#define DV_CLI_INIT_INIT_PASS_H

#include "stage/csv/fields.h"
#include "stage/format/reader.h"

typedef struct {
    const char *path;
    const char *name; /* for messages */
    names header;     /* as init has found it; empty if the sample has none */
} init_sample;

typedef struct {
    arena *arena; /* lasts until the pass is closed */
    batch_file file;
    reader *reader;
    field_parser *parser;
    chunk chunk;
    size_t next;
    const record *record; /* the one in hand */
    bool failed;
} init_pass;

/* Reads by the model's first source, from the line that has the sample's `header`. Close the pass
 * whatever this gives. */
bool init_pass_open(init_pass *p, const model *m, const init_sample *sample, dv_error *err);

/* The next record, and the next that is not blank. False at the end and on failure. */
bool init_pass_record(init_pass *p, dv_error *err);
bool init_pass_row(init_pass *p, fields *row, dv_error *err);

/* False if the pass has failed. */
bool init_pass_close(init_pass *p);

#endif
