/* The first or last lines of a sample, split into cells before anything is known of its header. */
#ifndef DV_CLI_INIT_FORMAT_SAMPLE_LINES_H
#define DV_CLI_INIT_FORMAT_SAMPLE_LINES_H

#include "cli/init/draft_text.h"
#include "cli/init/format/cell.h"
#include "cli/init/sample_reader.h"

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
} sample_line;

/* Blank lines and rules are left out. */
typedef struct {
    sample_line *lines;
    size_t count;
    size_t total; /* of the last lines: how many the whole sample has */
} sample_lines;

/* `format` may have keys for the encoding, the delimiter and comments. `widths` is how many fixed
 * widths it gives, or 0. The result lies in its arena. */
bool sample_lines_first(const draft_text *format, size_t widths, const sample_file *sample,
                        sample_lines *out, dv_error *err);
bool sample_lines_last(const draft_text *format, size_t widths, const sample_file *sample,
                       sample_lines *out, dv_error *err);

/* Shows each line of the whole sample that starts with the sign. The line lasts for that call. */
typedef void sample_line_visitor(void *context, const sample_line *line);
bool sample_lines_visit(const draft_text *format, size_t widths, const sample_file *sample,
                        char sign, sample_line_visitor *visit, void *context, dv_error *err);

bool sample_line_has_number(const sample_line *line);

/* An empty cell beyond the line's end. */
const cell *sample_line_cell(const sample_line *line, size_t column);

/* The most common number of fields above 1, or 1; and how many lines have it. */
size_t sample_lines_usual_fields(const sample_lines *e, size_t *lines);

/* "column_1, column_2" and so on. */
const char *sample_lines_column_names(arena *a, size_t count);

/* Writes the keys of a file without a header, whose columns are named by their position. */
void sample_lines_write_columns(draft_text *format, size_t count);

#endif
