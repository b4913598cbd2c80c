#include "stage/csv/csv_editor.h"

#include "stage/csv/csv_format.h"

/* One field, as offsets in its record. */
typedef struct {
    size_t value; /* behind the blanks that it starts with */
    size_t end;
    bool is_quoted;
} field_place;

/* The length of the delimiter at that place, or 0. */
static size_t delimiter_at(const dialect *d, span raw, size_t at)
{
    const span mark = d->long_delimiter.length > 0 ? d->long_delimiter : (span){&d->delimiter, 1};
    const bool is_there =
        raw.length - at >= mark.length && memcmp(raw.data + at, mark.data, mark.length) == 0;
    return is_there ? mark.length : 0;
}

static field_place find_field(const dialect *d, span raw, size_t at)
{
    while (at < raw.length && is_blank(raw.data[at]) && delimiter_at(d, raw, at) == 0)
        at++;
    const bool is_quoted = d->quote && at < raw.length && raw.data[at] == d->quote;
    field_place field = {.value = at, .is_quoted = is_quoted};
    for (bool in_quotes = false; at < raw.length; at++) {
        if (d->escape && raw.data[at] == d->escape && at + 1 < raw.length)
            at++;
        else if (is_quoted && raw.data[at] == d->quote)
            in_quotes = !in_quotes;
        else if (!in_quotes && delimiter_at(d, raw, at) > 0)
            break;
    }
    field.end = at;
    return field;
}

/* The old value's line ends stay, so that no later record changes its line. */
static void add_field(const dialect *d, span old, bool was_quoted, span value, buffer *out)
{
    const bool has_lines = memchr(old.data, '\n', old.length) || memchr(old.data, '\r', old.length);
    const bool quotes = was_quoted && (value.data || has_lines);
    buffer_add(out, &d->quote, quotes);
    if (value.data)
        buffer_add(out, value.data, value.length);
    for (size_t i = 0; i < old.length; i++) {
        if (old.data[i] != '\n' && old.data[i] != '\r')
            continue;
        const bool follows_return = old.data[i] == '\n' && i > 0 && old.data[i - 1] == '\r';
        if (!follows_return)
            buffer_add(out, quotes ? " " : &d->escape, 1);
        buffer_add(out, &old.data[i], 1);
    }
    buffer_add(out, &d->quote, quotes);
}

static void edit_delimited(const dialect *d, span raw, const value_edit *edits, buffer *out)
{
    size_t copied = 0;
    for (size_t column = 0, at = 0; column < d->header.count; column++) {
        const field_place field = find_field(d, raw, at);
        if (edits[column].is_set) {
            const size_t kept = edits[column].value.data ? field.value : at;
            buffer_add(out, raw.data + copied, kept - copied);
            add_field(d, (span){raw.data + field.value, field.end - field.value}, field.is_quoted,
                      edits[column].value, out);
            copied = field.end;
        }
        if (field.end == raw.length)
            break;
        at = field.end + delimiter_at(d, raw, field.end);
    }
    buffer_add(out, raw.data + copied, raw.length - copied);
}

/* A value that is too long for its width leaves its last characters there. */
static void edit_fixed(const dialect *d, span raw, const value_edit *edits, buffer *out)
{
    size_t at = 0;
    for (size_t column = 0; column < d->header.count && column < d->format->width_count; column++) {
        const size_t start = at;
        size_t width = 0;
        for (; width < d->format->widths[column] && at < raw.length; width++)
            do
                at++;
            while (at < raw.length && (raw.data[at] & 0xc0) == 0x80);
        if (!edits[column].is_set) {
            buffer_add(out, raw.data + start, at - start);
            continue;
        }
        const span value = edits[column].value;
        const size_t shown = value.length < width ? value.length : width;
        if (shown > 0)
            buffer_add(out, value.data + value.length - shown, shown);
        buffer_printf(out, "%*s", (int)(width - shown), "");
    }
    buffer_add(out, raw.data + at, raw.length - at);
}

static void edit(const void *file, span raw, const value_edit *edits, buffer *out)
{
    const dialect *d = csv_format_dialect(file);
    const size_t before = out->length;
    if (d->format->width_count > 0 && !d->verbatim)
        edit_fixed(d, raw, edits, out);
    else
        edit_delimited(d, raw, edits, out);
    /* An empty line would be no record at all. */
    if (out->length == before)
        buffer_add_text(out, " ");
}

static bool is_in(const char *text, span line)
{
    return text && memmem(text, strlen(text), line.data, line.length);
}

static bool is_header(const void *file, span line)
{
    const dialect *d = csv_format_dialect(file);
    for (size_t i = 0; i < d->header_rows.count; i++)
        if (is_in(d->header_rows.items[i], line))
            return true;
    return is_in(d->header_line, line);
}

const record_editor CSV_EDITOR = {.edit = edit, .is_header = is_header};
