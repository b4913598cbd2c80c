/* The format keys that the samples of one source need. */
#ifndef DV_CLI_INIT_FORMAT_GUESS_FORMAT_H
#define DV_CLI_INIT_FORMAT_GUESS_FORMAT_H

#include "cli/init/format/guess_tables.h"

typedef struct {
    draft_text text;       /* for the draft */
    draft_text question;   /* lines that keep the draft from running until the user has answered */
    const model *model;    /* by which the samples can be read, also if `text` lacks the encoding */
    bool readable;         /* `text` has the encoding, or needs none */
    const char *delimiter; /* the key, if it suits every sample and `text` can do without it */
} format_guess;

/* Also fills in the header of each sample. */
bool guess_format(arena *a, const table_guess *table, sample_file *samples, size_t count,
                  format_guess *out, dv_error *err);

#endif
