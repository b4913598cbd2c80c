/* read -> zstd, for a compressed archive copy -> SHA-256, promised digest, archive copy -> caller
 */
#include "stage/archive/file_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>
#include <zstd.h>

#include "stage/archive/archive_writer.h"
#include "stage/stage.h"

enum { PIECE_BYTES = 256 << 10, MD5_DIGITS = 32, SHA1_DIGITS = 40 };

typedef struct {
    EVP_MD_CTX *context;
    char hex[2 * EVP_MAX_MD_SIZE + 1];
} digest;

struct file_stream {
    batch_file file;
    const char *path;
    int fd;
    struct stat opened;
    _Atomic int64_t position;
    bool ended;
    digest sha256;
    digest promised; /* only if the checksum file has another kind than SHA-256 */
    archive_writer *copy;

    ZSTD_DCtx *zstd;
    buffer packed;
    size_t packed_used;
    bool frame_open;
};

const char *file_stream_identity(arena *a, const struct stat *status)
{
    return arena_printf(a, "%jd:%ju:%jd.%09ld:%jd.%09ld", (intmax_t)status->st_size,
                        (uintmax_t)status->st_ino, (intmax_t)status->st_mtim.tv_sec,
                        status->st_mtim.tv_nsec, (intmax_t)status->st_ctim.tv_sec,
                        status->st_ctim.tv_nsec);
}

static bool digest_start(digest *d, const char *algorithm, const char *properties, dv_error *err)
{
    EVP_MD *kind = EVP_MD_fetch(NULL, algorithm, properties);
    d->context = EVP_MD_CTX_new();
    const bool ok = kind && d->context && EVP_DigestInit_ex2(d->context, kind, NULL);
    EVP_MD_free(kind);
    return ok || error_set(err, DV_FAILED, "OpenSSL does not offer %s here", algorithm);
}

static bool digest_add(digest *d, const char *bytes, size_t length, bool last)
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

static bool same_time(struct timespec x, struct timespec y)
{
    return x.tv_sec == y.tv_sec && x.tv_nsec == y.tv_nsec;
}

static bool unchanged(const file_stream *s, dv_error *err)
{
    struct stat now;
    if (fstat(s->fd, &now) != 0)
        return error_system(err, "could not read file \"%s\"", s->path);
    return (now.st_size == s->opened.st_size && same_time(now.st_mtim, s->opened.st_mtim) &&
            same_time(now.st_ctim, s->opened.st_ctim)) ||
           not_ready(s, err);
}

static bool open_path(file_stream *s, const char *path)
{
    /* Without O_NONBLOCK, a named pipe in the file's place would stop the run for ever. */
    s->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return s->fd >= 0 && fstat(s->fd, &s->opened) == 0;
}

static bool open_delivered(file_stream *s, arena *a, dv_error *err)
{
    s->path = s->file.path;
    if (!open_path(s, s->path)) {
        /* EWOULDBLOCK: a file server holds a write lease for its client. */
        if (s->file.identity && (errno == ENOENT || errno == EWOULDBLOCK))
            return not_ready(s, err);
        return error_system(err, "could not open file \"%s\"", s->path);
    }
    if (s->file.identity && !text_equal(s->file.identity, file_stream_identity(a, &s->opened)))
        return not_ready(s, err);
    return S_ISREG(s->opened.st_mode) ||
           error_set(err, DV_FAILED, "\"%s\" is not a regular file", s->path);
}

static bool open_archived(file_stream *s, arena *a, const char *path, dv_error *err)
{
    s->path = path;
    if (open_path(s, path))
        return true;
    const char *packed = arena_printf(a, "%s" ARCHIVE_COMPRESSED, path);
    if (errno == ENOENT && open_path(s, packed)) {
        s->path = packed;
        s->zstd = ZSTD_createDCtx();
        return s->zstd || error_system(err, "could not read file \"%s\"", packed);
    }
    if (errno != ENOENT)
        return error_system(err, "could not open archived file \"%s\"", path);
    error_set(err, DV_FAILED, "archived file \"%s\" is missing", path);
    return restore_hint(err);
}

static bool start_copy(file_stream *s, arena *a, const model *m, const char *source_name,
                       dv_error *err)
{
    char magic[2];
    const bool compress = m->compress_archive && !(pread(s->fd, magic, sizeof magic, 0) == 2 &&
                                                   memcmp(magic, GZIP_MAGIC, sizeof magic) == 0);
    s->copy = archive_writer_open(a, m, source_name, compress, err);
    return s->copy != NULL;
}

