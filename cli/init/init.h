/* Drafts a config from sample files. */
#ifndef DV_CLI_INIT_INIT_H
#define DV_CLI_INIT_INIT_H

#include "common/base/text.h"

typedef struct {
    const char *name;
    const char *pattern; /* NULL if the user must choose one; the config has the choices */
    names key;           /* empty if the samples show none */
    size_t column_count;
    size_t sample_count;
    size_t rows; /* of the samples, that the draft would load */
    size_t rejects;
    bool held;        /* a sample would be; a note says why */
    bool asks_header; /* the config has "header = ?" */
    names notes;      /* sentences on what the user should check; the config has them too */
} init_source;

typedef struct {
    init_source *sources;
    size_t source_count;
} init_summary;

/* Writes a new file at `config_path`; DV_USAGE if there is one. Samples whose names differ only in
 * their date are one source, or one for each of their members or sheets. */
bool init_config(arena *a, const char *config_path, names samples, init_summary *out,
                 dv_error *err);

#endif
