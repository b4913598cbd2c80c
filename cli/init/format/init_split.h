/* How the lines of a sample part into fields: by which delimiter, or at which widths. */
#ifndef DV_CLI_INIT_FORMAT_INIT_SPLIT_H
#define DV_CLI_INIT_FORMAT_INIT_SPLIT_H

#include "cli/init/format/init_excerpt.h"

typedef struct {
    const char *key;    /* the config's line: "delimiter = tab" or "widths = 6, 12" */
    bool needs_key;     /* the reader would not find it by itself */
    size_t widths;      /* how many, or 0 */
    const char *advice; /* a note for the user, or NULL */
    excerpt first;      /* the first lines, split that way */
} init_split;

/* `reading` has the encoding. Fails for a sample that is not a table. */
bool init_find_split(const init_text *reading, const init_sample *sample, init_split *out,
                     dv_error *err);

#endif
