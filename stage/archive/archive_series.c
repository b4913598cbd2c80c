#include "stage/archive/archive_series.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "stage/archive/archive.h"
#include "stage/archive/archive_writer.h"

struct archive_series {
    arena *arena;
    const model *model;
    const char *source_name;
    archive_writer *copy; /* NULL between files */
    EVP_MD_CTX *digest;
};

archive_series *archive_series_open(const model *m, const char *source_name)
{
    archive_series *s = memory_new(1, sizeof *s);
    *s = (archive_series){arena_new(), m, source_name, NULL, EVP_MD_CTX_new()};
    if (!s->digest)
        memory_exhausted();
    return s;
}

bool archive_series_write(archive_series *s, span bytes, dv_error *err)
{
    if (!s->copy) {
        s->copy = archive_writer_open(s->arena, s->model, s->source_name, err);
        if (!s->copy)
            return false;
        EVP_DigestInit_ex2(s->digest, EVP_sha256(), NULL);
    }
    EVP_DigestUpdate(s->digest, bytes.data, bytes.length);
    return archive_writer_write(s->copy, bytes, err);
}

const char *archive_series_commit(archive_series *s, arena *a, const char *name, dv_error *err)
{
    if (!archive_series_write(s, (span){"", 0}, err))
        return NULL;
    uint8_t sum[SHA256_DIGEST_LENGTH];
    EVP_DigestFinal_ex(s->digest, sum, NULL);
    char *hex = ARENA_NEW(a, char, 2 * sizeof sum + 1);
    text_hex(sum, sizeof sum, hex);
    const batch_file file = {.name = name, .sha256 = hex};
    const bool ok = archive_writer_commit(s->copy, a, &file, err);
    archive_series_discard(s);
    return ok && archive_check(a, s->model, s->source_name, &file, err) ? hex : NULL;
}

void archive_series_discard(archive_series *s)
{
    archive_writer_close(s->copy);
    s->copy = NULL;
}

void archive_series_close(archive_series *s)
{
    if (!s)
        return;
    archive_series_discard(s);
    EVP_MD_CTX_free(s->digest);
    arena_free(s->arena);
    free(s);
}
