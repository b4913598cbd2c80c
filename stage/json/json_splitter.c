#include "stage/json/json_splitter.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/thread/interrupt.h"
#include "stage/io/decoder.h"

enum { START_BYTES = 256 << 10, KEPT_BYTES = 6 << 20, CTRL_Z = 0x1a };

typedef enum { LAYOUT_LINES, LAYOUT_ARRAY, LAYOUT_SEQUENCE } row_layout;

/* How far a row has been scanned. */
typedef struct {
    size_t at;
    size_t depth;
    int64_t line_ends;
    bool in_string;
    bool escaped;
} row_scan;

typedef enum { ROW_GOES_ON, ROW_ENDS, ROW_HAS_OPEN_STRING } scan_result;

struct json_splitter {
    const char *name;
    const char *encoding;
    decoder *decoder;
    bool text_ended;
    row_layout layout;
    char line_end;

    buffer carry;      /* text that no chunk has taken */
    int64_t line;      /* on which that starts */
    int64_t last_line; /* of the record before */
    row_scan scan;     /* of its first row */
    bool array_closed;
    bool ends_line;
};

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static span after(span text, size_t count)
{
    return (span){text.data + count, text.length - count};
}

static span trimmed(span text)
{
    while (text.length > 0 && is_space(text.data[text.length - 1]))
        text.length--;
    while (text.length > 0 && is_space(*text.data))
        text = after(text, 1);
    return text;
}

static span without_bom(span text)
{
    const size_t mark = sizeof UTF8_BOM - 1;
    while (text.length >= mark && memcmp(text.data, UTF8_BOM, mark) == 0)
        text = after(text, mark);
    return text;
}

/* Stops after the bracket that closes the row or, in an array, before the comma or bracket that
 * follows it. */
static scan_result scan_row(row_scan *scan, span text, bool in_array)
{
    row_scan s = *scan;
    scan_result result = ROW_GOES_ON;
    for (; s.at < text.length && result == ROW_GOES_ON; s.at++) {
        const char c = text.data[s.at];
        if (s.in_string) {
            if (c == '\n')
                result = ROW_HAS_OPEN_STRING;
            s.in_string = c != '"' || s.escaped;
            s.escaped = c == '\\' && !s.escaped;
        } else if (c == '"') {
            s.in_string = true;
        } else if (c == '{' || c == '[') {
            s.depth++;
        } else if (in_array && s.depth == 0 && (c == ',' || c == ']')) {
            *scan = s;
            return ROW_ENDS;
        } else if ((c == '}' || c == ']') && s.depth > 0) {
            if (--s.depth == 0 && !in_array)
                result = ROW_ENDS;
        } else if (c == '\n') {
            s.line_ends++;
        }
    }
    *scan = s;
    return result;
}

static bool is_one_object(span line)
{
    row_scan scan = {0};
    line = trimmed(line);
    return line.length > 0 && *line.data == '{' && scan_row(&scan, line, false) == ROW_ENDS &&
           scan.at == line.length;
}

static span first_line(span text)
{
    const char *end = memchr(text.data, '\n', text.length);
    return (span){text.data, end ? (size_t)(end - text.data) : text.length};
}

/* A first line that leaves its object open is either the start of a long row or a bad line. It is a
 * bad one if it opens nothing at its end, and the next line is a row. */
static row_layout layout_of(span text)
{
    if (*text.data != '{')
        return *text.data == '[' ? LAYOUT_ARRAY : LAYOUT_LINES;
    const span line = trimmed(first_line(text));
    row_scan scan = {0};
    if (scan_row(&scan, line, false) == ROW_ENDS) {
        const span rest = trimmed(after(line, scan.at));
        return rest.length > 0 && *rest.data == '{' ? LAYOUT_SEQUENCE : LAYOUT_LINES;
    }
    const span below = trimmed(after(text, line.length));
    if (scan.in_string || below.length == 0)
        return LAYOUT_LINES;
    const char last = line.data[line.length - 1];
    return last == '{' || last == '[' || !is_one_object(first_line(below)) ? LAYOUT_SEQUENCE
                                                                           : LAYOUT_LINES;
}

/* Other text may stand only above JSON Lines, where it is rejected line by line. */
static bool starts_as_json(span text)
{
    if (*text.data == '{' || *text.data == '[')
        return true;
    while (text.length > 0 && *text.data != '{' && *text.data != '[')
        text = trimmed(after(text, first_line(text).length));
    return is_one_object(first_line(text));
}

