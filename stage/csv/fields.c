/* record -> checks -> libcsv or widths -> trim, null words -> the count against the header
 *
 * libcsv runs with its own idea of blanks, the only one that costs it no call for each byte. It
 * strips them from unquoted fields, so each field that it reports is located in the record again.
 * That brings the blanks back, and lets the value point into the record instead of being copied. */
#include "stage/csv/fields.h"

#include <csv.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/blank.h"
#include "stage/csv/format_hints.h"
#include "stage/csv/non_data_rows.h"
#include "stage/csv/typed_csv.h"
#include "stage/io/decoder.h"

/* No valid UTF-8 has these bytes. While libcsv runs, they stand in for escaped characters, and
 * for the first byte of a long delimiter. */
enum { FIRST_STAND_IN = 0xf8, LONG_DELIMITER = 0xfe, NO_QUOTE = 0xff };
enum { KEPT_BYTES = 1 << 20, CSV_BLOCK_BYTES = 64 << 10 };

typedef enum { FIELD_PLAIN, FIELD_QUOTED } field_kind;

/* One word of null.<column>, for a column that the file has. */
typedef struct {
    size_t column;
    span word;
    bool typed;
} column_word;

struct field_parser {
    const dialect *dialect;
    struct csv_parser csv;
    char delimiter; /* as libcsv sees it */
    size_t delimiter_bytes;
    char specials[5];
    span *null_words;
    column_word *column_words;
    size_t column_word_count;
    span *labels;
    size_t total_width;

    /* The record that is being parsed. */
    const char *at;
    const char *end;
    span *values;
    field_kind *kinds;
    bool *native;
    size_t room;
    size_t found;
    size_t padded;
    bool overflow_filled; /* some field past `room` is not blank */
    buffer masked;
    buffer unquoted;
    char reason[256];
};

static span *spans_of(names list)
{
    span *spans = memory_new(list.count, sizeof *spans);
    for (size_t i = 0; i < list.count; i++)
        spans[i] = (span){list.items[i], strlen(list.items[i])};
    return spans;
}

static void start_csv(field_parser *p)
{
    (void)csv_init(&p->csv, 0);
    csv_set_blk_size(&p->csv, CSV_BLOCK_BYTES);
    csv_set_delim(&p->csv, (unsigned char)p->delimiter);
    csv_set_quote(&p->csv, p->dialect->quote ? (unsigned char)p->dialect->quote : NO_QUOTE);
}

static void list_column_words(field_parser *p)
{
    const file_format *format = p->dialect->format;
    for (size_t i = 0; i < format->column_null_count; i++) {
        const column_null *nulls = &format->column_nulls[i];
        const size_t column = names_find(p->dialect->header, nulls->column);
        if (column == NOT_FOUND)
            continue;
        p->column_words = memory_resize(p->column_words, p->column_word_count + nulls->words.count,
                                        sizeof *p->column_words);
        for (size_t j = 0; j < nulls->words.count; j++) {
            const span word = {nulls->words.items[j], strlen(nulls->words.items[j])};
            p->column_words[p->column_word_count++] =
                (column_word){column, nulls->typed ? blank_trim(word) : word, nulls->typed};
        }
    }
}

field_parser *field_parser_new(const dialect *d)
{
    field_parser *p = memory_new(1, sizeof *p);
    p->dialect = d;
    p->delimiter = d->delimiter;
    p->delimiter_bytes = 1;
    if (d->long_delimiter.length > 0) {
        p->delimiter = (char)LONG_DELIMITER;
        p->delimiter_bytes = d->long_delimiter.length;
    }
    list_column_words(p);
    start_csv(p);
    memcpy(p->specials, (char[]){d->escape, d->delimiter, d->quote, '\r', '\n'},
           sizeof p->specials);
    p->null_words = spans_of(d->format->null_words);
    p->labels = spans_of(d->labels);
    for (size_t i = 0; i < d->format->width_count; i++)
        p->total_width += d->format->widths[i];
    p->room = (d->header.count > 0 ? d->header.count : COLUMN_LIMIT) + 1;
    p->values = memory_new(p->room, sizeof *p->values);
    p->kinds = memory_new(p->room, sizeof *p->kinds);
    p->native = memory_new(p->room, sizeof *p->native);
    return p;
}

