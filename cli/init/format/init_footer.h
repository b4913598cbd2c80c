/* Which of a sample's last lines are no rows, and the keys that drop them. */
#ifndef DV_CLI_INIT_FORMAT_INIT_FOOTER_H
#define DV_CLI_INIT_FORMAT_INIT_FOOTER_H

#include "cli/init/format/init_excerpt.h"

typedef struct {
    const excerpt_line *lines;
    size_t count;
    size_t rows;                 /* of the sample, above the footer */
    size_t fields;               /* of a row */
    const excerpt_line *odd_row; /* a last line that may be a footer, but is taken for a row */
} init_footer;

/* `above` is how many of the `first` lines are titles and header. */
init_footer init_find_footer(const excerpt *first, size_t above, const excerpt *last);

/* One footer for each sample of a source. */
void init_write_footer(init_text *format, const init_footer *footers, size_t count);

#endif
