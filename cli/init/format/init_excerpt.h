/* The first or last lines of a sample, split into cells before anything is known of its header. */
#ifndef DV_CLI_INIT_FORMAT_INIT_EXCERPT_H
#define DV_CLI_INIT_FORMAT_INIT_EXCERPT_H

#include "cli/init/format/init_cell.h"
#include "cli/init/init_pass.h"
#include "cli/init/init_text.h"

typedef struct {
    const char *raw;
    int64_t number;
    size_t records_above; /* also those of nothing but separators */
    size_t lines_above;   /* those of them that are not blank, as "footer_lines" counts */
    size_t lines;         /* its own, likewise */
    bool after_gap;       /* a blank line or a rule stands above it */
    size_t found;         /* its fields; 0 if its quotes or bytes are broken */
    size_t filled;        /* those that are not blank */
    const cell *cells;
    size_t width; /* the cells, up to the last that is not blank */
} excerpt_line;

/* Blank lines and rules are left out. */
typedef struct {
    excerpt_line *lines;
    size_t count;
    size_t total; /* of the last lines: how many the whole sample has */
} excerpt;

/* `format` may have keys for the encoding, the delimiter and comments. `widths` is how many fixed
 * widths it gives, or 0. The result lies in its arena. */
bool excerpt_first(const init_text *format, size_t widths, const init_sample *sample, excerpt *out,
                   dv_error *err);
bool excerpt_last(const init_text *format, size_t widths, const init_sample *sample, excerpt *out,
                  dv_error *err);

/* Shows each line of the whole sample that starts with the sign. The line lasts for that call. */
typedef void excerpt_visitor(void *context, const excerpt_line *line);
bool excerpt_visit(const init_text *format, size_t widths, const init_sample *sample, char sign,
                   excerpt_visitor *visit, void *context, dv_error *err);

bool excerpt_has_number(const excerpt_line *line);

/* An empty cell beyond the line's end. */
const cell *excerpt_cell(const excerpt_line *line, size_t column);

/* The most common number of fields above 1, or 1; and how many lines have it. */
size_t excerpt_usual_fields(const excerpt *e, size_t *lines);

/* "column_1, column_2" and so on. */
const char *excerpt_column_names(arena *a, size_t count);

/* Writes the keys of a file without a header, whose columns are named by their position. */
void excerpt_write_columns(init_text *format, size_t count);

#endif
