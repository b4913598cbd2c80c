#include "stage/archive/archive.h"

#include "common/base/compression.h"
#include "common/model/identifier.h"
#include "stage/archive/archive_folder.h"
#include "stage/archive/archive_reader.h"
#include "stage/archive/digest.h"
#include "stage/archive/file_stream.h"
#include "stage/io/decompress.h"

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

static bool digest_contents(file_stream *s, const char *name, char *hex, dv_error *err)
{
    decompressor *contents = decompress_open(file_stream_bytes(s),
                                             compression_of_name((span){name, strlen(name)}), name);
    const bool ok = digest_stream(decompress_bytes(contents), NULL, NULL, hex, err);
    if (!ok)
        file_stream_find_cause(s, err);
    decompress_close(contents);
    return ok;
}

const char *archive_unpacked_sha256(arena *a, const batch_file *file, dv_error *err)
{
    file_stream *s = file_stream_open(a, NULL, NULL, file, false, err);
    if (!s)
        return NULL;
    char digest[DIGEST_HEX_BYTES];
    batch_file packed = *file;
    const bool ok =
        digest_contents(s, file->name, digest, err) && file_stream_finish(s, a, &packed, err);
    file_stream_close(s);
    return ok ? arena_copy(a, digest) : NULL;
}

bool archive_check(arena *a, const model *m, const char *source_name, const batch_file *file,
                   dv_error *err)
{
    batch_file archived = {.name = file->name, .sha256 = batch_file_stored_sha256(file)};
    return read_whole(a, m, source_name, &archived, false, err);
}

bool archive_has(arena *a, const model *m, const char *source_name, const batch_file *file)
{
    archive_reader *r = archive_reader_open(archive_source_folder(a, m, source_name),
                                            archive_entry(a, file), NULL, &(dv_error){0});
    archive_reader_close(r);
    return r != NULL;
}

void archive_list_others(arena *a, const model *m, const char *source_name, names checksums,
                         names *paths)
{
    archived_files all;
    if (!archive_scan(a, m, source_name, &all, &(dv_error){0}))
        return;
    const names known = identifier_sorted(a, checksums);
    bool *is_needed = ARENA_NEW(a, bool, all.count + 1);
    for (size_t i = 0; i < all.count; i++) {
        if (!identifier_among(known, all.items[i].file.sha256))
            continue;
        for (const archived_file *f = &all.items[i]; f && !is_needed[f - all.items];
             f = archive_base_of(all, f))
            is_needed[f - all.items] = true;
    }
    for (size_t i = 0; i < all.count; i++)
        if (!is_needed[i])
            names_add(a, paths, all.items[i].path);
}
