#include "stage/heading.h"

#include <stdlib.h>

#include "common/naming.h"
#include "stage/fields.h"
#include "stage/splitter.h"

enum { SCAN_STEP = 1024 };

/* Up to `most` whole records from `offset` on. */
static chunk records_from(const dialect *d, file_start start, size_t offset, size_t most)
{
    const span rest = {start.text.data + offset, start.text.length - offset};
    splitter s = splitter_start(d, 1);
    chunk c = {0};
    while (c.count < most && s.scanned < rest.length) {
        const size_t end = s.scanned + SCAN_STEP;
        splitter_scan(&s, (span){rest.data, end < rest.length ? end : rest.length}, &c);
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

static void name_columns(arena *a, const span *values, size_t width, heading *h)
{
    dialect *d = &h->dialect;
    h->wordy = true;
    for (size_t i = 0; i < width && i <= COLUMN_LIMIT; i++) {
        const span value = values[i];
        const char *label = arena_copy_bytes(a, value.data, value.length);
        const char *name = naming_column(a, value);
        if (*name && label[strspn(label, "0123456789 +-.,:/")] == '\0')
            h->wordy = false;
        names_add(a, &d->labels, label);
        names_add(a, &d->header, *name ? name : arena_printf(a, "column_%zu", i + 1));
    }
    for (size_t i = 0; i < d->format->alias_count; i++)
        apply_alias(&d->format->aliases[i], &d->header);
}

static void read_record(arena *a, const record *r, heading *h)
{
    dialect *d = &h->dialect;
    field_parser *p = field_parser_new(d);
    const fields f = fields_split(p, r);
    h->fault = f.reason;
    h->found = f.found;
    if (!h->fault) {
        d->header_line = arena_copy_bytes(a, r->raw.data, r->raw.length);
        d->space_after_delimiter = !d->verbatim && fields_padded(p);
        name_columns(a, f.values, fields_width(p), h);
    }
    field_parser_free(p);
}

heading heading_read(arena *a, const reader_options *options, const dialect *d, file_start start,
                     size_t offset, int64_t line)
{
    heading h = {.dialect = *d, .line = line, .fault = "does not end within the first MiB"};
    chunk c = records_from(d, start, offset, 1);
    if (c.count > 0) {
        const size_t end = offset + c.records[0].raw.length;
        h.end = end < start.text.length ? end + 1 : end;
        read_record(a, &c.records[0], &h);
    }
    chunk_free(&c);
    h.missing = names_without(a, options->required, h.dialect.header);
    return h;
}

static void count_row(row_census *census, size_t found, size_t width, size_t columns)
{
    if (width == 0)
        return;
    census->rows++;
    census->fitting += found > 1 && width <= columns;
    census->exact += found == columns && width == columns;
    if (found > columns && width <= columns && census->spare++ == 0)
        census->spare_fields = found - columns;
}

row_census heading_census(const heading *h, file_start start)
{
    dialect d = h->dialect;
    d.header = d.labels = (names){0};
    chunk c = records_from(&d, start, h->end, SAMPLE_ROWS);
    if (d.format->trailer && c.count > 0)
        c.count--;
    field_parser *p = field_parser_new(&d);
    row_census census = {0};
    for (size_t i = 0; i < c.count; i++) {
        const fields f = fields_split(p, &c.records[i]);
        if (f.outcome == FIELDS_OK)
            count_row(&census, f.found, fields_width(p), h->dialect.header.count);
    }
    field_parser_free(p);
    chunk_free(&c);
    return census;
}
