/* Whole-file work on the archive, for files that are not being parsed. */
#include "stage/archive.h"

#include <dirent.h>
#include <unistd.h>

#include "stage/archive_copy.h"
#include "stage/stored.h"

static bool read_whole(arena *a, const model *m, const char *source_name, batch_file *file,
                       bool archive, dv_error *err)
{
    stored *s = stored_open(a, m, source_name, file, archive, err);
    const bool ok = s && stored_finish(s, a, file, err);
    stored_close(s);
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

bool archive_check(arena *a, const model *m, const char *source_name, const batch_file *file,
                   dv_error *err)
{
    batch_file archived = {.name = file->name, .sha256 = file->sha256};
    return read_whole(a, m, source_name, &archived, false, err);
}

static const char *cache_path(arena *a, const model *m, const char *source_name)
{
    return arena_printf(a, "%s/cache/%s", m->archive, source_name);
}

const char *archive_cache(arena *a, const model *m, const char *source_name, dv_error *err)
{
    const char *path = cache_path(a, m, source_name);
    return archive_make_folder(a, path, err) ? path : NULL;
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
