#include "stage/archive/archive_folder.h"

#include <stdlib.h>

#include "stage/storage/storage.h"

enum { DIGITS = 64 };

static int by_path(const void *x, const void *y)
{
    return strcmp(((const archived_file *)x)->path, ((const archived_file *)y)->path);
}

bool archive_list(arena *a, const model *m, const char *source_name, archived_files *out,
                  dv_error *err)
{
    *out = (archived_files){0};
    const char *folder = arena_printf(a, "%s/%s", m->archive, source_name);
    stored_status status;
    if (storage_status(folder, &status, &(dv_error){0}) == STORAGE_MISSING)
        return true;
    stored_entries entries;
    if (!storage_list(a, folder, &entries, err))
        return error_context(err, "could not list folder \"%s\"", folder);
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = entries.items[i].name;
        const char *path = arena_printf(a, "%s/%s", folder, name);
        if (strspn(name, "0123456789abcdef") != DIGITS || name[DIGITS] != '_' ||
            storage_status(path, &status, &(dv_error){0}) != STORAGE_OK)
            continue;
        char *own = arena_copy(a, name + DIGITS + 1);
        char *ending = strrchr(own, '.');
        if (text_equal(ending, ".zst"))
            *ending = '\0';
        *ARENA_PUSH(a, out->items, out->count) = (archived_file){
            path, {.name = own, .sha256 = arena_copy_bytes(a, name, DIGITS)}, status.bytes};
    }
    if (out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, by_path);
    return true;
}
