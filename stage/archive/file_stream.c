/* storage -> zstd, for a compressed archive copy -> SHA-256, the checksum file's digest and the
 * archive copy -> caller */
#include "stage/archive/file_stream.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/compression.h"
#include "common/db/db.h"
#include "stage/archive/archive_layout.h"
#include "stage/archive/archive_writer.h"
#include "stage/io/zstd_stream.h"
#include "stage/storage/storage.h"

enum { PIECE_BYTES = 256 << 10, MD5_DIGITS = 32, SHA1_DIGITS = 40 };

typedef struct {
    EVP_MD_CTX *context;
    char hex[2 * EVP_MAX_MD_SIZE + 1];
} running_digest;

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
    zstd_reader *zstd; /* only for a compressed archive copy */
};

static bool digest_start(running_digest *d, const char *algorithm, const char *properties,
                         dv_error *err)
{
    EVP_MD *kind = EVP_MD_fetch(NULL, algorithm, properties);
    d->context = EVP_MD_CTX_new();
    const bool ok = kind && d->context && EVP_DigestInit_ex2(d->context, kind, NULL);
    EVP_MD_free(kind);
    if (!ok)
        return error_set(err, DV_FAILED, "OpenSSL does not offer %s here", algorithm);
    return true;
}

static bool digest_add(running_digest *d, const char *bytes, size_t length, bool last)
{
    if (!d->context)
        return true;
    if (!last)
        return EVP_DigestUpdate(d->context, bytes, length);
    uint8_t sum[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (!EVP_DigestFinal_ex(d->context, sum, &size))
        return false;
    text_hex(sum, size, d->hex);
    return true;
}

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

static bool restore_hint(dv_error *err)
{
    return error_hint(err, "Restore it from a backup of the archive.");
}

static bool damaged(const file_stream *s, dv_error *err)
{
    error_set(err, DV_FAILED, "archived file \"%s\" is damaged", s->path);
    error_detail(err, "Its contents do not have the SHA-256 in its name.");
    return restore_hint(err);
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

static bool read_stored(void *context, buffer *out, size_t most, dv_error *err)
{
    const file_stream *s = context;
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

static bool open_archived(file_stream *s, arena *a, const char *plain, dv_error *err)
{
    dv_error cause = {0};
    s->path = plain;
    storage_result result = storage_open(s->path, &s->stored, &cause);
    if (result == STORAGE_OK)
        return true;
    if (result == STORAGE_MISSING) {
        s->path = arena_printf(a, "%s" COMPRESSION_ARCHIVE_ENDING, plain);
        result = storage_open(s->path, &s->stored, &cause);
    }
    if (result == STORAGE_MISSING) {
        error_set(err, DV_FAILED, "archived file \"%s\" is missing", plain);
        return restore_hint(err);
    }
    if (result != STORAGE_OK) {
        *err = cause;
        return error_context(err, "could not open archived file \"%s\"", plain);
    }
    s->zstd = zstd_reader_new((byte_source){read_stored, s});
    if (!s->zstd)
        return error_system(err, "could not read file \"%s\"", s->path);
    return true;
}

static bool open_file(file_stream *s, arena *a, const model *m, const char *source_name,
                      bool archive, dv_error *err)
{
    if (!s->file.path)
        return open_archived(s, a, archive_path(a, m, source_name, &s->file), err);
    if (!open_delivered(s, err))
        return false;
    if (!archive)
        return true;
    s->copy = archive_writer_open(a, m, source_name, err);
    return s->copy != NULL;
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
    if (!s->zstd)
        return read_stored(s, out, most, err);
    const unpack_result result = zstd_reader_read(s->zstd, out, most, err);
    if (result == UNPACK_DAMAGED)
        return damaged(s, err);
    return result == UNPACK_OK;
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
    if (!digest_add(&s->sha256, bytes.data, bytes.length, s->ended) ||
        !digest_add(&s->promised, bytes.data, bytes.length, s->ended))
        return error_set(err, DV_FAILED, "could not checksum file \"%s\"", s->path);
    if (s->copy)
        return archive_writer_write(s->copy, bytes, err);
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
        return damaged(s, err);
    return true;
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
    if (s->copy && !archive_writer_commit(s->copy, a, &s->file, err))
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
    archive_writer_close(s->copy);
    EVP_MD_CTX_free(s->sha256.context);
    EVP_MD_CTX_free(s->promised.context);
    zstd_reader_free(s->zstd);
    free(s);
}
