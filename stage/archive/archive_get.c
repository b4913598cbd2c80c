#include "stage/archive/archive_get.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/compression.h"
#include "common/base/disk.h"
#include "stage/archive/archive_layout.h"
#include "stage/archive/archive_reader.h"
#include "stage/io/temp_file.h"

typedef struct {
    const char *temporary;
    const char *path;
    const char *folder;
    int fd;
    uint64_t written;
    char last_byte; /* that is no line end */
} output;

/* The name's folders are kept, since parts may differ in those alone. None of them leads out. */
static const char *name_inside(arena *a, const char *name)
{
    names steps = {0};
    char *rest = arena_copy(a, name);
    for (const char *step = NULL; (step = strsep(&rest, "/"));)
        if (*step && !text_equal(step, "."))
            names_add(a, &steps, text_equal(step, "..") ? "__" : step);
    return steps.count > 0 ? names_join(a, steps, "/") : "_";
}

/* What erasure writes is never packed, and is delimited text, JSON Lines or a JSON array. */
static const char *name_of_rewritten(arena *a, const char *name, char last_byte)
{
    static const char *const NOT_TEXT[] = {".zip", ".tar", ".xlsx", ".parquet", ".json",
                                           ".gpg", ".pgp", ".asc",  ".age"};
    span stem = compression_stem(compression_long_name(a, name));
    bool was_text = true;
    for (size_t i = 0; i < COUNT_OF(NOT_TEXT); i++) {
        if (compression_has_ending(stem, NOT_TEXT[i])) {
            stem.length -= strlen(NOT_TEXT[i]);
            was_text = false;
        }
    }
    const char *ending = last_byte == '}' ? ".jsonl" : ".csv";
    if (last_byte == ']')
        ending = ".json";
    return arena_printf(a, "%.*s%s", (int)stem.length, stem.data,
                        was_text || compression_has_ending(stem, ending) ? "" : ending);
}

static bool write_failed(const output *o, dv_error *err)
{
    return error_system(err, "could not write \"%s\"", o->path);
}

static bool put(void *context, span bytes, dv_error *err)
{
    output *o = context;
    size_t end = bytes.length;
    while (end > 0 && strchr("\r\n", bytes.data[end - 1]))
        end--;
    if (end > 0)
        o->last_byte = bytes.data[end - 1];
    o->written += bytes.length;
    return temp_file_write(o->fd, o->folder, bytes, o->written - bytes.length, err);
}

static bool restore(archive_reader *r, output *o, dv_error *err)
{
    o->fd = open(o->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (o->fd < 0)
        return write_failed(o, err);
    bool ok = archive_reader_copy(r, put, o, err);
    if (ok && !disk_sync_file(o->fd))
        ok = write_failed(o, err);
    close(o->fd);
    return ok;
}

static bool prepare(arena *a, const char *source_folder, const batch_file *file, const char *folder,
                    output *o, dv_error *err)
{
    const char *name = name_inside(a, file->name);
    const char *slash = strrchr(name, '/');
    o->path = arena_printf(a, "%s/%s", folder, name);
    o->folder = folder;
    o->temporary = arena_printf(a, "%s/.dvload-%s", folder, text_random(a));
    archive_reader *r = archive_reader_open(source_folder, archive_entry(a, file), NULL, err);
    if (!r)
        return false;
    bool ok = disk_make_folder(a, folder,
                               arena_copy_bytes(a, name, slash ? (size_t)(slash - name) : 0), err);
    if (ok)
        ok = restore(r, o, err);
    archive_reader_close(r);
    if (file->rewritten_sha256)
        o->path = name_of_rewritten(a, o->path, o->last_byte);
    return ok;
}

static bool check_free(const output *o, dv_error *err)
{
    struct stat status;
    if (lstat(o->path, &status) != 0)
        return errno == ENOENT || write_failed(o, err);
    error_set(err, DV_FAILED, "file \"%s\" already exists", o->path);
    return error_hint(err, "Move it away, or name another folder with -o.");
}

bool archive_get(arena *a, const char *source_folder, const batch_file *files, size_t count,
                 const char *folder, names *paths, dv_error *err)
{
    output *outputs = ARENA_NEW(a, output, count + 1);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = prepare(a, source_folder, &files[i], folder, &outputs[i], err);
        if (ok)
            ok = check_free(&outputs[i], err);
    }
    for (const output *o = outputs; o->temporary; o++) {
        /* Once more, since two parts may have come to the same name. */
        if (ok)
            ok = check_free(o, err);
        if (ok)
            ok = disk_rename(o->temporary, o->path, err);
        if (ok)
            names_add(a, paths, o->path);
        else
            (void)unlink(o->temporary);
    }
    return ok;
}
