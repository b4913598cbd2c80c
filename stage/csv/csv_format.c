/* Bytes are read straight into the caller's chunk. Only the record that a chunk cuts off is copied,
 * to start the next one. */
#include "stage/csv/csv_format.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/db/db.h"
#include "stage/csv/csv_editor.h"
#include "stage/csv/fields.h"
#include "stage/csv/header/header.h"
#include "stage/csv/splitter.h"
#include "stage/csv/trailer.h"
#include "stage/io/decoder.h"

enum { CHUNK_BYTES = 512 << 10, START_STEP = 32 << 10, CTRL_Z = 0x1a };

typedef struct {
    arena *arena;
    const char *name;
    const char *encoding;
    size_t chunk_bytes;
    decoder *decoder;
    bool text_ended;
    bool ends_line;

    buffer start; /* read to find the header */
    size_t start_used;
    dialect dialect;
    file_columns columns;
    buffer carry; /* the record that the last chunk cut off */
    int64_t carry_line;
    bool after_return; /* the last chunk ended in CR, so a first LF is no new line */
    trailer trailer;
} csv_file;

static span span_of(const buffer *b)
{
    return (span){b->data, b->length};
}

/* Appends more text to `out`, whose first byte is on `line`. */
static bool read_text(csv_file *r, buffer *out, int64_t line, size_t most, dv_error *err)
{
    const size_t before = out->length;
    const decode_result result = decoder_read(r->decoder, out, most, err);
    if (result == DECODE_INVALID) {
        error_set(err, DV_BAD_INPUT, "line %" PRId64 " of file \"%s\" is not valid %s",
                  line + splitter_count_lines(span_of(out)), r->name, r->encoding);
        return error_hint(err, "Set \"encoding\" to the one that the file is written in.");
    }
    r->text_ended = result == DECODE_OK && out->length == before;
    if (r->text_ended && before > 0 && out->data[before - 1] == CTRL_Z)
        out->length--;
    if (r->text_ended)
        r->ends_line = out->length == 0 || out->data[out->length - 1] == '\n' ||
                       out->data[out->length - 1] == '\r';
    return result == DECODE_OK;
}

static bool starts_with(span text, const char *mark)
{
    return text.length >= strlen(mark) && memcmp(text.data, mark, strlen(mark)) == 0;
}

static bool read_header(csv_file *r, const reader_options *options, dv_error *err)
{
    /* Any number of the first lines may be comments. */
    const int64_t enough = options->source->format.comment ? INT64_MAX : HEADER_LINES + SAMPLE_ROWS;
    for (int64_t lines = 0; !r->text_ended && r->start.length < HEADER_BYTES && lines <= enough;) {
        const size_t before = r->start.length;
        if (!read_text(r, &r->start, 1, START_STEP, err))
            return false;
        if (r->start.length > before)
            lines += splitter_count_lines((span){r->start.data + before, r->start.length - before});
    }
    span text = span_of(&r->start);
    if (text.length == 0) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" is empty", r->name);
        return error_hint(err, "Have it delivered again, or skip the batch.");
    }
    while (starts_with(text, UTF8_BOM))
        text = (span){text.data + strlen(UTF8_BOM), text.length - strlen(UTF8_BOM)};
    file_shape shape;
    if (!decoder_check_mark(text, r->name, r->encoding, err) ||
        !header_find(r->arena, options, (file_start){text, r->text_ended}, &shape, err))
        return false;
    r->dialect = shape.dialect;
    r->start_used = (size_t)(text.data - r->start.data) + shape.rows_at;
    r->carry_line = shape.rows_line;
    r->after_return = shape.rows_at > 0 && text.data[shape.rows_at - 1] == '\r';
    return true;
}

static void close_file(void *file)
{
    csv_file *r = file;
    decoder_close(r->decoder);
    buffer_free(&r->start);
    buffer_free(&r->carry);
    trailer_free(&r->trailer);
    free(r);
}

static void *open_file(arena *a, const reader_options *options, byte_source contents, dv_error *err)
{
    csv_file *r = memory_new(1, sizeof *r);
    r->arena = a;
    r->name = options->file->name;
    r->encoding = options->source->format.encoding;
    r->chunk_bytes = options->chunk_bytes ? options->chunk_bytes : CHUNK_BYTES;
    r->decoder = decoder_open(contents, r->encoding, err);
    if (!r->decoder || !read_header(r, options, err)) {
        close_file(r);
        return NULL;
    }
    r->columns = (file_columns){.header = r->dialect.header,
                                .labels = r->dialect.labels,
                                .signature = r->dialect.signature};
    return r;
}

static const file_columns *columns_of(const void *file)
{
    const csv_file *r = file;
    return &r->columns;
}