static void release_buffers(field_parser *p)
{
    csv_free(&p->csv);
    buffer_free(&p->masked);
    buffer_free(&p->unquoted);
}

void field_parser_free(field_parser *p)
{
    if (!p)
        return;
    release_buffers(p);
    free(p->null_words);
    free(p->column_words);
    free(p->labels);
    free(p->values);
    free(p->kinds);
    free(p->native);
    free(p);
}

static inline void add_value(field_parser *p, span value, field_kind kind)
{
    if (p->found < p->room) {
        p->values[p->found] = value;
        p->kinds[p->found] = kind;
    } else if (trim_spaces(value).length > 0) {
        p->overflow_filled = true;
    }
    p->found++;
}

static inline const char *skip_blanks(const field_parser *p, const char *at)
{
    while (at < p->end && is_blank(*at) && *at != p->delimiter)
        at++;
    return at;
}

/* `parsed` is libcsv's copy of the quoted field that opens at `at`. Gives the field's end. */
static const char *add_quoted(field_parser *p, const char *at, span parsed)
{
    const char quote = p->dialect->quote;
    span value = {at + 1, parsed.length};
    size_t doubled = 0;
    if (memchr(value.data, quote, value.length)) {
        for (size_t i = 0; i < parsed.length; i++)
            doubled += parsed.data[i] == quote;
        /* Room for the rest of the record too, so that earlier values never move. */
        value.data = buffer_reserve(&p->unquoted, (size_t)(p->end - at));
        buffer_add(&p->unquoted, parsed.data, parsed.length);
    }
    add_value(p, value, FIELD_QUOTED);
    return at + parsed.length + doubled + 2;
}

static void on_field(void *parsed, size_t length, void *context)
{
    field_parser *p = context;
    const char *start = p->at;
    const char *at = skip_blanks(p, start);
    if (at > start && *start == ' ' && p->found > 0) {
        p->padded++;
        start += p->dialect->space_after_delimiter;
    }
    if (at < p->end && *at == p->dialect->quote) {
        at = skip_blanks(p, add_quoted(p, at, (span){parsed, length}));
    } else {
        at = skip_blanks(p, at + length);
        add_value(p, (span){start, (size_t)(at - start)}, FIELD_PLAIN);
    }
    p->at = at < p->end ? at + p->delimiter_bytes : at;
}

/* libcsv knows no escapes. Before any other character than a special one, an escape is data. */
static span mask_escapes(field_parser *p, span raw)
{
    char *out = buffer_reserve(&p->masked, raw.length);
    bool escaped_return = false;
    for (size_t i = 0; i < raw.length; i++) {
        const char *special = NULL;
        if (escaped_return && raw.data[i] == '\n')
            special = memchr(p->specials, '\n', sizeof p->specials);
        else if (raw.data[i] == p->dialect->escape && i + 1 < raw.length &&
                 (special = memchr(p->specials, raw.data[i + 1], sizeof p->specials)))
            i++;
        escaped_return = special && *special == '\r';
        out[p->masked.length++] =
            (char)(special ? FIRST_STAND_IN + (special - p->specials) : raw.data[i]);
    }
    return (span){out, p->masked.length};
}

/* libcsv knows delimiters of one byte. The others become spaces, which it passes over. */
static span mask_delimiters(field_parser *p, span raw)
{
    const span delimiter = p->dialect->long_delimiter;
    if (p->masked.length == 0)
        buffer_add(&p->masked, raw.data, raw.length);
    char *at = p->masked.data;
    const char *end = at + p->masked.length;
    while ((at = memmem(at, (size_t)(end - at), delimiter.data, delimiter.length))) {
        memset(at, ' ', delimiter.length);
        *at = p->delimiter;
        at += delimiter.length;
    }
    return (span){p->masked.data, p->masked.length};
}

static void unmask(const field_parser *p, buffer *text)
{
    for (size_t i = 0; i < text->length; i++) {
        const unsigned char byte = (unsigned char)text->data[i];
        if (byte == LONG_DELIMITER)
            memcpy(text->data + i, p->dialect->long_delimiter.data, p->delimiter_bytes);
        else if (byte >= FIRST_STAND_IN)
            text->data[i] = p->specials[byte - FIRST_STAND_IN];
    }
}

