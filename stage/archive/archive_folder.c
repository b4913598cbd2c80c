#include "stage/archive/archive_folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "stage/archive/archive.h"
#include "stage/archive/chain_ends.h"
#include "stage/storage/storage.h"

static void set_entry(arena *a, archived_file *f, const char *entry)
{
    f->entry = entry;
    f->file = (batch_file){.name = entry + ARCHIVE_SHA256_DIGITS + 1,
                           .sha256 = arena_copy_bytes(a, entry, ARCHIVE_SHA256_DIGITS)};
}

/* A file that cannot be read may be a base, or need one, so it is a failure. */
static storage_result describe(arena *a, const char *path, const char *entry, archived_file *out,
                               dv_error *err)
{
    stored_status status;
    const storage_result result = storage_status(path, &status, err);
    if (result != STORAGE_OK || status.kind != STORED_FILE)
        return result == STORAGE_OK ? STORAGE_MISSING : result;
    *out = (archived_file){.path = path, .stored_bytes = status.bytes, .modified = status.modified};
    set_entry(a, out, entry);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_system(err, "could not open it");
        return STORAGE_FAILED;
    }
    packed_header h;
    out->is_packed = packed_header_read(fd, entry, &h);
    close(fd);
    out->sketch = h.sketch;
    out->base = *h.base ? arena_copy(a, h.base) : NULL;
    return STORAGE_OK;
}

bool archive_find(arena *a, const char *folder, const char *entry, archived_file *out)
{
    if (!archive_is_entry(entry))
        return false;
    const char *plain = arena_printf(a, "%s/%s", folder, entry);
    dv_error ignored;
    for (archive_form form = 0; form < ARCHIVE_FORMS; form++)
        if (describe(a, archive_form_path(a, plain, form), entry, out, &ignored) == STORAGE_OK)
            return true;
    return false;
}

static int by_entry(const void *x, const void *y)
{
    return strcmp(((const archived_file *)x)->entry, ((const archived_file *)y)->entry);
}

archived_file *archive_base_of(archived_files all, const archived_file *f)
{
    if (!f->base)
        return NULL;
    return bsearch(&(archived_file){.entry = f->base}, all.items, all.count, sizeof *f, by_entry);
}

static void trace_chains(archived_files all)
{
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, by_entry);
    for (archived_file *f = all.items; f < all.items + all.count; f++) {
        f->depth = 0;
        for (archived_file *base = archive_base_of(all, f); base && f->depth <= MOST_DIFFERENCES;
             base = archive_base_of(all, base)) {
            base->is_base = true;
            f->depth++;
        }
    }
    /* After a kill, one entry may be there in two forms. */
    for (size_t i = 1; i < all.count; i++)
        if (by_entry(&all.items[i - 1], &all.items[i]) == 0)
            all.items[i].is_base = all.items[i - 1].is_base |= all.items[i].is_base;
}

bool archive_scan(arena *a, const model *m, const char *source_name, archived_files *out,
                  dv_error *err)
{
    *out = (archived_files){0};
    const char *folder = archive_source_folder(a, m, source_name);
    stored_status status;
    dv_error cause = {0};
    if (storage_status(folder, &status, &cause) == STORAGE_MISSING)
        return true;
    stored_entries entries;
    if (!storage_list(a, folder, &entries, err))
        return error_context(err, "could not list folder \"%s\"", folder);
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = entries.items[i].name;
        const char *path = arena_printf(a, "%s/%s", folder, name);
        archived_file f;
        const storage_result result =
            archive_is_entry(name) ? describe(a, path, name, &f, &cause) : STORAGE_MISSING;
        if (result == STORAGE_MISSING)
            continue;
        if (result != STORAGE_OK)
            return error_set(err, DV_FAILED, "archived file \"%s\": %s", path, cause.message);
        if (f.is_packed)
            set_entry(a, &f, archive_without_ending(a, name));
        *ARENA_PUSH(a, out->items, out->count) = f;
    }
    trace_chains(*out);
    return true;
}

bool archive_identify(arena *a, archived_file *f, dv_error *err)
{
    const char *shorter = archive_without_ending(a, f->entry);
    if (f->is_packed || text_equal(shorter, f->entry))
        return true;
    batch_file raw = {.name = f->file.name, .path = f->path};
    if (!archive_checksum(a, &raw, err))
        return false;
    if (!text_equal(raw.sha256, f->file.sha256))
        set_entry(a, f, shorter);
    return true;
}

bool archive_describe(arena *a, const char *path, archived_file *out, dv_error *err)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (!archive_is_entry(name))
        return error_set(err, DV_USAGE, "\"%s\" is neither a batch id nor an archived file", path);
    dv_error cause = {.message = "it is not a regular file"};
    if (describe(a, path, name, out, &cause) != STORAGE_OK)
        return error_set(err, DV_FAILED, "archived file \"%s\": %s", path, cause.message);
    if (out->is_packed)
        set_entry(a, out, archive_without_ending(a, name));
    return archive_identify(a, out, err);
}

bool archive_list(arena *a, const model *m, const char *source_name, archived_files *out,
                  dv_error *err)
{
    if (!archive_scan(a, m, source_name, out, err))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (!archive_identify(a, &out->items[i], err))
            return false;
    trace_chains(*out);
    return true;
}

int64_t archive_folder_bytes(const model *m, const char *source_name)
{
    arena *a = arena_new();
    const char *folder = archive_source_folder(a, m, source_name);
    stored_entries entries = {0};
    dv_error ignored = {0};
    int64_t bytes = 0;
    (void)storage_list(a, folder, &entries, &ignored);
    for (size_t i = 0; i < entries.count; i++) {
        stored_status status;
        const char *path = arena_printf(a, "%s/%s", folder, entries.items[i].name);
        if (storage_status(path, &status, &ignored) == STORAGE_OK && status.kind == STORED_FILE)
            bytes += status.bytes;
    }
    arena_free(a);
    return bytes;
}