const dialect *csv_format_dialect(const void *file)
{
    const csv_file *r = file;
    return &r->dialect;
}

static bool exhausted(const csv_file *r)
{
    return r->text_ended && r->start_used == r->start.length;
}

static bool fill(csv_file *r, buffer *out, dv_error *err)
{
    const size_t left = r->start.length - r->start_used;
    if (exhausted(r))
        return true;
    if (left == 0)
        return read_text(r, out, r->carry_line, r->chunk_bytes, err);
    const size_t length = left < r->chunk_bytes ? left : r->chunk_bytes;
    buffer_add(out, r->start.data + r->start_used, length);
    r->start_used += length;
    return true;
}

static bool too_long(const csv_file *r, int64_t line, bool in_quotes, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "line %" PRId64 " of file \"%s\" %s %d MiB", line, r->name,
              in_quotes ? "opens a quote that is not closed within" : "is longer than",
              RECORD_LIMIT >> 20);
    return error_hint(err, "%s",
                      in_quotes
                          ? "Close the quote or, if quotes are data, set \"quote = none\"."
                          : "Check that the file is text, with LF, CRLF or CR after each record.");
}

/* Splits `out->bytes`, and reads on until a record ends in them or the file does. */
static bool split_some(csv_file *r, chunk *out, splitter *s, dv_error *err)
{
    buffer *bytes = &out->bytes;
    while (interrupt_check(err) && fill(r, bytes, err)) {
        if (bytes->length < s->scanned) /* it ended in Ctrl-Z */
            *s = splitter_start(&r->dialect, r->carry_line);
        splitter_scan(s, span_of(bytes), out);
        if (exhausted(r))
            splitter_finish(s, span_of(bytes), out);
        if (out->count > 0 && out->records[0].raw.length > RECORD_LIMIT)
            return too_long(r, out->records[0].line, out->records[0].flaw == RECORD_OPEN_QUOTE,
                            err);
        if (out->count > 0 || exhausted(r))
            return true;
        if (bytes->length - s->record_start > RECORD_LIMIT)
            return too_long(r, s->record_line, s->state == IN_QUOTES, err);
        /* Empty lines are dropped, so that no number of them fills the memory. */
        bytes->length -= s->record_start;
        if (s->record_start > 0)
            memmove(bytes->data, bytes->data + s->record_start, bytes->length);
        s->scanned -= s->record_start;
        s->record_start = 0;
        r->carry_line = s->record_line;
    }
    return false;
}

static bool read_chunk(csv_file *r, chunk *out, dv_error *err)
{
    out->count = out->bytes.length = 0;
    buffer_add(&out->bytes, r->carry.data, r->carry.length);
    splitter s = splitter_start(&r->dialect, r->carry_line);
    s.after_return = r->after_return;
    if (!split_some(r, out, &s, err))
        return false;
    r->carry.length = 0;
    if (s.record_start < out->bytes.length)
        buffer_add(&r->carry, out->bytes.data + s.record_start, out->bytes.length - s.record_start);
    r->carry_line = s.record_line;
    r->after_return = s.after_return && r->carry.length == 0;
    return true;
}

/* One huge record must not keep its memory for the rest of the file. */
static void shrink(buffer *b)
{
    if (b->capacity > 12 * (size_t)CHUNK_BYTES)
        buffer_free(b);
}

static bool next_chunk(void *file, chunk *out, dv_error *err)
{
    csv_file *r = file;
    shrink(&out->bytes);
    shrink(&out->earlier);
    /* It takes another round only if all the records were held back as a possible trailer. */
    do {
        if (!read_chunk(r, out, err))
            return false;
        if (out->count == 0 || !trailer_expected(&r->dialect))
            return true;
        trailer_keep_back(&r->trailer, &r->dialect, out);
    } while (out->count == 0);
    return true;
}

static bool ends_line(const void *file)
{
    const csv_file *r = file;
    return r->ends_line;
}

static bool finish(void *file, int64_t rows, dv_error *err)
{
    const csv_file *r = file;
    return trailer_check(&r->trailer, r->arena, &r->dialect, r->name, rows, err);
}

static void *parser_new(const void *file)
{
    return field_parser_new(csv_format_dialect(file));
}

static fields parse(void *parser, const record *r)
{
    return fields_parse(parser, r);
}

static void parser_free(void *parser)
{
    field_parser_free(parser);
}

const format_ops CSV_FORMAT = {
    .open = open_file,
    .columns = columns_of,
    .next_chunk = next_chunk,
    .ends_line = ends_line,
    .finish = finish,
    .close = close_file,
    .decoder_new = parser_new,
    .decode = parse,
    .decoder_free = parser_free,
    .editor = &CSV_EDITOR,
    .take_joined_row = splitter_take_line,
    .joined_reason = "is inside a quote of the row on line",
};
