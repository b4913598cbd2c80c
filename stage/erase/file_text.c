#include "stage/erase/file_text.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "stage/io/decoder.h"

enum { PIECE_BYTES = 1 << 20, RELEASE_BYTES = 4 << 20 };

static bool read_text(arena *a, const reader_options *options, file_text *t, dv_error *err)
{
    t->contents = contents_open(a, options, file_stream_bytes(t->stream), err);
    if (!t->contents)
        return false;
    if (!options->file->rewritten_sha256)
        return spool_add_all(&t->stored, contents_text(t->contents), err);
    t->notes = row_notes_open(contents_text(t->contents), options->file->name, err);
    return t->notes && spool_add_all(&t->stored, row_notes_rest(t->notes), err);
}

bool file_text_open(arena *a, const reader_options *options, const char *folder, file_text *out,
                    dv_error *err)
{
    *out = (file_text){.stored.fd = -1, .decoded.fd = -1};
    out->stream =
        file_stream_open(a, options->model, options->source->name, options->file, false, err);
    if (!out->stream || !spool_open(&out->stored, folder, err))
        return false;
    out->is_lost = !read_text(a, options, out, &out->fault);
    if (out->is_lost) {
        file_stream_find_cause(out->stream, &out->fault);
        *err = out->fault;
        if (err->code != DV_BAD_INPUT)
            return false;
    }
    if (!file_stream_finish(out->stream, a, options->file, err))
        return false;
    (void)file_stream_check_checksum_file(out->stream, &out->fault);
    return true;
}

static bool map(file_text *t, const spool *from, dv_error *err)
{
    t->text = (span){"", 0};
    if (from->size == 0)
        return true;
    void *bytes = mmap(NULL, from->size, PROT_READ, MAP_SHARED, from->fd, 0);
    if (bytes == MAP_FAILED)
        return error_system(err, "could not read a working file in \"%s\"", from->folder);
    t->mapping = bytes;
    t->text = (span){bytes, from->size};
    return true;
}

static decode_result decode(file_text *t, const char *encoding, dv_error *err)
{
    spool_close(&t->decoded);
    spool again = t->stored;
    again.offset = 0;
    if (!spool_open(&t->decoded, t->stored.folder, err))
        return DECODE_FAILED;
    decoder *d = decoder_open(spool_bytes(&again), encoding, err);
    decode_result result = d ? DECODE_OK : DECODE_FAILED;
    buffer piece = {0};
    while (result == DECODE_OK) {
        piece.length = 0;
        result = decoder_read(d, &piece, PIECE_BYTES, err);
        if (piece.length == 0)
            break;
        if (result == DECODE_OK && !spool_add(&t->decoded, buffer_span(&piece), err))
            result = DECODE_FAILED;
    }
    buffer_free(&piece);
    decoder_close(d);
    return result;
}

/* For a file that is held because "encoding" is wrong, or may be. */
static bool guess_encoding(const file_text *t, const char **encoding, dv_error *err)
{
    char start[4096] = {0};
    const size_t length = MIN(sizeof start, t->stored.size);
    if (!temp_file_read(t->stored.fd, t->stored.folder, start, length, 0, err))
        return false;
    const bool has_mark = memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0;
    if (memcmp(start, "\xff\xfe\0\0", 4) == 0 || memcmp(start, "\0\0\xfe\xff", 4) == 0)
        *encoding = "UTF-32";
    else if (has_mark)
        *encoding = "UTF-16";
    else if (length > 1 && (start[0] == '\0') != (start[1] == '\0'))
        *encoding = start[0] ? "UTF-16LE" : "UTF-16BE";
    else if (memchr(start, '\n', length) && text_valid_length(start, length) + 3 >= length)
        *encoding = NULL;
    return true;
}

bool file_text_view(file_text *t, bool *is_readable, dv_error *err)
{
    t->encoding = contents_source(t->contents)->format.encoding;
    if (!*is_readable && !guess_encoding(t, &t->encoding, err))
        return false;
    const decode_result result = t->encoding ? decode(t, t->encoding, err) : DECODE_OK;
    if (result == DECODE_FAILED)
        return false;
    if (result == DECODE_INVALID) {
        *is_readable = false;
        t->encoding = NULL;
    }
    return map(t, t->encoding ? &t->decoded : &t->stored, err);
}

void file_text_release(const file_text *t, size_t offset)
{
    const size_t end = offset / RELEASE_BYTES * RELEASE_BYTES;
    if (end > 0)
        (void)madvise((char *)t->mapping + end - RELEASE_BYTES, RELEASE_BYTES, MADV_DONTNEED);
}

/* Turns the text back into the file's encoding on its way to a sink. */
typedef struct {
    const file_text *text;
    byte_sink to;
    iconv_t conversion;
    buffer waiting;
    buffer encoded;
} text_writer;

