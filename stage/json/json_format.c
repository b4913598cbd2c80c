#include "stage/json/json_format.h"

#include <stdatomic.h>

#include "stage/csv/dialect.h"
#include "stage/format/contents.h"
#include "stage/json/json_columns.h"
#include "stage/json/json_editor.h"
#include "stage/json/json_row.h"

enum { CHUNK_BYTES = 512 << 10, SAMPLE_BYTES = 1 << 20 };

typedef struct {
    const char *name;
    const source *source;
    bool empty_is_text; /* datavault4dbt's rules need that */
    size_t chunk_bytes;

    /* The text is read from its start twice. Either `copy` has all of it, or `text` keeps what the
     * first reading took. */
    peeked_source text;
    spool copy;

    json_splitter *splitter;
    file_columns columns;
    atomic_bool *has_more_columns;
} json_file;

/* Besides a column's index: what a key may stand for. */
#define NO_COLUMN SIZE_MAX
#define OBJECT_KEY (SIZE_MAX - 1)

typedef struct {
    const file_format *format;
    bool empty_is_text;
    atomic_bool *has_more_columns;
    row_parser *parser;
    size_t *columns; /* by key */
    size_t key_count;
    names *null_words; /* by column: those of null.<column> */
    bool *native;
    span *values;
    size_t width;
} json_decoder;

static bool read_and_keep(void *context, buffer *out, size_t most, dv_error *err)
{
    json_file *f = context;
    const size_t before = out->length;
    if (!byte_source_read(f->text.from, out, most, err))
        return false;
    if (out->length > before)
        buffer_add(&f->text.start, out->data + before, out->length - before);
    return true;
}

static bool start_splitter(json_file *f, byte_source text, dv_error *err)
{
    json_splitter_close(f->splitter);
    f->splitter = json_splitter_open(text, f->name, f->source->format.encoding, err);
    return f->splitter != NULL;
}

static bool guess_columns(json_file *f, arena *a, const reader_options *options, dv_error *err)
{
    if (!start_splitter(f, (byte_source){read_and_keep, f}, err) ||
        !json_columns_find(a, options, f->splitter, SAMPLE_BYTES, &f->columns, err))
        return false;
    return start_splitter(f, peeked_source_bytes(&f->text), err);
}

static bool find_all_columns(json_file *f, arena *a, const reader_options *options, dv_error *err)
{
    if (!contents_spool(a, options, f->text.from, &f->copy, err) ||
        !start_splitter(f, spool_bytes(&f->copy), err) ||
        !json_columns_find(a, options, f->splitter, SIZE_MAX, &f->columns, err))
        return false;
    f->copy.offset = 0;
    return start_splitter(f, spool_bytes(&f->copy), err);
}

static void close_file(void *file)
{
    json_file *f = file;
    json_splitter_close(f->splitter);
    spool_close(&f->copy);
    buffer_free(&f->text.start);
    free(f);
}

static void *open_file(arena *a, const reader_options *options, byte_source text, dv_error *err)
{
    /* To ignore it would drop a check that the config promises. */
    if (options->source->format.trailer) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" cannot have a trailer", options->file->name);
        error_hint(err,
                   "Unset \"trailer\". \"checksum_file\" and \"done_marker\" work in any format.");
        return NULL;
    }
    json_file *f = memory_new(1, sizeof *f);
    *f = (json_file){.name = options->file->name,
                     .source = options->source,
                     .empty_is_text = options->model->hash.rules == RULES_DATAVAULT4DBT,
                     .chunk_bytes = options->chunk_bytes ? options->chunk_bytes : CHUNK_BYTES,
                     .text = {.from = text},
                     .has_more_columns = ARENA_NEW(a, atomic_bool, 1)};
    if (options->guess_columns ? guess_columns(f, a, options, err)
                               : find_all_columns(f, a, options, err))
        return f;
    close_file(f);
    return NULL;
}

static const file_columns *columns_of(const void *file)
{
    const json_file *f = file;
    return &f->columns;
}

static bool check_guess(const json_file *f, dv_error *err)
{
    if (!*f->has_more_columns)
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" has keys that its first rows lack", f->name);
    err->cause = CAUSE_MORE_COLUMNS;
    return false;
}

