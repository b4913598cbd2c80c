/* Holds the splitter and the field parser to what libcsv alone makes of a text. For the property
 * test and the fuzzer. */
#ifndef DV_TESTS_SUPPORT_SPLIT_ORACLE_H
#define DV_TESTS_SUPPORT_SPLIT_ORACLE_H

#include <csv.h>
#include <inttypes.h>

#include "stage/csv/fields.h"
#include "stage/csv/splitter.h"

/* Both sides write down each record's line, flaw and fields, the latter without outer blanks. */
static inline void transcribe_value(span value, buffer *out)
{
    value = trim_spaces(value);
    buffer_add(out, &value.length, sizeof value.length);
    buffer_add(out, value.data, value.length);
}

static inline void transcribe_field(void *bytes, size_t length, void *out)
{
    transcribe_value((span){bytes, length}, out);
}

static inline void transcribe_end(buffer *out, size_t mark, const record *r)
{
    const bool readable =
        r->flaw == RECORD_SOUND && text_valid_length(r->raw.data, r->raw.length) == r->raw.length;
    out->length = readable ? out->length : mark;
    buffer_printf(out, " line %" PRId64 " flaw %d\n", r->line, r->flaw);
}

static inline void note_row_end(int terminator, void *out)
{
    (void)terminator;
    buffer_add_text(out, "$");
}

/* Feeds strict libcsv a byte at a time. It refuses two things. A quote inside an unquoted field is
 * data to us, and is fed again without strictness. Text after a closing quote is our flaw, and from
 * there the rest of the field counts as unquoted. */
static inline void oracle_transcript(span text, const dialect *d, buffer *out)
{
    struct csv_parser csv;
    csv_init(&csv, 0);
    csv_set_delim(&csv, (unsigned char)d->delimiter);
    record r = {{text.data, 0}, 1, RECORD_SOUND};
    size_t mark = 0;
    int64_t line = 1;
    for (size_t i = 0; i < text.length; i++) {
        const char *c = &text.data[i];
        const size_t before = out->length;
        line += *c == '\r' || (*c == '\n' && (i == 0 || c[-1] != '\r'));
        csv_set_opts(&csv, CSV_STRICT | CSV_REPALL_NL);
        if (csv_parse(&csv, c, 1, transcribe_field, note_row_end, out) == 0) {
            csv_set_opts(&csv, 0);
            if (csv.quoted) {
                r.flaw = RECORD_TEXT_AFTER_QUOTE;
                csv_fini(&csv, NULL, NULL, NULL);
            }
            csv_parse(&csv, r.flaw ? "x" : c, 1, NULL, NULL, NULL);
        }
        if ((*c != '\r' && *c != '\n') || out->length == before)
            continue;
        out->length--;
        r.raw.length = (size_t)(c - r.raw.data);
        if (out->length > mark)
            transcribe_end(out, mark, &r);
        mark = out->length;
        r = (record){{c + 1, 0}, line, RECORD_SOUND};
    }
    csv_set_opts(&csv, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&csv, transcribe_field, NULL, out) != 0)
        r.flaw = RECORD_OPEN_QUOTE;
    r.raw.length = (size_t)(text.data + text.length - r.raw.data);
    if (out->length > mark || r.flaw)
        transcribe_end(out, mark, &r);
    csv_free(&csv);
}

/* libcsv reports no row for a line of blanks. */
static inline bool only_blanks(span raw, char delimiter)
{
    return trim_spaces(raw).length == 0 && !memchr(raw.data, delimiter, raw.length);
}

static inline void our_transcript(span text, const dialect *d, scan_method method, size_t step,
                                  buffer *out)
{
    chunk c = {0};
    splitter s = splitter_start(d, 1);
    s.method = method;
    for (size_t end = step; end < text.length; end += step)
        splitter_scan(&s, (span){text.data, end}, &c);
    splitter_scan(&s, text, &c);
    splitter_finish(&s, text, &c);
    field_parser *p = field_parser_new(d);
    for (size_t n = 0; n < c.count; n++) {
        const record *r = &c.records[n];
        if (only_blanks(r->raw, d->delimiter))
            continue;
        const size_t mark = out->length;
        const fields f = fields_split(p, r);
        for (size_t i = 0; i < f.found && i <= COLUMN_LIMIT; i++)
            transcribe_value(f.values[i], out);
        transcribe_end(out, mark, r);
    }
    field_parser_free(p);
    chunk_free(&c);
}

/* The text has at most COLUMN_LIMIT bytes. libcsv has no escapes and always some quote, so for
 * those dialects the scans are held to the state machine instead. */
static inline bool splitter_agrees(span text, const dialect *d, size_t step)
{
    buffer expected = {0};
    if (d->quote == '"' && !d->escape)
        oracle_transcript(text, d, &expected);
    else
        our_transcript(text, d, SCAN_BYTES, text.length + 1, &expected);
    bool same = true;
    for (scan_method method = SCAN_FASTEST; same && method <= SCAN_BYTES; method++) {
        buffer actual = {0};
        our_transcript(text, d, method, step, &actual);
        same = actual.length == expected.length &&
               (actual.length == 0 || memcmp(actual.data, expected.data, actual.length) == 0);
        buffer_free(&actual);
    }
    buffer_free(&expected);
    return same;
}

static inline dialect dialect_numbered(unsigned number)
{
    static const file_format FORMAT = {.has_header = true};
    return (dialect){.format = &FORMAT,
                     .delimiter = ",\t; "[number % 4],
                     .quote = number / 4 % 8 == 7 ? '\0' : '"',
                     .escape = number / 32 % 4 == 3 ? '\\' : '\0'};
}

#endif