static bool fail_at(const json_splitter *s, int64_t line, const char *fault, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "line %" PRId64 " of file \"%s\" %s", line, s->name, fault);
    return error_hint(err, "Have it delivered again.");
}

static bool read_text(json_splitter *s, buffer *out, size_t most, dv_error *err)
{
    const size_t before = out->length;
    const decode_result result = decoder_read(s->decoder, out, most, err);
    if (result == DECODE_INVALID) {
        int64_t line = s->line;
        for (size_t i = 0; i < out->length; i++)
            line += out->data[i] == '\n';
        error_set(err, DV_BAD_INPUT, "line %" PRId64 " of file \"%s\" is not valid %s", line,
                  s->name, s->encoding);
        return error_hint(err, "Set \"encoding\" to the one that the file is written in.");
    }
    s->text_ended = out->length == before;
    if (s->text_ended && before > 0 && out->data[before - 1] == CTRL_Z)
        out->length--;
    return result == DECODE_OK;
}

/* Passes over the space before a row. */
static span skip_space(json_splitter *s, span text)
{
    for (; text.length > 0 && is_space(*text.data); text = after(text, 1))
        s->line += *text.data == s->line_end;
    return text;
}

static void keep_only(buffer *b, span rest)
{
    if (rest.length > 0)
        memmove(b->data, rest.data, rest.length);
    b->length = rest.length;
}

static span text_of(buffer *b)
{
    buffer_reserve(b, 0);
    return (span){b->data, b->length};
}

static bool read_start(json_splitter *s, dv_error *err)
{
    for (bool is_first = true; !s->text_ended && s->carry.length < START_BYTES; is_first = false) {
        while (!s->text_ended && s->carry.length < START_BYTES)
            if (!read_text(s, &s->carry, START_BYTES, err))
                return false;
        const span text = text_of(&s->carry);
        if (is_first && !decoder_check_mark(text, s->name, s->encoding, err))
            return false;
        keep_only(&s->carry, skip_space(s, without_bom(text)));
    }
    span text = text_of(&s->carry);
    if (text.length == 0) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" is empty", s->name);
        return error_hint(err,
                          "Have it delivered again, or skip the batch. A delivery without "
                          "rows can be written as [].");
    }
    if (text.length > 1 && (text.data[0] == '\0' || text.data[1] == '\0')) {
        fail_at(s, 1, "has NUL bytes", err);
        return error_hint(err, "If it is UTF-16, set \"encoding = utf-16%s\".",
                          text.data[0] ? "le" : "be");
    }
    if (!starts_as_json(text)) {
        fail_at(s, s->line, "is not JSON", err);
        return error_hint(
            err,
            "Have it delivered with nothing above its rows. If it is in another format, set \"format\".");
    }
    s->layout = layout_of(text);
    if (s->layout == LAYOUT_ARRAY)
        keep_only(&s->carry, after(text, 1));
    else if (!memchr(text.data, '\n', text.length) && memmem(text.data, text.length, "}\r{", 3))
        s->line_end = '\r';
    if (s->line_end == '\r')
        s->layout = LAYOUT_LINES;
    return true;
}

json_splitter *json_splitter_open(byte_source text, const char *name, const char *encoding,
                                  dv_error *err)
{
    json_splitter *s = memory_new(1, sizeof *s);
    *s = (json_splitter){.name = name, .encoding = encoding, .line = 1, .line_end = '\n'};
    s->decoder = decoder_open(text, encoding, err);
    if (s->decoder && read_start(s, err))
        return s;
    json_splitter_close(s);
    return NULL;
}

static bool too_long(const json_splitter *s, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "the row on line %" PRId64 " of file \"%s\" is longer than %d MiB",
              s->line, s->name, RECORD_LIMIT >> 20);
    return error_hint(
        err,
        "If the rows are in an array under a key, set \"format = jsonl\" and \"convert = jq -c '.KEY[]'\", with jq 1.7 or later, which keeps long numbers.");
}

static bool add_record(json_splitter *s, span raw, chunk *out, dv_error *err)
{
    if (raw.length > RECORD_LIMIT)
        return too_long(s, err);
    s->last_line = MAX(s->line, s->last_line + 1);
    chunk_add(out, (record){.raw = raw, .line = s->last_line});
    return true;
}

static bool cut_short(const json_splitter *s, const char *where, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "file \"%s\" is cut short", s->name);
    error_detail(err, "It ends inside %s, on line %" PRId64 ".", where,
                 s->line + s->scan.line_ends);
    return error_hint(err, "Have it delivered again.");
}