static bool split_delimited(field_parser *p, span raw)
{
    const bool escapes = p->dialect->escape && memchr(raw.data, p->dialect->escape, raw.length);
    if (escapes)
        raw = mask_escapes(p, raw);
    if (p->delimiter_bytes > 1)
        raw = mask_delimiters(p, raw);
    p->at = raw.data;
    p->end = raw.data + raw.length;
    const bool whole = csv_parse(&p->csv, raw.data, raw.length, on_field, NULL, p) == raw.length;
    (void)csv_fini(&p->csv, whole ? on_field : NULL, NULL, p);
    if (p->found == 0)
        add_value(p, raw, FIELD_PLAIN);
    if (p->masked.length > 0) {
        unmask(p, &p->masked);
        unmask(p, &p->unquoted);
    }
    return whole;
}

static const char *skip_letters(const char *at, const char *end, size_t count)
{
    for (uint64_t word = 0; count > 0 && end - at >= (ptrdiff_t)sizeof word;) {
        memcpy(&word, at, sizeof word);
        if (word & 0x8080808080808080)
            break;
        if (count <= sizeof word)
            return at + count;
        at += sizeof word;
        count -= sizeof word;
    }
    for (; count > 0 && at < end; count--)
        do
            at++;
        while (at < end && (*at & 0xc0) == 0x80);
    return at;
}

/* Anything but blanks after the last width is one more field. */
static void split_fixed(field_parser *p, span raw)
{
    const file_format *format = p->dialect->format;
    const char *at = raw.data;
    const char *end = raw.data + raw.length;
    for (size_t i = 0; i < format->width_count && at < end; i++) {
        const char *next = skip_letters(at, end, format->widths[i]);
        add_value(p, (span){at, (size_t)(next - at)}, FIELD_PLAIN);
        at = next;
    }
    const span rest = trim_spaces((span){at, (size_t)(end - at)});
    if (rest.length > 0)
        add_value(p, rest, FIELD_PLAIN);
}

static fields broken(const char *reason)
{
    return (fields){.outcome = FIELDS_BROKEN, .reason = reason};
}

fields fields_split(field_parser *p, const record *r)
{
    if (csv_get_buffer_size(&p->csv) + p->masked.capacity + p->unquoted.capacity > KEPT_BYTES &&
        r->raw.length < KEPT_BYTES / 4) {
        release_buffers(p);
        start_csv(p);
    }
    p->found = p->padded = p->masked.length = p->unquoted.length = 0;
    p->overflow_filled = false;

    const size_t valid = text_valid_length(r->raw.data, r->raw.length);
    if (valid < r->raw.length)
        return broken(
            r->raw.data[valid]
                ? "is not valid UTF-8; set \"encoding\" to the file's, such as windows-1252"
                : "has a NUL byte, which PostgreSQL cannot store");
    if (r->flaw != RECORD_SOUND) {
        (void)snprintf(p->reason, sizeof p->reason, "%s%s",
                       r->flaw == RECORD_OPEN_QUOTE ? "opens a quote that is never closed"
                                                    : "has text after a closing quote",
                       format_hint_for_quotes(p->dialect, r));
        return broken(p->reason);
    }
    if (p->total_width > 0)
        split_fixed(p, r->raw);
    else if (!split_delimited(p, r->raw))
        return broken("is too large for the memory that is left");
    return (fields){.outcome = FIELDS_OK, .values = p->values, .found = p->found};
}

bool fields_padded(const field_parser *p)
{
    /* A separator that ends the line need not have a space behind it. */
    const bool bare_end = p->found > 0 && p->found <= p->room && !p->values[p->found - 1].length;
    return p->padded > 0 && p->padded + bare_end + 1 >= p->found;
}

static size_t kept(const field_parser *p)
{
    return p->found < p->room ? p->found : p->room;
}

static bool blank_from(const field_parser *p, size_t first)
{
    for (size_t i = first; i < kept(p); i++)
        if (trim_spaces(p->values[i]).length > 0)
            return false;
    return !p->overflow_filled;
}