/* A character that the end of the piece cuts off waits for the next one. */
static bool encode_waiting(text_writer *w, bool is_last, dv_error *err)
{
    enum { MOST_BYTES_PER_BYTE = 8, SPARE_BYTES = 16 };
    char *in = w->waiting.data;
    size_t left = w->waiting.length;
    size_t room = MOST_BYTES_PER_BYTE * left + SPARE_BYTES;
    char *out = buffer_reserve(&w->encoded, room);
    if (left > 0 && iconv(w->conversion, &in, &left, &out, &room) == (size_t)-1 && errno != EINVAL)
        return error_system(err, "could not write a text in %s", w->text->encoding);
    if (is_last)
        (void)iconv(w->conversion, NULL, NULL, &out, &room);
    if (left > 0)
        memmove(w->waiting.data, in, left);
    w->waiting.length = left;
    return w->to.write(w->to.context, (span){w->encoded.data, (size_t)(out - w->encoded.data)},
                       err);
}

static bool flush(text_writer *w, bool is_last, dv_error *err)
{
    if (w->text->encoding)
        return encode_waiting(w, is_last, err);
    const span bytes = buffer_span(&w->waiting);
    w->waiting.length = 0;
    return bytes.length == 0 || w->to.write(w->to.context, bytes, err);
}

static bool copy_text(text_writer *w, size_t from, size_t to, dv_error *err)
{
    for (size_t at = from; at < to; at += PIECE_BYTES) {
        buffer_add(&w->waiting, w->text->text.data + at, MIN(to - at, (size_t)PIECE_BYTES));
        if (w->waiting.length < PIECE_BYTES)
            continue;
        file_text_release(w->text, at);
        if (!flush(w, false, err))
            return false;
    }
    return true;
}

static bool write_edited(text_writer *w, text_edits edits, dv_error *err)
{
    size_t copied = 0;
    for (const text_edit *e = edits.items; e < edits.items + edits.count; e++) {
        if (!copy_text(w, copied, e->offset, err))
            return false;
        buffer_add(&w->waiting, e->text.data, e->text.length);
        copied = e->offset + e->length;
    }
    return copy_text(w, copied, w->text->text.length, err) && flush(w, true, err);
}

static void add_note(buffer *notes, int64_t line, const char *note)
{
    if (note)
        buffer_printf(notes, "%" PRId64 " %s\n", line, note);
}

/* A record that is not edited keeps the note that it has. */
static void list_notes(const file_text *t, text_edits edits, buffer *notes)
{
    size_t old = 0;
    for (size_t i = 0; i <= edits.count; i++) {
        const int64_t line = i < edits.count ? edits.items[i].line : INT64_MAX;
        for (; old < row_notes_count(t->notes) && row_notes_line(t->notes, old) <= line; old++) {
            const int64_t old_line = row_notes_line(t->notes, old);
            add_note(notes, old_line, old_line < line ? row_notes_find(t->notes, old_line) : NULL);
        }
        if (i < edits.count)
            add_note(notes, line, edits.items[i].note);
    }
}

static bool write_start(const file_text *t, text_edits edits, byte_sink to, dv_error *err)
{
    buffer notes = {0};
    buffer start = {0};
    list_notes(t, edits, &notes);
    buffer_add_text(&start, contents_preamble(t->contents));
    /* A text that starts like notes must not be taken for them. */
    if (notes.length > 0 || memmem(t->text.data, MIN(t->text.length, strlen(ROW_NOTES_MARK)),
                                   ROW_NOTES_MARK, strlen(ROW_NOTES_MARK)))
        buffer_printf(&start, ROW_NOTES_MARK "%zu\n", notes.length);
    buffer_add(&start, notes.data, notes.length);
    const bool ok = start.length == 0 || to.write(to.context, buffer_span(&start), err);
    buffer_free(&notes);
    buffer_free(&start);
    return ok;
}

bool file_text_write(const file_text *t, text_edits edits, byte_sink to, dv_error *err)
{
    if (t->is_lost)
        return to.write(to.context, (span){ROW_NOTES_LOST, strlen(ROW_NOTES_LOST)}, err);
    text_writer w = {.text = t, .to = to};
    if (t->encoding) {
        w.conversion = iconv_open(t->encoding, "UTF-8");
        if ((intptr_t)w.conversion == -1)
            return error_system(err, "could not write a text in %s", t->encoding);
    }
    const bool ok = write_start(t, edits, to, err) && write_edited(&w, edits, err);
    if (t->encoding)
        iconv_close(w.conversion);
    buffer_free(&w.waiting);
    buffer_free(&w.encoded);
    return ok;
}

void file_text_close(file_text *t)
{
    if (t->mapping)
        munmap(t->mapping, t->text.length);
    spool_close(&t->decoded);
    spool_close(&t->stored);
    row_notes_close(t->notes);
    contents_close(t->contents);
    file_stream_close(t->stream);
}
