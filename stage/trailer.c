#include "stage/trailer.h"

#include <ctype.h>
#include <inttypes.h>

enum { TRAILER_LIMIT = 64 << 10 };

static const char COUNT[] = "{count}";

/* The text without the separators, blanks and quotes that end it. */
static span without_end(span text, const dialect *d)
{
    for (; text.length > 0; text.length--) {
        const char c = text.data[text.length - 1];
        if (!c || !(is_blank(c) || c == d->delimiter || c == d->quote))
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

void trailer_keep_back(trailer *t, const dialect *d, chunk *c)
{
    while (c->count > 0 && blank_record(&c->records[c->count - 1], d))
        c->count--;
    if (c->count == 0)
        return;
    const record newest = c->records[--c->count];
    const buffer spare = c->first;
    c->first = t->bytes;
    t->bytes = spare;
    if (t->last.line > 0) {
        memmove(c->records + 1, c->records, c->count++ * sizeof *c->records);
        c->records[0] = t->last;
    }
    t->bytes.length = 0;
    buffer_add(&t->bytes, newest.raw.data, newest.raw.length);
    t->last = (record){{t->bytes.data, t->bytes.length}, newest.line, newest.flaw};
}

/* Quotes, padding and separators at the end say nothing, in a trailer or in its pattern. */
static const char *plain_text(arena *a, span text, const dialect *d)
{
    text = without_end(text, d);
    char *plain = arena_alloc(a, text.length + 1, 1);
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        const bool padding = text.data[i] == ' ' && length > 0 && plain[length - 1] == d->delimiter;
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

static bool matches(const char *pattern, const char *text, int64_t rows, char delimiter)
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
    return pattern[strspn(pattern, (char[]){'*', ' ', delimiter, '\0'})] == '\0';
}

bool trailer_check(const trailer *t, arena *a, const dialect *d, const char *file_name,
                   int64_t rows, dv_error *err)
{
    const char *setting = d->format->trailer;
    const char *pattern = plain_text(a, (span){setting, strlen(setting)}, d);
    const span raw = t->last.raw;
    const bool possible =
        t->last.line > 0 && raw.length <= TRAILER_LIMIT && t->last.flaw != RECORD_OPEN_QUOTE;
    const char *text = possible ? plain_text(a, raw, d) : "";
    if (possible && matches(pattern, text, rows, d->delimiter))
        return true;
    if (possible && matches(pattern, text, -1, d->delimiter))
        error_set(err, DV_BAD_INPUT,
                  "file \"%s\" has %" PRId64 " row%s, but its trailer gives another count",
                  file_name, rows, rows == 1 ? "" : "s");
    else
        error_set(err, DV_BAD_INPUT, "file \"%s\" does not end with its trailer", file_name);
    if (t->last.line > 0)
        error_detail(err, "Line %" PRId64 " is \"%.*s\", and \"trailer\" is \"%s\".", t->last.line,
                     (int)(raw.length < 200 ? raw.length : 200), raw.data, setting);
    return error_hint(
        err, "If the file is cut short, have it delivered again; otherwise correct \"trailer\".");
}
