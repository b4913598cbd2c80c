/* The sample is read as a file without a header, so that the reader passes over no line. */
#include "cli/init/format/sample_lines.h"

#include <stdlib.h>

#include "stage/csv/csv_format.h"
#include "stage/csv/splitter.h"

enum { FIRST_LINES = 300, FIRST_BYTES = 2 << 20, LAST_LINES = 60 };

/* A record that is not blank, and where it stands. */
typedef struct {
    record record;
    size_t records_above;
    size_t lines_above;
    size_t lines;
    bool after_gap;
} placed_record;

typedef struct {
    sample_reader pass;
    dialect dialect;
    field_parser *parser;
    size_t records;
    size_t lines;
    int64_t next_line;
} line_scan;

const char *sample_lines_column_names(arena *a, size_t count)
{
    names columns = {0};
    for (size_t n = 1; n <= count && n <= COLUMN_LIMIT; n++)
        names_add(a, &columns, arena_printf(a, "column_%zu", n));
    return names_join(a, columns, ", ");
}

void sample_lines_write_columns(draft_text *format, size_t count)
{
    draft_write(format, "header = no");
    draft_write(format, "columns = %s", sample_lines_column_names(format->arena, count));
}

static bool walk_open(line_scan *w, const draft_text *format, size_t widths,
                      const sample_file *sample, dv_error *err)
{
    *w = (line_scan){.next_line = 1};
    draft_text headless = {.arena = format->arena};
    draft_append(&headless, format);
    sample_lines_write_columns(&headless, widths > 0 ? widths : 1);
    const model *m = draft_format_model(&headless, err);
    if (!m)
        return false;
    if (!sample_reader_open(&w->pass, m, &(sample_file){sample->path, sample->name, {0}}, err)) {
        (void)sample_reader_close(&w->pass);
        return false;
    }
    if (contents_format(reader_contents(w->pass.reader)) != &CSV_FORMAT) {
        (void)sample_reader_close(&w->pass);
        error_set(err, DV_BAD_INPUT, "sample \"%s\" has another format than the first",
                  sample->name);
        return error_hint(err, "Name only samples of one format.");
    }
    w->dialect = *csv_format_dialect(reader_format_file(w->pass.reader));
    w->dialect.header = w->dialect.labels = (names){0};
    w->parser = field_parser_new(&w->dialect);
    return true;
}

static bool walk_close(line_scan *w)
{
    field_parser_free(w->parser);
    return sample_reader_close(&w->pass);
}

/* Only separators, blanks and quotes; or those and the dashes of a rule. */
static bool is_empty(span raw)
{
    bool dashes = false;
    for (size_t i = 0; i < raw.length; i++) {
        if (!raw.data[i] || !strchr(",;\t|~^\x01\x1f \"-+", raw.data[i]))
            return false;
        dashes |= raw.data[i] == '-' || raw.data[i] == '+';
    }
    return !dashes || memmem(raw.data, raw.length, "---", 3);
}

static size_t count_filled_lines(const dialect *d, span raw)
{
    size_t lines = 0;
    bool filled = false;
    for (const char *c = raw.data; c < raw.data + raw.length; c++) {
        if (*c == '\r' || *c == '\n')
            filled = false;
        else if (!filled && !is_blank(*c) && !is_delimiter_byte(d, *c) && *c != d->quote) {
            filled = true;
            lines++;
        }
    }
    return lines;
}

static bool walk_next(line_scan *w, placed_record *out, dv_error *err)
{
    while (sample_reader_record(&w->pass, err)) {
        const record *r = w->pass.record;
        const size_t lines = count_filled_lines(&w->dialect, r->raw);
        w->records++;
        w->lines += lines;
        if (is_empty(r->raw))
            continue;
        *out = (placed_record){*r, w->records - 1, w->lines - lines, lines, r->line > w->next_line};
        w->next_line = r->line + 1 + (w->dialect.typed ? 0 : splitter_count_lines(r->raw));
        return true;
    }
    return false;
}