/* These take the whole rows off `text`. */

static bool split_lines(json_splitter *s, span *text, chunk *out, dv_error *err)
{
    while (text->length > 0) {
        const size_t scanned = MIN(s->scan.at, text->length);
        const char *end = memchr(text->data + scanned, s->line_end, text->length - scanned);
        s->scan.at = end ? 0 : text->length;
        if (!end && !s->text_ended)
            break;
        const size_t length = end ? (size_t)(end - text->data) : text->length;
        /* Files that were joined end to end may each bring their mark. */
        const span raw = trimmed(without_bom((span){text->data, length}));
        if (raw.length > 0) {
            s->ends_line = end != NULL;
            if (!end && !is_one_object(raw))
                return cut_short(s, "a row", err);
            if (!add_record(s, raw, out, err))
                return false;
        }
        *text = after(*text, length + (end != NULL));
        s->line++;
    }
    return true;
}

static bool take_scanned_row(json_splitter *s, span *text, chunk *out, dv_error *err)
{
    const bool in_array = s->layout == LAYOUT_ARRAY;
    const span raw = trimmed((span){text->data, s->scan.at});
    s->ends_line = s->array_closed = in_array && text->data[s->scan.at] == ']';
    if (raw.length == 0 && !(s->array_closed && s->last_line == 0))
        return fail_at(s, s->line, "has a comma without a row", err);
    if (raw.length > 0 && !add_record(s, raw, out, err))
        return false;
    *text = after(*text, s->scan.at + in_array);
    s->line += s->scan.line_ends;
    s->scan = (row_scan){0};
    return true;
}

static bool split_by_brackets(json_splitter *s, span *text, chunk *out, dv_error *err)
{
    const bool in_array = s->layout == LAYOUT_ARRAY;
    for (;;) {
        const int64_t line = s->line;
        *text = skip_space(s, *text);
        s->ends_line |= s->line > line;
        /* That may be the last byte, which is dropped. */
        if (text->length == 0 || (text->length == 1 && *text->data == CTRL_Z && !s->text_ended))
            break;
        if (s->array_closed) {
            fail_at(s, s->line, "has text after the end of its array", err);
            return error_hint(
                err,
                "If it has several arrays of rows, set \"format = jsonl\" and \"convert = jq -c '.[]'\", with jq 1.7 or later, which keeps long numbers.");
        }
        if (!in_array && *text->data != '{')
            return fail_at(s, s->line, "has text between its objects", err);
        const scan_result result = scan_row(&s->scan, *text, in_array);
        if (result == ROW_HAS_OPEN_STRING)
            return fail_at(s, s->line + s->scan.line_ends, "opens a quote that it does not close",
                           err);
        if (result == ROW_GOES_ON)
            break;
        if (!take_scanned_row(s, text, out, err))
            return false;
    }
    if (s->text_ended && (in_array ? !s->array_closed : text->length > 0))
        return cut_short(s, in_array ? "its array" : "a row", err);
    return true;
}

bool json_splitter_next(json_splitter *s, chunk *out, size_t bytes, dv_error *err)
{
    /* One huge record must not keep its memory for the rest of the file. */
    if (out->bytes.capacity > KEPT_BYTES)
        buffer_free(&out->bytes);
    out->count = out->bytes.length = out->earlier.length = 0;
    buffer_add(&out->bytes, s->carry.data, s->carry.length);
    for (bool needs_more = s->carry.length < bytes;; needs_more = true) {
        if (!interrupt_check(err))
            return false;
        if (needs_more && !s->text_ended && !read_text(s, &out->bytes, bytes, err))
            return false;
        span text = text_of(&out->bytes);
        if (s->layout == LAYOUT_LINES ? !split_lines(s, &text, out, err)
                                      : !split_by_brackets(s, &text, out, err))
            return false;
        if (out->count > 0 || s->text_ended) {
            s->carry.length = 0;
            buffer_add(&s->carry, text.data, text.length);
            return true;
        }
        if (text.length > RECORD_LIMIT)
            return too_long(s, err);
        if (text.length < out->bytes.length)
            keep_only(&out->bytes, text);
    }
}

bool json_splitter_ends_line(const json_splitter *s)
{
    return s->ends_line;
}

bool json_splitter_is_array(const json_splitter *s)
{
    return s->layout == LAYOUT_ARRAY;
}

void json_splitter_close(json_splitter *s)
{
    if (!s)
        return;
    decoder_close(s->decoder);
    buffer_free(&s->carry);
    free(s);
}
