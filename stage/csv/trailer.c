#include "stage/csv/trailer.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "stage/csv/fields.h"
#include "stage/csv/splitter.h"

enum { TRAILER_LIMIT = 64 << 10 };

static const char COUNT[] = "{count}";
static const char NEXT_LINE[] = "\\n";

/* The text without the separators, blanks and quotes that end it. */
static span without_end(span text, const dialect *d)
{
    for (; text.length > 0; text.length--) {
        const char c = text.data[text.length - 1];
        if (!c || !(is_blank(c) || is_delimiter_byte(d, c) || c == d->quote))
            break;
    }
    return text;
}

static bool blank_record(const record *r, const dialect *d)
{
    /* Three quotes in a row hold one that is data. */
    const char quotes[] = {d->quote, d->quote, d->quote};
    return r->flaw == RECORD_SOUND && without_end(r->raw, d).length == 0 &&
           !memmem(r->raw.data, r->raw.length, quotes, sizeof quotes);
}

bool trailer_expected(const dialect *d)
{
    return d->format->trailer || d->format->footer_lines > 0;
}

static size_t count_trailer_lines(const dialect *d)
{
    if (!d->format->trailer)
        return 0;
    size_t count = 1;
    for (const char *at = d->format->trailer; (at = strstr(at, NEXT_LINE)); at++)
        count++;
    return count;
}

/* A footer is measured in lines, or a stray quote could make all the rows below it a part of it. */
static size_t lines_of(record r, const dialect *d)
{
    size_t count = 0;
    for (record line; count <= d->format->footer_lines && splitter_take_line(&r, &line);)
        count += without_end(line.raw, d).length > 0;
    return count > 0 ? count : 1;
}

/* The chunk takes over the kept records and their bytes. */
static void give_back(trailer *t, chunk *c)
{
    const buffer spare = c->earlier;
    c->earlier = t->bytes;
    t->bytes = spare;
    t->bytes.length = 0;
    if (t->count == 0)
        return;
    if (c->capacity < c->count + t->count) {
        c->capacity = c->count + t->count;
        c->records = memory_resize(c->records, c->capacity, sizeof *c->records);
    }
    memmove(c->records + t->count, c->records, c->count * sizeof *c->records);
    memcpy(c->records, t->records, t->count * sizeof *c->records);
    c->count += t->count;
}

/* Where the footer and trailer would start if the file ended with this chunk. */
static size_t find_start(trailer *t, const dialect *d, const chunk *c)
{
    size_t sought = count_trailer_lines(d);
    size_t start = c->count;
    for (t->footer_lines = 0; start > 0; start--) {
        const record *r = &c->records[start - 1];
        if (blank_record(r, d))
            continue;
        const size_t lines = sought > 0 ? 0 : lines_of(*r, d);
        if (t->footer_lines + lines > d->format->footer_lines)
            break;
        t->footer_lines += lines;
        sought -= sought > 0;
    }
    return start;
}

void trailer_keep_back(trailer *t, const dialect *d, chunk *c)
{
    if (!t->records)
        t->records =
            memory_new(d->format->footer_lines + count_trailer_lines(d), sizeof *t->records);
    give_back(t, c);
    const size_t start = find_start(t, d, c);
    t->count = 0;
    for (size_t i = start; i < c->count; i++) {
        if (blank_record(&c->records[i], d))
            continue;
        t->records[t->count++] = c->records[i];
        buffer_add(&t->bytes, c->records[i].raw.data, c->records[i].raw.length);
    }
    c->count = start;
    for (size_t i = 0, at = 0; i < t->count; at += t->records[i++].raw.length)
        t->records[i].raw.data = t->bytes.data + at;
}

void trailer_free(trailer *t)
{
    buffer_free(&t->bytes);
    free(t->records);
}

/* Quotes, padding and separators at the end say nothing, in a trailer or in its pattern. */
static const char *plain_text(arena *a, span text, const dialect *d)
{
    text = without_end(text, d);
    char *plain = arena_alloc(a, text.length + 1, 1);
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        const bool padding =
            text.data[i] == ' ' && length > 0 && is_delimiter_byte(d, plain[length - 1]);
        if (text.data[i] != d->quote && !padding)
            plain[length++] = text.data[i];
    }
    return plain;
}

/* Gives the end of the number at `at`, or NULL if it is not `rows`; any will do if that is -1. */
static const char *match_count(const char *at, int64_t rows, bool fixed_start)
{
    if (!fixed_start && isdigit((unsigned char)at[-1]))
        return NULL;
    at += strspn(at, " ");
    const char *first = at;
    int64_t number = 0;
    for (; isdigit((unsigned char)*at) && number < INT64_MAX / 10 - 1; at++)
        number = number * 10 + (*at - '0');
    return at > first && !isdigit((unsigned char)*at) && (rows < 0 || number == rows) ? at : NULL;
}

