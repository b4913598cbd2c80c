/* Whether the lines of the samples that start with # call for the `comment` key. */
#ifndef DV_CLI_INIT_FORMAT_INIT_COMMENTS_H
#define DV_CLI_INIT_FORMAT_INIT_COMMENTS_H

#include "cli/init/format/init_split.h"

#define INIT_COMMENT_KEY "comment = \"#\""

typedef struct {
    size_t on_top;    /* comments above all other lines, which can be passed over as titles */
    bool headless;    /* rows follow them, so that they would have to be counted */
    bool need_key;    /* nothing else would pass over all the comments */
    bool forbid_key;  /* it would drop the header or a row */
    const char *note; /* on the first such row, or NULL */
} init_comments;

/* Reads the whole sample. `format` has the keys for its encoding and its delimiter. */
bool init_find_comments(const init_text *format, const init_split *split, const init_sample *sample,
                        init_comments *out, dv_error *err);

/* From what each sample of a source shows. */
bool init_wants_comment_key(const init_comments *found, size_t count);

#endif
