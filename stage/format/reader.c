#include "stage/format/reader.h"

#include "stage/archive/file_stream.h"

struct reader {
    arena *arena;
    batch_file *file;
    file_stream *stream; /* NULL after reader_open_text */
    contents *contents;
    row_notes *notes;
    const format_ops *format;
    void *format_file;
    dv_error failure; /* every call after a failed one fails alike */
};

static bool open_format(reader *r, const reader_options *options, const contents *origin,
                        byte_source text, dv_error *err)
{
    if (!r->format)
        r->format = contents_format(origin);
    reader_options for_text = *options;
    for_text.source = contents_source(origin);
    for_text.origin = contents_kind(origin);
    r->format_file = r->format->open(r->arena, &for_text, text, err);
    return r->format_file != NULL;
}

static bool open_contents(reader *r, const reader_options *options, dv_error *err)
{
    r->contents = contents_open(r->arena, options, file_stream_bytes(r->stream), err);
    if (!r->contents)
        return false;
    if (!r->file->rewritten_sha256)
        return open_format(r, options, r->contents, contents_text(r->contents), err);
    r->notes = row_notes_open(contents_text(r->contents), r->file->name, err);
    return r->notes && open_format(r, options, r->contents, row_notes_rest(r->notes), err);
}

reader *reader_open_text(arena *a, const reader_options *options, const contents *origin,
                         byte_source text, dv_error *err)
{
    reader *r = memory_new(1, sizeof *r);
    r->arena = a;
    if (open_format(r, options, origin, text, err))
        return r;
    reader_close(r);
    return NULL;
}

reader *reader_open(arena *a, const reader_options *options, dv_error *err)
{
    return reader_open_as(a, NULL, options, err);
}

reader *reader_open_as(arena *a, const format_ops *format, const reader_options *options,
                       dv_error *err)
{
    file_stream *stream = file_stream_open(a, options->model, options->source->name, options->file,
                                           options->archive, err);
    if (!stream)
        return NULL;
    reader *r = memory_new(1, sizeof *r);
    r->arena = a;
    r->file = options->file;
    r->stream = stream;
    r->format = format;
    if (!open_contents(r, options, err)) {
        file_stream_find_cause(stream, err);
        reader_close(r);
        return NULL;
    }
    return r;
}

const file_columns *reader_columns(const reader *r)
{
    return r->format->columns(r->format_file);
}

const contents *reader_contents(const reader *r)
{
    return r->contents;
}

const row_notes *reader_notes(const reader *r)
{
    return r->notes;
}

const void *reader_format_file(const reader *r)
{
    return r->format_file;
}

bool reader_next(reader *r, chunk *out, dv_error *err)
{
    if (r->failure.code == DV_OK && r->format->next_chunk(r->format_file, out, &r->failure))
        return true;
    out->count = 0;
    if (r->stream)
        file_stream_find_cause(r->stream, &r->failure);
    *err = r->failure;
    return false;
}

int64_t reader_position(const reader *r)
{
    const int64_t position = file_stream_position(r->stream);
    return position - contents_unread(r->contents, position);
}

bool reader_ends_line(const reader *r)
{
    return r->format->ends_line(r->format_file);
}

bool reader_finish(reader *r, int64_t rows, dv_error *err)
{
    if (r->stream && (!file_stream_finish(r->stream, r->arena, r->file, err) ||
                      !file_stream_check_checksum_file(r->stream, err)))
        return false;
    return r->format->finish(r->format_file, rows, err);
}

void reader_close(reader *r)
{
    if (!r)
        return;
    if (r->format && r->format_file)
        r->format->close(r->format_file);
    row_notes_close(r->notes);
    contents_close(r->contents);
    file_stream_close(r->stream);
    free(r);
}

row_decoder row_decoder_new(const reader *r)
{
    return (row_decoder){r->format, r->format->decoder_new(r->format_file)};
}

void row_decoder_free(row_decoder d)
{
    d.format->decoder_free(d.state);
}
