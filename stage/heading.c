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

/* How many fields there are up to the last that is not blank. */
static size_t filled_width(const fields *f)
{
    size_t width = f->found;
    while (width > 0 && width <= COLUMN_LIMIT + 1 && fields_trim(f->values[width - 1]).length == 0)
        width--;
    /* Spreadsheets can add thousands of empty fields, of which only the first are at hand. */
    if (width > COLUMN_LIMIT + 1 && fields_trim(f->values[COLUMN_LIMIT]).length == 0)
        for (width = COLUMN_LIMIT; width > 0 && fields_trim(f->values[width - 1]).length == 0;)
            width--;
    return width;
}

/* A column's own name wins over its aliases, and an earlier alias over a later one. */
static bool apply_alias(arena *a, const column_alias *alias, names *header, bool *renamed)
{
    for (size_t i = 0; i < alias->headers.count && !names_have(*header, alias->column); i++) {
        const char *other = alias->headers.items[i];
        const char *name = naming_column(a, (span){other, strlen(other)});
        bool applied = false;
        for (size_t at = 0; at < header->count; at++)
            if (!renamed[at] && text_equal(header->items[at], name)) {
                header->items[at] = alias->column;
                applied = renamed[at] = true;
            }
        if (applied)
            return true;
    }
    return false;
}

static void apply_aliases(arena *a, const file_format *format, names *header)
{
    bool *renamed = ARENA_NEW(a, bool, header->count);
    /* One alias can free the name that another needs. */
    for (bool again = true; again;) {
        again = false;
        for (size_t i = 0; i < format->alias_count; i++)
            again |= apply_alias(a, &format->aliases[i], header, renamed);
    }
}

static void name_columns(arena *a, const fields *f, heading *h)
{
    dialect *d = &h->dialect;
    const size_t width = filled_width(f);
    h->wordy = true;
    for (size_t i = 0; i < width && i <= COLUMN_LIMIT; i++) {
        const span value = f->values[i];
        const char *label = arena_copy_bytes(a, value.data, value.length);
        const char *name = naming_column(a, value);
        if (*name && label[strspn(label, "0123456789 +-.,:/")] == '\0')
            h->wordy = false;
        names_add(a, &d->labels, label);
        names_add(a, &d->header, *name ? name : arena_printf(a, "column_%zu", i + 1));
    }
    apply_aliases(a, d->format, &d->header);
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
        name_columns(a, &f, h);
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

static void count_row(row_census *census, const fields *f, const heading *h)
{
    const size_t columns = h->dialect.header.count;
    const size_t width = filled_width(f);
    if (width == 0)
        return;
    census->rows++;
    census->fitting += f->found > 1 && width <= columns;
    census->exact += f->found == columns && width == columns;
    if (f->found > columns && width <= columns && census->spare++ == 0)
        census->spare_fields = f->found - columns;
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
            count_row(&census, &f, h);
    }
    field_parser_free(p);
    chunk_free(&c);
    return census;
}
