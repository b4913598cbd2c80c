#include "stage/csv/header/header_line.h"

#include <stdlib.h>
#include <sys/param.h>

#include "stage/csv/fields.h"
#include "stage/csv/header/header_collisions.h"
#include "stage/csv/splitter.h"

enum { SCAN_STEP = 1024 };

/* Up to `most` whole records from `offset` on. */
static chunk records_from(const dialect *d, file_start start, size_t offset, size_t most)
{
    const span rest = {start.text.data + offset, start.text.length - offset};
    splitter s = splitter_start(d, 1);
    chunk c = {0};
    for (size_t end = 0; c.count < most && end < rest.length;) {
        end = MIN(end + SCAN_STEP, rest.length);
        splitter_scan(&s, (span){rest.data, end}, &c);
    }
    if (c.count < most && start.whole)
        splitter_finish(&s, rest, &c);
    c.count = c.count < most ? c.count : most;
    return c;
}

/* A column's own name wins over its aliases, and an earlier alias over a later one. */
static void apply_alias(const column_alias *alias, names *header)
{
    for (size_t i = 0; i < alias->headers.count && !names_have(*header, alias->column); i++)
        for (size_t at = 0; at < header->count; at++)
            if (text_equal(header->items[at], alias->headers.items[i]))
                header->items[at] = alias->column;
}

names header_line_names(arena *a, const file_format *format, names labels)
{
    names header = header_collisions_name(a, format, labels);
    for (size_t i = 0; i < format->alias_count; i++)
        apply_alias(&format->aliases[i], &header);
    return header;
}

static void name_columns(arena *a, header_line *h)
{
    dialect *d = &h->dialect;
    h->wordy = true;
    for (size_t i = 0; i < d->labels.count; i++) {
        const char *label = d->labels.items[i];
        if (strpbrk(label, "0123456789") && label[strspn(label, "0123456789 +-.,:/_")] == '\0')
            h->wordy = false;
    }
    d->header = header_line_names(a, d->format, d->labels);
}

/* Joins a row of the header to the labels that the rows above it have given. */
static void add_labels(arena *a, const span *values, size_t width, names *labels)
{
    for (size_t i = 0; i < width && i <= COLUMN_LIMIT; i++) {
        const char *own = arena_copy_bytes(a, values[i].data, values[i].length);
        if (i == labels->count)
            names_add(a, labels, own);
        else if (trim_spaces(values[i]).length > 0)
            labels->items[i] =
                arena_printf(a, "%s%s%s", labels->items[i], *labels->items[i] ? "_" : "", own);
    }
}

static void read_rows(arena *a, const chunk *rows, header_line *h)
{
    dialect *d = &h->dialect;
    const dialect bare = *d;
    field_parser *p = field_parser_new(&bare);
    for (size_t i = 0; i < rows->count; i++) {
        const record *r = &rows->records[i];
        const fields f = fields_split(p, r);
        h->fault = arena_copy(a, f.reason);
        if (h->fault)
            break;
        const char *text = arena_copy_bytes(a, r->raw.data, r->raw.length);
        if (i == 0) {
            d->header_line = text;
            d->space_after_delimiter = !d->verbatim && fields_padded(p);
            h->starts_alone = f.found == 1;
        }
        if (rows->count > 1)
            names_add(a, &d->header_rows, text);
        h->found = MAX(h->found, f.found);
        add_labels(a, f.values, fields_width(p), &d->labels);
        /* A row of nothing but separators starts no header. */
        if (d->labels.count == 0)
            break;
    }
    field_parser_free(p);
    if (!h->fault)
        name_columns(a, h);
}

header_line header_line_read(arena *a, const reader_options *options, const dialect *d,
                             file_start start, size_t offset, int64_t line)
{
    const size_t rows = d->verbatim ? 1 : 1 + d->format->extra_header_lines;
    header_line h = {.dialect = *d,
                     .line = line,
                     .fault = start.whole ? "has fewer rows than \"header_lines\""
                                          : "does not end within the first MiB"};
    chunk c = records_from(d, start, offset, rows);
    if (c.count == rows) {
        const span last = c.records[rows - 1].raw;
        const size_t end = (size_t)(last.data - start.text.data) + last.length;
        h.end = end < start.text.length ? end + 1 : end;
        read_rows(a, &c, &h);
    }
    chunk_free(&c);
    h.missing = names_without(a, options->required, h.dialect.header);
    return h;
}

static void count_row(row_widths *widths, size_t found, size_t width, const header_line *h)
{
    const size_t columns = h->dialect.header.count;
    if (width == 0)
        return;
    widths->rows++;
    widths->fitting += found > 1 && width <= columns;
    widths->exact += found == columns && width == columns;
    if (found > columns && width <= columns && widths->spare++ == 0)
        widths->spare_fields = found - columns;
    if (found == h->found && width > columns) {
        widths->unnamed++;
        widths->widest = MAX(widths->widest, width);
    }
}

row_widths header_line_row_widths(const header_line *h, file_start start)
{
    dialect d = h->dialect;
    d.header = d.labels = (names){0};
    chunk c = records_from(&d, start, h->end, SAMPLE_ROWS);
    c.count -= MIN(c.count, d.format->footer_lines + (d.format->trailer != NULL));
    field_parser *p = field_parser_new(&d);
    row_widths widths = {0};
    for (size_t i = 0; i < c.count; i++) {
        const fields f = fields_split(p, &c.records[i]);
        if (f.outcome == FIELDS_OK)
            count_row(&widths, f.found, fields_width(p), h);
    }
    field_parser_free(p);
    chunk_free(&c);
    return widths;
}

void header_line_add_unnamed(arena *a, const reader_options *options, header_line *h,
                             file_start start)
{
    dialect *d = &h->dialect;
    if (h->fault || d->verbatim || h->found <= d->header.count)
        return;
    const row_widths widths = header_line_row_widths(h, start);
    if (2 * widths.unnamed <= widths.rows || 2 * d->header.count <= widths.widest)
        return;
    while (d->labels.count < widths.widest && d->labels.count <= COLUMN_LIMIT)
        names_add(a, &d->labels, "");
    d->header = (names){0};
    name_columns(a, h);
    h->missing = names_without(a, options->required, d->header);
}
