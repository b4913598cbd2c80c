#include "stage/archive/archive_layout.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

#include "common/base/compression.h"
#include "common/base/disk.h"

/* What the SHA-256, its underscore and the ending leave for a file's own name. */
enum { NAME_BYTES = NAME_MAX - 65 - (sizeof COMPRESSION_ARCHIVE_ENDING - 1) };

const char *archive_path(arena *a, const model *m, const char *source_name, const batch_file *file)
{
    const size_t length = text_valid_length(file->name, strnlen(file->name, NAME_BYTES));
    char *name = arena_copy_bytes(a, file->name, length);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return arena_printf(a, "%s/%s/%s_%s", m->archive, source_name, batch_file_stored_sha256(file),
                        name);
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
