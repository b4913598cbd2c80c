/* Which of a sample's last lines are no rows, and the keys that drop them. */
#ifndef DV_CLI_INIT_FORMAT_GUESS_FOOTER_H
#define DV_CLI_INIT_FORMAT_GUESS_FOOTER_H

#include "cli/init/format/sample_lines.h"

typedef struct {
    const sample_line *lines;
    size_t count;
    size_t rows;                /* of the sample, above the footer */
    size_t fields;              /* of a row */
    const sample_line *odd_row; /* a last line that may be a footer, but is taken for a row */
} footer_guess;

/* `above` is how many of the `first` lines are titles and header. */
footer_guess guess_footer(const sample_lines *first, size_t above, const sample_lines *last);

/* One footer for each sample of a source. */
void guess_footer_write(draft_text *format, const footer_guess *footers, size_t count);

#endif