static void add_line(arena *a, line_scan *w, const placed_record *r, sample_lines *out)
{
    const fields f = fields_split(w->parser, &r->record);
    sample_line line = {.raw = arena_copy_bytes(a, r->record.raw.data, r->record.raw.length),
                        .number = r->record.line,
                        .records_above = r->records_above,
                        .lines_above = r->lines_above,
                        .lines = r->lines,
                        .after_gap = r->after_gap};
    if (f.outcome == FIELDS_OK) {
        const size_t width = fields_width(w->parser);
        line.found = f.found;
        line.width = width <= COLUMN_LIMIT ? width : COLUMN_LIMIT + 1;
    }
    cell *cells = ARENA_NEW(a, cell, line.width);
    for (size_t i = 0; i < line.width; i++) {
        cells[i] = cell_read(a, f.values[i]);
        line.filled += cells[i].kind != CELL_EMPTY;
    }
    line.cells = cells;
    *ARENA_PUSH(a, out->lines, out->count) = line;
}

bool sample_lines_first(const draft_text *format, size_t widths, const sample_file *sample,
                        sample_lines *out, dv_error *err)
{
    *out = (sample_lines){0};
    line_scan w;
    if (!walk_open(&w, format, widths, sample, err))
        return false;
    size_t bytes = 0;
    for (placed_record r;
         out->count < FIRST_LINES && bytes < FIRST_BYTES && walk_next(&w, &r, err);) {
        add_line(format->arena, &w, &r, out);
        bytes += r.record.raw.length;
    }
    return walk_close(&w);
}

bool sample_lines_last(const draft_text *format, size_t widths, const sample_file *sample,
                       sample_lines *out, dv_error *err)
{
    *out = (sample_lines){0};
    line_scan w;
    if (!walk_open(&w, format, widths, sample, err))
        return false;
    placed_record ring[LAST_LINES] = {0};
    buffer bytes[LAST_LINES] = {0};
    for (placed_record r; walk_next(&w, &r, err); out->total++) {
        buffer *kept = &bytes[out->total % LAST_LINES];
        kept->length = 0;
        buffer_add(kept, r.record.raw.data, r.record.raw.length);
        r.record.raw.data = kept->data;
        ring[out->total % LAST_LINES] = r;
    }
    for (size_t i = out->total > LAST_LINES ? out->total - LAST_LINES : 0; i < out->total; i++) {
        add_line(format->arena, &w, &ring[i % LAST_LINES], out);
        buffer_free(&bytes[i % LAST_LINES]);
    }
    return walk_close(&w);
}

bool sample_lines_visit(const draft_text *format, size_t widths, const sample_file *sample,
                        char sign, sample_line_visitor *visit, void *context, dv_error *err)
{
    line_scan w;
    if (!walk_open(&w, format, widths, sample, err))
        return false;
    for (placed_record r; walk_next(&w, &r, err);) {
        if (r.record.raw.data[0] != sign)
            continue;
        arena *scratch = arena_new();
        sample_lines one = {0};
        add_line(scratch, &w, &r, &one);
        visit(context, one.lines);
        arena_free(scratch);
    }
    return walk_close(&w);
}

bool sample_line_has_number(const sample_line *line)
{
    for (size_t i = 0; i < line->width; i++)
        if (line->cells[i].kind == CELL_NUMBER)
            return true;
    return false;
}

const cell *sample_line_cell(const sample_line *line, size_t column)
{
    static const cell EMPTY = {.text = ""};
    return column < line->width ? &line->cells[column] : &EMPTY;
}

/* On a tie the later lines win, since titles come first. */
size_t sample_lines_usual_fields(const sample_lines *e, size_t *lines)
{
    size_t usual = 1;
    *lines = 0;
    for (size_t i = 0; i < e->count; i++) {
        const size_t found = e->lines[i].found;
        size_t alike = 0;
        for (size_t j = 0; found > 1 && j <= i; j++)
            alike += e->lines[j].found == found;
        if (alike > 0 && alike >= *lines) {
            usual = found;
            *lines = alike;
        }
    }
    return usual;
}
