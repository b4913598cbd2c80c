/* Whole-file work on the archive, for files that are not being parsed. */
#include "stage/archive/archive.h"

#include <dirent.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "common/model/identifier.h"
#include "stage/archive/archive_writer.h"
#include "stage/io/gunzip.h"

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
    const bool ok = s && file_stream_finish(s, a, file, err) && file_stream_check_promise(s, err);
    file_stream_close(s);
    return ok;
}

static bool digest_content(gunzip *content, uint8_t *digest, dv_error *err)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    buffer piece = {0};
    bool hashed = context && EVP_DigestInit_ex2(context, EVP_sha256(), NULL);
    bool ok = true;
    for (bool more = true; ok && hashed && more; more = piece.length > 0) {
        piece.length = 0;
        ok = gunzip_read(content, &piece, PIECE_BYTES, err);
        hashed = EVP_DigestUpdate(context, piece.data, piece.length);
    }
    hashed = hashed && EVP_DigestFinal_ex(context, digest, NULL);
    buffer_free(&piece);
    EVP_MD_CTX_free(context);
    return ok && (hashed || error_set(err, DV_FAILED, "could not compute a SHA-256"));
}

const char *archive_unpacked_sha256(arena *a, const batch_file *file, dv_error *err)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    batch_file packed = *file;
    file_stream *s = file_stream_open(a, NULL, NULL, file, false, err);
    gunzip *content = s ? gunzip_open(s, file->name, err) : NULL;
    const bool ok = content &&
                    (digest_content(content, digest, err) || file_stream_blame(s, err)) &&
                    file_stream_finish(s, a, &packed, err);
    gunzip_close(content);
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
    batch_file archived = {.name = file->name, .sha256 = file->sha256};
    return read_whole(a, m, source_name, &archived, false, err);
}

bool archive_has(arena *a, const model *m, const char *source_name, const batch_file *file)
{
    const char *path = archive_path(a, m, source_name, file);
    return access(path, F_OK) == 0 ||
           access(arena_printf(a, "%s" ARCHIVE_COMPRESSED, path), F_OK) == 0;
}

void archive_list_others(arena *a, const model *m, const char *source_name, names checksums,
                         names *paths)
{
    const char *path = arena_printf(a, "%s/%s", m->archive, source_name);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    const names known = identifier_sorted(a, checksums);
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        const size_t digits = strspn(entry->d_name, "0123456789abcdef");
        if (digits == (size_t)2 * SHA256_DIGEST_LENGTH &&
            !identifier_among(known, arena_copy_bytes(a, entry->d_name, digits)))
            names_add(a, paths, arena_printf(a, "%s/%s", path, entry->d_name));
    }
    closedir(folder);
}

static const char *cache_path(arena *a, const model *m, const char *source_name)
{
    return arena_printf(a, "%s/cache/%s", m->archive, source_name);
}

const char *archive_cache(arena *a, const model *m, const char *source_name, dv_error *err)
{
    if (!disk_make_folder(a, m->archive, arena_printf(a, "cache/%s", source_name), err))
        return NULL;
    return cache_path(a, m, source_name);
}

void archive_forget(arena *a, const model *m, const char *source_name, const char *name)
{
    (void)unlink(arena_printf(a, "%s/%s", cache_path(a, m, source_name), name));
}

void archive_sweep(arena *a, const model *m, const char *source_name, names keep)
{
    const char *path = cache_path(a, m, source_name);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));)
        if (!names_have(keep, entry->d_name) &&
            !names_have(keep, arena_printf(a, "%s/%s", path, entry->d_name)))
            (void)unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}
