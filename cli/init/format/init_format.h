/* The format keys that the samples of one source need. */
#ifndef DV_CLI_INIT_FORMAT_INIT_FORMAT_H
#define DV_CLI_INIT_FORMAT_INIT_FORMAT_H

#include "cli/init/init_pass.h"
#include "cli/init/init_text.h"

typedef struct {
    init_text text;        /* for the draft */
    init_text question;    /* lines that keep the draft from running until the user has answered */
    const model *model;    /* by which the samples can be read, also if `text` lacks the encoding */
    bool readable;         /* `text` has the encoding, or needs none */
    const char *delimiter; /* the key, if it suits every sample and `text` can do without it */
} init_format;

/* Also fills in the header of each sample. */
bool init_find_format(arena *a, init_sample *samples, size_t count, init_format *out,
                      dv_error *err);

#endif
