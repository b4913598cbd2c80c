#include "stage/archive/archive_layout.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

#include "common/base/disk.h"

static const char *const ENDINGS[] = {
    [ARCHIVE_PLAIN] = "", [ARCHIVE_DIFFERENCE] = ".dif", [ARCHIVE_WHOLE] = ".zst"};

/* What the SHA-256, its underscore and an ending leave for a file's own name. */
enum { ENDING_BYTES = 4, NAME_BYTES = NAME_MAX - ARCHIVE_SHA256_DIGITS - 1 - ENDING_BYTES };

const char *archive_entry(arena *a, const batch_file *file)
{
    const size_t length = text_valid_length(file->name, strnlen(file->name, NAME_BYTES));
    char *name = arena_copy_bytes(a, file->name, length);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return arena_printf(a, "%s_%s", batch_file_stored_sha256(file), name);
}

bool archive_is_entry(const char *name)
{
    return strspn(name, "0123456789abcdef") == ARCHIVE_SHA256_DIGITS &&
           name[ARCHIVE_SHA256_DIGITS] == '_' && !strchr(name, '/');
}

const char *archive_form_path(arena *a, const char *plain, archive_form form)
{
    return arena_printf(a, "%s%s", plain, ENDINGS[form]);
}

const char *archive_without_ending(arena *a, const char *name)
{
    const char *ending = strrchr(name, '.');
    for (archive_form form = ARCHIVE_PLAIN + 1; form < ARCHIVE_FORMS; form++)
        if (text_equal(ending, ENDINGS[form]))
            return arena_copy_bytes(a, name, (size_t)(ending - name));
    return name;
}

const char *archive_source_folder(arena *a, const model *m, const char *source_name)
{
    return arena_printf(a, "%s/%s", m->archive, source_name);
}

const char *archive_path(arena *a, const model *m, const char *source_name, const batch_file *file)
{
    return arena_printf(a, "%s/%s", archive_source_folder(a, m, source_name),
                        archive_entry(a, file));
}

const char *archive_cache_path(arena *a, const model *m, const char *source_name)
{
    return arena_printf(a, "%s/cache/%s", m->archive, source_name);
}

const char *archive_cache(arena *a, const model *m, const char *source_name, dv_error *err)
{
    if (!disk_make_folder(a, m->archive, arena_printf(a, "cache/%s", source_name), err))
        return NULL;
    return archive_cache_path(a, m, source_name);
}

void archive_forget(arena *a, const model *m, const char *source_name, const char *name)
{
    (void)unlink(arena_printf(a, "%s/%s", archive_cache_path(a, m, source_name), name));
}

void archive_sweep(arena *a, const model *m, const char *source_name, names keep)
{
    const char *path = archive_cache_path(a, m, source_name);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));)
        if (!names_have(keep, entry->d_name) &&
            !names_have(keep, arena_printf(a, "%s/%s", path, entry->d_name)))
            (void)unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}