static bool next_chunk(void *file, chunk *out, dv_error *err)
{
    json_file *f = file;
    return check_guess(f, err) && json_splitter_next(f->splitter, out, f->chunk_bytes, err);
}

static bool ends_line(const void *file)
{
    const json_file *f = file;
    return json_splitter_ends_line(f->splitter);
}

static bool finish(void *file, int64_t rows, dv_error *err)
{
    (void)rows;
    return check_guess(file, err);
}

static void note_key(json_decoder *d, span path, size_t column)
{
    const size_t key = row_parser_key(d->parser, path);
    if (key == NOT_FOUND)
        return;
    if (key < d->key_count && column == OBJECT_KEY)
        return;
    if (key == d->key_count)
        d->key_count++;
    d->columns = memory_resize(d->columns, d->key_count, sizeof *d->columns);
    d->columns[key] = column;
}

static void *decoder_new(const void *file)
{
    const json_file *f = file;
    json_decoder *d = memory_new(1, sizeof *d);
    *d = (json_decoder){.format = &f->source->format,
                        .empty_is_text = f->empty_is_text,
                        .has_more_columns = f->has_more_columns,
                        .parser = row_parser_new(),
                        .width = f->columns.header.count};
    d->null_words = memory_new(d->width + 1, sizeof *d->null_words);
    d->native = memory_new(d->width + 1, sizeof *d->native);
    d->values = memory_new(d->width + 1, sizeof *d->values);
    for (size_t i = 0; i < d->width; i++) {
        const char *label = f->columns.labels.items[i];
        for (const char *dot = label; (dot = strchr(dot, '.')); dot++)
            note_key(d, (span){label, (size_t)(dot - label)}, OBJECT_KEY);
        note_key(d, (span){label, strlen(label)}, i);
    }
    for (size_t i = 0; i < d->format->column_null_count; i++) {
        const column_null *nulls = &d->format->column_nulls[i];
        const size_t column = names_find(f->columns.header, nulls->column);
        if (column != NOT_FOUND)
            d->null_words[column] = nulls->words;
    }
    return d;
}

static bool is_among(names words, span text)
{
    for (size_t i = 0; i < words.count; i++)
        if (strlen(words.items[i]) == text.length &&
            memcmp(words.items[i], text.data, text.length) == 0)
            return true;
    return false;
}

static span value_of(const json_decoder *d, const json_cell *cell, size_t column)
{
    const span text = d->format->trim == TRIM_YES ? trim_spaces(cell->text) : cell->text;
    if ((text.length == 0 && !d->empty_is_text) || is_among(d->format->null_words, text) ||
        is_among(d->null_words[column], text))
        return (span){0};
    return text;
}

static fields decode(void *decoder, const record *r)
{
    json_decoder *d = decoder;
    const json_row row = row_parser_parse(d->parser, r->raw);
    if (row.fault)
        return (fields){.outcome = FIELDS_BROKEN, .reason = row.fault};
    memset(d->values, 0, d->width * sizeof *d->values);
    for (size_t i = 0; i < row.count; i++) {
        const json_cell *cell = &row.cells[i];
        const size_t column = cell->key < d->key_count ? d->columns[cell->key] : NO_COLUMN;
        if (column == NO_COLUMN || (column == OBJECT_KEY && cell->kind != CELL_NULL)) {
            *d->has_more_columns = true;
            return (fields){.outcome = FIELDS_BLANK};
        }
        if (cell->kind == CELL_NULL)
            continue;
        d->values[column] = value_of(d, cell, column);
        d->native[column] = cell->kind == CELL_NATIVE;
    }
    return (fields){
        .outcome = FIELDS_OK, .values = d->values, .native = d->native, .found = d->width};
}

static void decoder_free(void *decoder)
{
    json_decoder *d = decoder;
    row_parser_free(d->parser);
    free(d->columns);
    free(d->null_words);
    free(d->native);
    free(d->values);
    free(d);
}

const format_ops JSON_FORMAT = {
    .open = open_file,
    .columns = columns_of,
    .next_chunk = next_chunk,
    .ends_line = ends_line,
    .finish = finish,
    .close = close_file,
    .decoder_new = decoder_new,
    .decode = decode,
    .decoder_free = decoder_free,
    .editor = &JSON_EDITOR,
};
