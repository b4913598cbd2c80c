#include "vault/rename/rename_archive.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "stage/archive/archive_layout.h"
#include "vault/baseline/baseline.h"
#include "vault/rename/rename_log.h"
#include "vault/replay/surrogate_keys.h"

static const char *note_path(arena *a, const model *m)
{
    return arena_printf(a, "%s/.renaming", m->archive);
}

bool rename_archive_announce(arena *a, const model *m, size_t log_length, dv_error *err)
{
    const char *path = note_path(a, m);
    const int fd = disk_create(path);
    if (fd < 0)
        return error_system(err, "could not write \"%s\"", path);
    bool ok = dprintf(fd, "%zu\n", log_length) > 0 && disk_sync_file(fd);
    if (!ok)
        error_system(err, "could not write \"%s\"", path);
    close(fd);
    if (ok)
        ok = disk_sync_parent(path, err);
    return ok;
}

bool rename_archive_is_unfinished(arena *a, const model *m)
{
    return access(note_path(a, m), F_OK) == 0;
}

/* A note that was not written whole comes from a rename that did not begin. */
static bool read_note(const char *path, size_t *first, dv_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_system(err, "could not read \"%s\"", path);
    char line[32];
    const bool is_whole = fgets(line, sizeof line, file) && strchr(line, '\n');
    (void)fclose(file);
    *first = is_whole ? strtoul(line, NULL, 10) : SIZE_MAX;
    return true;
}

/* For a new name that has had a delivery before it got its renamed_from. */
static bool merge_folder(arena *a, const char *from, const char *to, dv_error *err)
{
    DIR *folder = opendir(from);
    if (!folder)
        return error_system(err, "could not open \"%s\"", from);
    bool ok = true;
    for (const struct dirent *entry = NULL; ok && (entry = readdir(folder));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            ok = disk_rename(arena_printf(a, "%s/%s", from, entry->d_name),
                             arena_printf(a, "%s/%s", to, entry->d_name), err);
    closedir(folder);
    if (ok && rmdir(from) != 0)
        return error_system(err, "could not remove \"%s\"", from);
    return ok;
}

/* What is not there has been moved, or never was. */
static bool move(arena *a, const char *from, const char *to, dv_error *err)
{
    if (rename(from, to) == 0)
        return disk_sync_parent(to, err);
    if (errno == ENOENT)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return error_system(err, "could not move \"%s\" to \"%s\"", from, to);
    return merge_folder(a, from, to, err);
}

static bool move_files(arena *a, const model *m, renaming r, dv_error *err)
{
    if (!r.is_source)
        return move(a, surrogate_keys_path(a, m, r.from), surrogate_keys_path(a, m, r.to), err);
    if (!move(a, archive_source_folder(a, m, r.from), archive_source_folder(a, m, r.to), err))
        return false;
    return move(a, archive_cache_path(a, m, r.from), archive_cache_path(a, m, r.to), err);
}

bool rename_archive_finish(const warehouse *w, arena *a, names log, bool is_holder, dv_error *err)
{
    const char *path = note_path(a, w->model);
    size_t first = 0;
    if (!rename_archive_is_unfinished(a, w->model))
        return true;
    if (!read_note(path, &first, err))
        return false;
    for (size_t i = first; i < log.count; i++)
        if (!move_files(a, w->model, rename_log_entry(a, log.items[i]), err))
            return error_hint(err,
                              "Remove the cause. The next \"dvload run\" finishes the rename.");
    if (is_holder && !baseline_sweep(w, a, err))
        return false;
    if (unlink(path) != 0)
        return error_system(err, "could not remove \"%s\"", path);
    return disk_sync_parent(path, err);
}
