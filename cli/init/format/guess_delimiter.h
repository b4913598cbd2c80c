/* How the lines of a sample part into fields: by which delimiter, or at which widths. */
#ifndef DV_CLI_INIT_FORMAT_GUESS_DELIMITER_H
#define DV_CLI_INIT_FORMAT_GUESS_DELIMITER_H

#include "cli/init/format/sample_lines.h"

typedef struct {
    const char *key;    /* the config's line: "delimiter = tab" or "widths = 6, 12" */
    bool needs_key;     /* the reader would not find it by itself */
    size_t widths;      /* how many, or 0 */
    const char *advice; /* a note for the user, or NULL */
    sample_lines first; /* the first lines, split that way */
} delimiter_guess;

/* `reading` has the encoding. Fails for a sample that is not a table. */
bool guess_delimiter(const draft_text *reading, const sample_file *sample, delimiter_guess *out,
                     dv_error *err);

/* A sheet's text always has commas. */
bool guess_delimiter_of_sheet(const draft_text *reading, const sample_file *sample,
                              delimiter_guess *out, dv_error *err);

#endif