size_t fields_width(const field_parser *p)
{
    size_t width = p->overflow_filled ? p->found : kept(p);
    while (!p->overflow_filled && width > 0 && trim_spaces(p->values[width - 1]).length == 0)
        width--;
    return width;
}

static bool has_label(const field_parser *p, span label)
{
    for (size_t i = 0; i < kept(p); i++) {
        const span value = p->values[i];
        if (value.length == label.length &&
            (label.length == 0 || ((value.data[0] | ' ') == (label.data[0] | ' ') &&
                                   strncasecmp(value.data, label.data, label.length) == 0)))
            return true;
    }
    return false;
}

static bool is_line(span raw, const char *line)
{
    return line && raw.length == strlen(line) && memcmp(raw.data, line, raw.length) == 0;
}

/* Exports that were joined end to end: each brings its header, perhaps behind a byte order mark
 * or with its columns in another order. */
static bool repeats_header(const field_parser *p, span raw)
{
    const dialect *d = p->dialect;
    const size_t mark = sizeof UTF8_BOM - 1;
    if (raw.length > mark && memcmp(raw.data, UTF8_BOM, mark) == 0 &&
        is_line((span){raw.data + mark, raw.length - mark}, d->header_line))
        return true;
    for (size_t i = 0; i < d->header_rows.count; i++)
        if (is_line(raw, d->header_rows.items[i]))
            return true;
    for (size_t i = 0; i < d->labels.count; i++)
        if (!has_label(p, p->labels[i]))
            return false;
    return d->labels.count > 0;
}

static bool same_text(span x, span y)
{
    return x.length == y.length && (x.length == 0 || memcmp(x.data, y.data, x.length) == 0);
}

static bool is_null_word(const field_parser *p, span value)
{
    for (size_t i = 0; i < p->dialect->format->null_words.count; i++)
        if (same_text(p->null_words[i], value))
            return true;
    return false;
}

static bool all_quoted(const field_parser *p)
{
    for (size_t i = 0; i < kept(p); i++)
        if (p->kinds[i] == FIELD_PLAIN && p->values[i].length > 0)
            return false;
    return true;
}

/* A null word in quotes is ordinary text, unless the row has quotes around every value, or the
 * quotes are our own. */
static void find_null_words(field_parser *p)
{
    const bool quotes_protect = !p->dialect->typed && !all_quoted(p);
    for (size_t i = 0; i < kept(p); i++)
        if (!(quotes_protect && p->kinds[i] == FIELD_QUOTED) && is_null_word(p, p->values[i]))
            p->values[i] = (span){0};
    for (size_t i = 0; i < p->column_word_count; i++) {
        const column_word *w = &p->column_words[i];
        if (w->column >= kept(p) || !p->values[w->column].data)
            continue;
        const span value = p->values[w->column];
        const bool is_text = !w->typed && quotes_protect && p->kinds[w->column] == FIELD_QUOTED;
        if (!is_text && same_text(w->word, w->typed ? blank_trim(value) : value))
            p->values[w->column] = (span){0};
    }
}

static void trim_values(field_parser *p)
{
    const trim_mode trim = p->dialect->format->trim;
    if (trim == TRIM_YES || (trim == TRIM_UNSET && p->total_width > 0))
        for (size_t i = 0; i < kept(p); i++)
            p->values[i] = trim_spaces(p->values[i]);
}

static void mark_nulls(field_parser *p)
{
    const dialect *d = p->dialect;
    const size_t count = kept(p);
    if (d->format->null_words.count > 0 || p->column_word_count > 0)
        find_null_words(p);
    for (size_t i = 0; i < count; i++)
        if (p->values[i].length == 0 && !(d->empty_is_text && p->kinds[i] == FIELD_QUOTED))
            p->values[i].data = NULL;
    for (size_t i = count; i < d->header.count; i++)
        p->values[i] = (span){0};
}

/* The number of fields, less those that only a separator at the end of the line makes. */
static size_t real_fields(const field_parser *p)
{
    const dialect *d = p->dialect;
    const size_t columns = d->header.count;
    if (p->found > columns && p->found <= columns + d->spare_fields && blank_from(p, columns))
        return columns;
    const size_t last = p->found - 1;
    if (d->delimiter_ends_line && last < p->room && p->kinds[last] == FIELD_PLAIN &&
        blank_from(p, last))
        return last;
    return p->found;
}

