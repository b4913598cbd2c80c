#include "stage/archive/archive.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "common/base/compression.h"
#include "common/model/identifier.h"
#include "stage/archive/file_stream.h"
#include "stage/io/gunzip.h"
#include "stage/storage/storage.h"

enum { PIECE_BYTES = 256 << 10 };

static bool read_whole(arena *a, const model *m, const char *source_name, batch_file *file,
                       bool archive, dv_error *err)
{
    file_stream *s = file_stream_open(a, m, source_name, file, archive, err);
    const bool ok = s && file_stream_finish(s, a, file, err);
    file_stream_close(s);
    return ok;
}

bool archive_checksum(arena *a, batch_file *file, dv_error *err)
{
    return read_whole(a, NULL, NULL, file, false, err);
}

bool archive_store(arena *a, const model *m, const char *source_name, batch_file *file,
                   dv_error *err)
{
    return read_whole(a, m, source_name, file, true, err);
}

bool archive_store_checked(arena *a, const model *m, const char *source_name, batch_file *file,
                           dv_error *err)
{
    file_stream *s = file_stream_open(a, m, source_name, file, true, err);
    const bool ok =
        s && file_stream_finish(s, a, file, err) && file_stream_check_checksum_file(s, err);
    file_stream_close(s);
    return ok;
}

static bool digest_failed(dv_error *err)
{
    return error_set(err, DV_FAILED, "could not compute a SHA-256");
}

static bool digest_all(byte_source from, EVP_MD_CTX *context, buffer *piece, uint8_t *digest,
                       dv_error *err)
{
    if (!context || !EVP_DigestInit_ex2(context, EVP_sha256(), NULL))
        return digest_failed(err);
    do {
        piece->length = 0;
        if (!byte_source_read(from, piece, PIECE_BYTES, err))
            return false;
        if (!EVP_DigestUpdate(context, piece->data, piece->length))
            return digest_failed(err);
    } while (piece->length > 0);
    if (!EVP_DigestFinal_ex(context, digest, NULL))
        return digest_failed(err);
    return true;
}

static bool digest_contents(file_stream *s, const char *name, uint8_t *digest, dv_error *err)
{
    gunzip *contents = gunzip_open(file_stream_bytes(s), name, err);
    if (!contents)
        return false;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    buffer piece = {0};
    const bool ok = digest_all(gunzip_bytes(contents), context, &piece, digest, err);
    if (!ok)
        file_stream_find_cause(s, err);
    buffer_free(&piece);
    EVP_MD_CTX_free(context);
    gunzip_close(contents);
    return ok;
}

const char *archive_unpacked_sha256(arena *a, const batch_file *file, dv_error *err)
{
    file_stream *s = file_stream_open(a, NULL, NULL, file, false, err);
    if (!s)
        return NULL;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    batch_file packed = *file;
    const bool ok =
        digest_contents(s, file->name, digest, err) && file_stream_finish(s, a, &packed, err);
    file_stream_close(s);
    if (!ok)
        return NULL;
    char *hex = ARENA_NEW(a, char, 2 * sizeof digest + 1);
    text_hex(digest, sizeof digest, hex);
    return hex;
}

bool archive_check(arena *a, const model *m, const char *source_name, const batch_file *file,
                   dv_error *err)
{
    batch_file archived = {.name = file->name, .sha256 = batch_file_stored_sha256(file)};
    return read_whole(a, m, source_name, &archived, false, err);
}

static bool exists(const char *path)
{
    stored_status status;
    return storage_status(path, &status, &(dv_error){0}) == STORAGE_OK;
}

bool archive_has(arena *a, const model *m, const char *source_name, const batch_file *file)
{
    const char *path = archive_path(a, m, source_name, file);
    return exists(path) || exists(arena_printf(a, "%s" COMPRESSION_ARCHIVE_ENDING, path));
}

void archive_list_others(arena *a, const model *m, const char *source_name, names checksums,
                         names *paths)
{
    const char *folder = arena_printf(a, "%s/%s", m->archive, source_name);
    stored_entries entries;
    if (!storage_list(a, folder, &entries, &(dv_error){0}))
        return;
    const names known = identifier_sorted(a, checksums);
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = entries.items[i].name;
        const size_t digits = strspn(name, "0123456789abcdef");
        if (digits == (size_t)2 * SHA256_DIGEST_LENGTH &&
            !identifier_among(known, arena_copy_bytes(a, name, digits)))
            names_add(a, paths, arena_printf(a, "%s/%s", folder, name));
    }
}