static bool matches(const char *pattern, const char *text, int64_t rows, const dialect *d)
{
    const char *after_star = NULL;
    const char *star_end = NULL;
    for (const char *at = text; *at;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = at;
            continue;
        }
        const bool count = strncmp(pattern, COUNT, sizeof COUNT - 1) == 0;
        const char *next = *pattern == *at ? at + 1 : NULL;
        if (count)
            next = match_count(at, rows, pattern != after_star || at == text);
        if (next) {
            pattern += count ? sizeof COUNT - 1 : 1;
            at = next;
        } else if (after_star) {
            pattern = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    while (*pattern == '*' || *pattern == ' ' || is_delimiter_byte(d, *pattern))
        pattern++;
    return *pattern == '\0';
}

static int shown_length(span raw)
{
    return (int)text_valid_length(raw.data, raw.length < 200 ? raw.length : 200);
}

/* One line of the trailer against its part of the setting. The record is {0} if there is none. */
static bool check_line(arena *a, const dialect *d, span part, record last, const char *file_name,
                       int64_t rows, dv_error *err)
{
    const char *pattern = plain_text(a, part, d);
    const span raw = last.raw;
    const bool possible =
        last.line > 0 && raw.length <= TRAILER_LIMIT && last.flaw != RECORD_OPEN_QUOTE;
    const char *text = possible ? plain_text(a, raw, d) : "";
    if (possible && matches(pattern, text, rows, d))
        return true;
    if (possible && matches(pattern, text, -1, d))
        error_set(err, DV_BAD_INPUT,
                  "file \"%s\" has %" PRId64 " row%s, but its trailer gives another count",
                  file_name, rows, rows == 1 ? "" : "s");
    else
        error_set(err, DV_BAD_INPUT, "file \"%s\" does not end with its trailer", file_name);
    if (last.line > 0)
        error_detail(err, "Line %" PRId64 " is \"%.*s\", and \"trailer\" is \"%s\".", last.line,
                     shown_length(raw), raw.data, d->format->trailer);
    return error_hint(
        err, "If the file is cut short, have it delivered again; otherwise correct \"trailer\".");
}

static bool check_trailer(const trailer *t, arena *a, const dialect *d, const char *file_name,
                          int64_t rows, dv_error *err)
{
    const char *part = d->format->trailer;
    for (size_t left = count_trailer_lines(d); left > 0; left--) {
        const char *end = left > 1 ? strstr(part, NEXT_LINE) : part + strlen(part);
        const record r = left <= t->count ? t->records[t->count - left] : (record){0};
        if (!check_line(a, d, (span){part, (size_t)(end - part)}, r, file_name, rows, err))
            return false;
        if (left > 1)
            part = end + strlen(NEXT_LINE);
    }
    return true;
}

/* A note that is padded with separators is sound too, but has one value, of words. */
static bool reads_as_row(field_parser *parser, const dialect *d, const record *r)
{
    const fields row = fields_parse(parser, r);
    if (row.outcome != FIELDS_OK)
        return false;
    size_t filled = 0;
    span value = {0};
    for (size_t i = 0; i < d->header.count; i++) {
        if (trim_spaces(row.values[i]).length == 0)
            continue;
        filled++;
        value = trim_spaces(row.values[i]);
    }
    if (filled != 1 || d->header.count == 1)
        return true;
    return row.found == d->header.count && !memchr(value.data, ' ', value.length) &&
           value.data[value.length - 1] != ':';
}

static bool check_no_row_dropped(const trailer *t, const dialect *d, const char *file_name,
                                 dv_error *err)
{
    const size_t count = t->count - count_trailer_lines(d);
    if (count == 0)
        return true;
    field_parser *parser = field_parser_new(d);
    size_t n = 0;
    while (n < count && !reads_as_row(parser, d, &t->records[n]))
        n++;
    field_parser_free(parser);
    if (n == count)
        return true;
    const record *r = &t->records[n];
    error_set(err, DV_BAD_INPUT, "file \"%s\" has a row where its footer should be", file_name);
    error_detail(err, "\"footer_lines\" would drop line %" PRId64 ", which is \"%.*s\".", r->line,
                 shown_length(r->raw), r->raw.data);
    return error_hint(
        err,
        "If the footer is missing, have the file delivered again. If this is the footer, spell it in \"trailer\" instead of \"footer_lines\", with * for what varies and \\n between its lines.");
}

bool trailer_check(const trailer *t, arena *a, const dialect *d, const char *file_name,
                   int64_t rows, dv_error *err)
{
    if (!check_trailer(t, a, d, file_name, rows, err))
        return false;
    if (t->footer_lines == d->format->footer_lines)
        return check_no_row_dropped(t, d, file_name, err);
    error_set(err, DV_BAD_INPUT, "file \"%s\" does not end with a footer of %zu line%s", file_name,
              d->format->footer_lines, d->format->footer_lines == 1 ? "" : "s");
    error_detail(err, "It has too few lines, or a quote joins a row to the footer.");
    return error_hint(err, "Have it delivered again, or correct \"footer_lines\".");
}