static const char *ragged_reason(field_parser *p, const record *r, size_t count)
{
    const size_t columns = p->dialect->header.count;
    const char *remedy = format_hint_for_count(p->dialect, r, count);
    if (p->total_width > 0)
        (void)snprintf(p->reason, sizeof p->reason, "is %s than the %zu characters of \"widths\"%s",
                       count < columns ? "shorter" : "longer", p->total_width, remedy);
    else
        (void)snprintf(p->reason, sizeof p->reason, "has %zu field%s where %s has %zu%s", count,
                       count == 1 ? "" : "s",
                       p->dialect->format->has_header ? "the header" : "\"columns\"", columns,
                       remedy);
    return p->reason;
}

/* The outcome is FIELDS_OK for a line that is meant as a row. */
static fields classify_line(field_parser *p, span raw)
{
    const dialect *d = p->dialect;
    const split_line line = {raw, p->values, kept(p)};
    const total_rule totals = d->format->total_rows;
    const bool total = totals != TOTALS_KEEP && non_data_is_total(line);
    if (blank_from(p, 0) || non_data_is_rule(d, line) || (total && totals == TOTALS_SKIP))
        return (fields){.outcome = FIELDS_BLANK, .found = p->found};
    if (total)
        return broken("looks like a row of totals; set \"total_rows\" to skip or keep");
    if (repeats_header(p, raw))
        return broken(
            "repeats the header; deliver exports as files of their own, joined by {part}");
    return (fields){.outcome = FIELDS_OK, .values = p->values};
}

/* Several lines, or nearly twice the fields, may be several rows with a key each. */
static bool is_one_row(const dialect *d, span raw, size_t found)
{
    return found < 2 * d->header.count - 1 && !memchr(raw.data, '\n', raw.length) &&
           !memchr(raw.data, '\r', raw.length);
}

/* Such a row is never several, and has no field to lose: its last cells are simply empty. */
static fields finish_typed_row(field_parser *p, fields row)
{
    const names header = p->dialect->header;
    const span uncalculated = {TYPED_CSV_UNCALCULATED, strlen(TYPED_CSV_UNCALCULATED)};
    const size_t width = fields_width(p);
    for (size_t i = 0; i < kept(p) && i < header.count; i++) {
        const bool bare = p->kinds[i] == FIELD_PLAIN;
        p->native[i] = bare && typed_csv_is_native(p->values[i]);
        if (!bare || !same_text(p->values[i], uncalculated))
            continue;
        (void)snprintf(p->reason, sizeof p->reason,
                       "has a formula without a stored result in column \"%s\"; have the workbook "
                       "recalculated and saved by a spreadsheet program",
                       header.items[i]);
        return broken(p->reason);
    }
    mark_nulls(p);
    row.native = p->native;
    row.found = header.count;
    if (width > header.count) {
        row.outcome = FIELDS_RAGGED;
        row.reason =
            "has a value to the right of the last column; give that column a name, or clear the cell";
        row.is_one_row = true;
    }
    return row;
}

fields fields_parse(field_parser *p, const record *r)
{
    const dialect *d = p->dialect;
    fields result = fields_split(p, r);
    if (result.outcome != FIELDS_OK) {
        result.may_be_joined = r->flaw != RECORD_SOUND;
        return result;
    }
    trim_values(p);
    if (!d->verbatim)
        result = classify_line(p, r->raw);
    if (result.outcome != FIELDS_OK)
        return result;
    /* A sheet's rows are padded to its width, so a single field is a note. */
    const bool is_note = p->found == 1 && d->header.count > 1;
    if (d->typed && (!is_note || d->format->pad_short_rows))
        return finish_typed_row(p, result);
    result.found = real_fields(p);
    mark_nulls(p);
    if (result.found > d->header.count ||
        (result.found < d->header.count && !d->format->pad_short_rows)) {
        result.outcome = FIELDS_RAGGED;
        result.reason = ragged_reason(p, r, result.found);
        result.is_one_row = is_one_row(d, r->raw, result.found);
        result.may_be_joined = r->raw.length > 0;
    }
    return result;
}