file_stream *file_stream_open(arena *a, const model *m, const char *source_name,
                              const batch_file *file, bool archive, dv_error *err)
{
    file_stream *s = memory_new(1, sizeof *s);
    s->file = *file;
    s->fd = -1;
    const bool opened =
        file->path
            ? open_delivered(s, a, err) && (!archive || start_copy(s, a, m, source_name, err))
            : open_archived(s, a, archive_path(a, m, source_name, file), err);
    if (!opened || !start_digests(s, err)) {
        file_stream_close(s);
        return NULL;
    }
    (void)posix_fadvise(s->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return s;
}

static bool read_plain(file_stream *s, buffer *out, size_t most, dv_error *err)
{
    char *room = buffer_reserve(out, most);
    ssize_t count = 0;
    do
        count = read(s->fd, room, most);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        return error_system(err, "could not read file \"%s\"", s->path);
    out->length += (size_t)count;
    return true;
}

static bool read_packed(file_stream *s, buffer *out, size_t most, dv_error *err)
{
    ZSTD_outBuffer plain = {buffer_reserve(out, most), most, 0};
    while (plain.pos == 0) {
        if (s->packed_used == s->packed.length) {
            s->packed_used = s->packed.length = 0;
            if (!read_plain(s, &s->packed, PIECE_BYTES, err))
                return false;
            if (s->packed.length == 0 && !s->frame_open)
                break;
        }
        ZSTD_inBuffer in = {s->packed.data, s->packed.length, s->packed_used};
        const size_t wanted = ZSTD_decompressStream(s->zstd, &plain, &in);
        if (ZSTD_isError(wanted) || (in.size == 0 && plain.pos == 0))
            return damaged(s, err);
        s->packed_used = in.pos;
        s->frame_open = wanted > 0;
    }
    out->length += plain.pos;
    return true;
}

bool file_stream_read(file_stream *s, buffer *out, size_t most, dv_error *err)
{
    if (s->ended)
        return true;
    const size_t before = out->length;
    if (!interrupt_check(err) || !(s->zstd ? read_packed : read_plain)(s, out, most, err))
        return false;
    const char *bytes = out->data + before;
    const size_t length = out->length - before;
    s->ended = length == 0;
    s->position += (int64_t)length;
    if (s->file.path && s->position > s->opened.st_size)
        return not_ready(s, err);
    if (!digest_add(&s->sha256, bytes, length, s->ended) ||
        !digest_add(&s->promised, bytes, length, s->ended))
        return error_set(err, DV_FAILED, "could not checksum file \"%s\"", s->path);
    return !s->copy || archive_writer_write(s->copy, bytes, length, err);
}

int64_t file_stream_position(const file_stream *s)
{
    return s->position;
}

static bool read_rest(file_stream *s, dv_error *err)
{
    buffer rest = {0};
    while (!s->ended && file_stream_read(s, &rest, PIECE_BYTES, err))
        rest.length = 0;
    buffer_free(&rest);
    return s->ended && s->sha256.hex[0];
}

static bool intact(file_stream *s, dv_error *err)
{
    return read_rest(s, err) && (text_equal(s->sha256.hex, s->file.sha256) || damaged(s, err));
}

bool file_stream_finish(file_stream *s, arena *a, batch_file *file, dv_error *err)
{
    if (!(s->file.path ? read_rest(s, err) && unchanged(s, err) : intact(s, err)))
        return false;
    s->file.sha256 = arena_copy(a, s->sha256.hex);
    if (s->copy && !archive_writer_commit(s->copy, a, &s->file, err))
        return false;
    file->sha256 = s->file.sha256;
    file->bytes = s->position;
    return true;
}

bool file_stream_check_promise(const file_stream *s, dv_error *err)
{
    const char *actual = s->promised.context ? s->promised.hex : s->sha256.hex;
    if (!s->file.checksum || strcasecmp(s->file.checksum, actual) == 0)
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" does not match its checksum file", s->file.name);
    err->cause = CAUSE_WRONG_CHECKSUM;
    error_detail(err, "The checksum file says %s, but the file has %s.", s->file.checksum, actual);
    return error_hint(err, "Have the file or its checksum file delivered again.");
}

bool file_stream_blame(file_stream *s, dv_error *err)
{
    if (err->code == DV_BAD_INPUT)
        (void)(s->file.path ? unchanged(s, err) : intact(s, err));
    return false;
}

void file_stream_close(file_stream *s)
{
    if (!s)
        return;
    if (s->fd >= 0)
        close(s->fd);
    archive_writer_close(s->copy);
    EVP_MD_CTX_free(s->sha256.context);
    EVP_MD_CTX_free(s->promised.context);
    ZSTD_freeDCtx(s->zstd);
    buffer_free(&s->packed);
    free(s);
}
