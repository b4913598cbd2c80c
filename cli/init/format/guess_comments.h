/* Whether the lines of the samples that start with # call for the `comment` key. */
#ifndef DV_CLI_INIT_FORMAT_GUESS_COMMENTS_H
#define DV_CLI_INIT_FORMAT_GUESS_COMMENTS_H

#include "cli/init/format/guess_delimiter.h"

#define COMMENT_KEY_LINE "comment = \"#\""

typedef struct {
    size_t on_top;    /* comments above all other lines, which can be passed over as titles */
    bool headless;    /* rows follow them, so that they would have to be counted */
    bool need_key;    /* nothing else would pass over all the comments */
    bool forbid_key;  /* it would drop the header or a row */
    const char *note; /* on the first such row, or NULL */
} comments_guess;

/* Reads the whole sample. `format` has the keys for its encoding and its delimiter. */
bool guess_comments(const draft_text *format, const delimiter_guess *split,
                    const sample_file *sample, comments_guess *out, dv_error *err);

/* From what each sample of a source shows. */
bool guess_comments_need_key(const comments_guess *found, size_t count);

#endif
