/* storage, or the archive's reader -> SHA-256, the checksum file's digest and the
 * archive copy -> caller */
#include "stage/archive/file_stream.h"

#include <stdlib.h>
#include <strings.h>

#include "common/db/db.h"
#include "stage/archive/archive_reader.h"
#include "stage/archive/archive_writer.h"
#include "stage/archive/digest.h"
#include "stage/io/background_sink.h"
#include "stage/storage/storage.h"

enum { PIECE_BYTES = 256 << 10, MD5_DIGITS = 32, SHA1_DIGITS = 40 };

struct file_stream {
    batch_file file;
    const char *path;
    stored_file *stored;
    stored_status opened; /* of a delivered file */
    _Atomic int64_t position;
    bool ended;
    running_digest sha256;
    running_digest promised; /* only if the checksum file has another kind than SHA-256 */
    archive_writer *copy;
    background_sink *to_copy;
    archive_reader *archived; /* in place of `stored` */
};

static bool start_digests(file_stream *s, dv_error *err)
{
    const size_t digits = s->file.checksum ? strlen(s->file.checksum) : 0;
    if ((digits == MD5_DIGITS || digits == SHA1_DIGITS) &&
        !digest_start(&s->promised, digits == MD5_DIGITS ? "MD5" : "SHA1", "-fips", err))
        return error_hint(err, "Deliver a SHA-256 checksum with file \"%s\".", s->file.name);
    return digest_start(&s->sha256, "SHA256", NULL, err);
}

static bool not_ready(const file_stream *s, dv_error *err)
{
    error_set(err, DV_NOT_READY, "file \"%s\" is still changing", s->file.name);
    return error_hint(err, "It is left for the next run.");
}

static bool check_unchanged(const file_stream *s, dv_error *err)
{
    stored_status now;
    if (!storage_status_of_open(s->stored, &now, err))
        return error_context(err, "could not read file \"%s\"", s->path);
    if (!text_equal(now.identity, s->opened.identity))
        return not_ready(s, err);
    return true;
}

static bool read_stored(const file_stream *s, buffer *out, size_t most, dv_error *err)
{
    if (!storage_read(s->stored, out, most, err))
        return error_context(err, "could not read file \"%s\"", s->path);
    return true;
}

static bool open_delivered(file_stream *s, dv_error *err)
{
    s->path = s->file.path;
    const storage_result result = storage_open(s->path, &s->stored, err);
    /* A file with an identity was there when the inbox was listed, so its sender is at work. */
    if (s->file.identity && (result == STORAGE_MISSING || result == STORAGE_BUSY))
        return not_ready(s, err);
    if (result != STORAGE_OK || !storage_status_of_open(s->stored, &s->opened, err))
        return error_context(err, "could not open file \"%s\"", s->path);
    if (s->file.identity && !text_equal(s->file.identity, s->opened.identity))
        return not_ready(s, err);
    if (s->opened.kind != STORED_FILE)
        return error_set(err, DV_FAILED, "\"%s\" is not a regular file", s->path);
    return true;
}

static bool open_file(file_stream *s, arena *a, const model *m, const char *source_name,
                      bool archive, dv_error *err)
{
    if (!s->file.path) {
        s->archived = archive_reader_open(archive_source_folder(a, m, source_name),
                                          archive_entry(a, &s->file), NULL, err);
        return s->archived != NULL;
    }
    if (!open_delivered(s, err))
        return false;
    if (!archive)
        return true;
    s->copy = archive_writer_open(m, source_name, WRITE_DELIVERY);
    s->to_copy = background_sink_new(archive_writer_write, s->copy, m->jobs > 1);
    return true;
}

file_stream *file_stream_open(arena *a, const model *m, const char *source_name,
                              const batch_file *file, bool archive, dv_error *err)
{
    file_stream *s = memory_new(1, sizeof *s);
    s->file = *file;
    if (!open_file(s, a, m, source_name, archive, err) || !start_digests(s, err)) {
        file_stream_close(s);
        return NULL;
    }
    return s;
}

static bool read_as_delivered(file_stream *s, buffer *out, size_t most, dv_error *err)
{
    if (s->archived)
        return byte_source_read(archive_reader_bytes(s->archived), out, most, err);
    return read_stored(s, out, most, err);
}

static bool read_more(void *context, buffer *out, size_t most, dv_error *err)
{
    file_stream *s = context;
    if (s->ended)
        return true;
    const size_t before = out->length;
    if (!interrupt_check(err) || !read_as_delivered(s, out, most, err))
        return false;
    const span bytes = {out->data + before, out->length - before};
    s->ended = bytes.length == 0;
    s->position += (int64_t)bytes.length;
    if (s->file.path && s->position > s->opened.bytes)
        return not_ready(s, err);
    if (s->ended)
        return digest_end(&s->promised, err) && digest_end(&s->sha256, err);
    if (!digest_add(&s->sha256, bytes, err) || !digest_add(&s->promised, bytes, err))
        return false;
    if (s->copy)
        return background_sink_write(s->to_copy, bytes, err);
    return true;
}

byte_source file_stream_bytes(file_stream *s)
{
    return (byte_source){read_more, s};
}

int64_t file_stream_position(const file_stream *s)
{
    return s->position;
}

static bool read_rest(file_stream *s, dv_error *err)
{
    buffer rest = {0};
    while (!s->ended && read_more(s, &rest, PIECE_BYTES, err))
        rest.length = 0;
    buffer_free(&rest);
    return s->ended && s->sha256.hex[0];
}

static bool check_intact(file_stream *s, dv_error *err)
{
    if (!read_rest(s, err))
        return false;
    if (!text_equal(s->sha256.hex, batch_file_stored_sha256(&s->file)))
        return archive_reader_blame(s->archived, err);
    return true;
}

static bool commit_copy(const file_stream *s, dv_error *err)
{
    if (!background_sink_flush(s->to_copy, err))
        return false;
    return archive_writer_commit(s->copy, &s->file, err);
}

bool file_stream_finish(file_stream *s, arena *a, batch_file *file, dv_error *err)
{
    if (!read_rest(s, err))
        return false;
    const bool whole = s->file.path ? check_unchanged(s, err) : check_intact(s, err);
    if (!whole)
        return false;
    if (!s->file.path && s->file.rewritten_sha256)
        return true; /* its sha256 and bytes stay those of the delivery */
    s->file.sha256 = arena_copy(a, s->sha256.hex);
    if (s->copy && !commit_copy(s, err))
        return false;
    file->sha256 = s->file.sha256;
    file->bytes = s->position;
    return true;
}

bool file_stream_check_checksum_file(const file_stream *s, dv_error *err)
{
    const char *actual = s->promised.context ? s->promised.hex : s->sha256.hex;
    if (!s->file.checksum || strcasecmp(s->file.checksum, actual) == 0)
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" does not match its checksum file", s->file.name);
    err->cause = CAUSE_WRONG_CHECKSUM;
    error_detail(err, "The checksum file says %s, but the file has %s.", s->file.checksum, actual);
    return error_hint(err, "Have the file or its checksum file delivered again.");
}

void file_stream_find_cause(file_stream *s, dv_error *err)
{
    if (err->code != DV_BAD_INPUT)
        return;
    if (s->file.path)
        (void)check_unchanged(s, err);
    else
        (void)check_intact(s, err);
}

void file_stream_close(file_stream *s)
{
    if (!s)
        return;
    storage_close(s->stored);
    background_sink_free(s->to_copy);
    archive_writer_close(s->copy);
    digest_free(&s->sha256);
    digest_free(&s->promised);
    archive_reader_close(s->archived);
    free(s);
}
