#include "vault/baseline/checked_file.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "common/thread/interrupt.h"
#include "vault/baseline/baseline.h"

struct checked_file {
    FILE *stream;
    const char *path;
    bool is_temporary;
    const char *expected; /* NULL once the end has been checked */
    EVP_MD_CTX *digest;
    char hex[2 * SHA256_DIGEST_LENGTH + 1];
};

static checked_file *start(FILE *stream, const char *path)
{
    checked_file *f = memory_new(1, sizeof *f);
    *f = (checked_file){.stream = stream, .path = path, .digest = EVP_MD_CTX_new()};
    if (!f->digest || !EVP_DigestInit_ex(f->digest, EVP_sha256(), NULL))
        memory_exhausted();
    return f;
}

static void add_to_digest(checked_file *f, const char *bytes, size_t length)
{
    if (!EVP_DigestUpdate(f->digest, bytes, length))
        memory_exhausted();
}

static const char *end_digest(checked_file *f)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!EVP_DigestFinal_ex(f->digest, digest, NULL))
        memory_exhausted();
    text_hex(digest, sizeof digest, f->hex);
    return f->hex;
}

checked_file *checked_file_open(const char *path, const char *sha256, dv_error *err)
{
    FILE *stream = fopen(path, "re");
    if (!stream) {
        if (errno == ENOENT)
            baseline_refuse_file(path, "missing", err);
        else
            error_system(err, "could not open \"%s\"", path);
        return NULL;
    }
    checked_file *f = start(stream, path);
    f->expected = sha256;
    return f;
}

static bool read_bytes(void *context, buffer *out, size_t most, dv_error *err)
{
    checked_file *f = context;
    if (!interrupt_check(err))
        return false;
    char *room = buffer_reserve(out, most);
    const size_t length = fread(room, 1, most, f->stream);
    if (ferror(f->stream))
        return error_system(err, "could not read \"%s\"", f->path);
    out->length += length;
    if (length > 0)
        add_to_digest(f, room, length);
    if (length > 0 || !f->expected)
        return true;
    const bool is_intact = text_equal(end_digest(f), f->expected);
    f->expected = NULL;
    return is_intact ? true : baseline_refuse_file(f->path, "damaged", err);
}

byte_source checked_file_bytes(checked_file *f)
{
    return (byte_source){read_bytes, f};
}

checked_file *checked_file_create(arena *a, const model *m, dv_error *err)
{
    if (!disk_make_folder(a, m->archive, BASELINE_FOLDER, err))
        return NULL;
    const char *path = arena_printf(a, "%s/" BASELINE_FOLDER "/%s.new", m->archive, text_random(a));
    const int fd = disk_create(path);
    if (fd < 0) {
        error_system(err, "could not write \"%s\"", path);
        return NULL;
    }
    FILE *stream = fdopen(fd, "w");
    if (!stream)
        memory_exhausted();
    checked_file *f = start(stream, path);
    f->is_temporary = true;
    return f;
}

bool checked_file_write(checked_file *f, span bytes, dv_error *err)
{
    add_to_digest(f, bytes.data, bytes.length);
    if (fwrite(bytes.data, 1, bytes.length, f->stream) != bytes.length)
        return error_system(err, "could not write \"%s\"", f->path);
    return true;
}

const char *checked_file_sha256(checked_file *f, arena *a)
{
    return arena_copy(a, end_digest(f));
}

bool checked_file_commit(checked_file *f, const char *path, dv_error *err)
{
    if (fflush(f->stream) != 0 || !disk_sync_and_rename(fileno(f->stream), f->path, path))
        return error_system(err, "could not write \"%s\"", f->path);
    f->is_temporary = false;
    return disk_sync_parent(path, err);
}

void checked_file_close(checked_file *f)
{
    if (!f)
        return;
    (void)fclose(f->stream);
    if (f->is_temporary)
        (void)unlink(f->path);
    EVP_MD_CTX_free(f->digest);
    free(f);
}
