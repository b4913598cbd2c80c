/* A file's identity is its size and its time in seconds, as its folder's listing gave them, and
 * a hash of its path. It is streamed from "rclone cat". Before the reader is shown its end, the
 * store is asked about the file again:
 *
 *   identity      bytes read      result
 *   the same      as listed       the end of the file
 *   the same      fewer           an error: the connection was lost
 *   another       any             DV_NOT_READY: it is left for the next run
 *
 * So a reader never takes a part of a file, or a mix of two, for a whole one. */
#include "stage/storage/rclone_storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "common/thread/interrupt.h"
#include "stage/storage/rclone_folders.h"

typedef struct {
    arena *arena;
    const char *path;
    rclone_sighting seen;
    child *cat; /* NULL before the first read */
    int64_t position;
    bool is_whole;
} remote_file;

static uint64_t hash_of(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

bool rclone_storage_was_at(const char *identity, const char *path)
{
    const char *hash = strrchr(identity, '@');
    return hash && strtoull(hash + 1, NULL, 16) == hash_of(path);
}

static void describe(const char *path, const rclone_sighting *seen, stored_status *out)
{
    const rclone_entry *e = &seen->entry;
    *out = (stored_status){.kind = e->is_folder ? STORED_FOLDER : STORED_FILE,
                           .id = {UINT64_MAX, hash_of(path)},
                           .bytes = e->bytes,
                           .modified = e->modified,
                           .changed = e->modified,
                           .listed = seen->listed};
    (void)snprintf(out->identity, sizeof out->identity, "%" PRId64 ":%" PRId64 "@%" PRIx64,
                   e->bytes, e->modified / MICROSECONDS, out->id.number);
}

static storage_result status_of_path(const char *path, stored_status *out, dv_error *err)
{
    rclone_sighting seen;
    const storage_result result = rclone_folders_find(path, &seen, err);
    if (result == STORAGE_OK)
        describe(path, &seen, out);
    return result;
}

static const char *real_folder(arena *a, const char *path)
{
    return arena_printf(a, "%s%s", path, *address_base_name(path) ? "/" : "");
}

static writer_presence find_writer(const char *path)
{
    rclone_sighting seen;
    if (rclone_folders_find(path, &seen, &(dv_error){0}) != STORAGE_OK)
        return WRITER_NONE;
    return seen.access.store.is_bucket ? WRITER_NONE : WRITER_UNKNOWN;
}

static storage_result open_file(const char *path, void **handle, dv_error *err)
{
    rclone_sighting seen;
    const storage_result result = rclone_folders_find(path, &seen, err);
    if (result != STORAGE_OK)
        return result;
    if (seen.entry.is_folder || seen.entry.bytes < 0) {
        error_set(err, DV_FAILED, "%s",
                  seen.entry.is_folder ? "it is a folder" : "the store does not know its size");
        return STORAGE_FAILED;
    }
    arena *a = arena_new();
    remote_file *file = ARENA_NEW(a, remote_file, 1);
    *file = (remote_file){.arena = a, .path = arena_copy(a, path), .seen = seen};
    *handle = file;
    return STORAGE_OK;
}

/* A file that is replaced within the second in which it was written can keep its identity. A second
 * after its listing, that can no longer happen. */
static bool let_its_second_pass(const rclone_sighting *seen, dv_error *err)
{
    if (llabs(seen->listed - seen->entry.modified) > 2 * MICROSECONDS)
        return true;
    return interrupt_sleep_until(seen->listed + MICROSECONDS, err);
}

/* The file as it is now. One that is gone has no bytes and no time. */
static bool look_again(const remote_file *file, rclone_sighting *now, dv_error *err)
{
    *now = file->seen;
    dv_error cause = {0};
    const storage_result result =
        rclone_call_stat(&file->seen.access, file->path, &now->entry, &cause);
    if (result == STORAGE_FAILED) {
        *err = cause;
        return false;
    }
    if (result == STORAGE_OK)
        return true;
    now->entry = (rclone_entry){.bytes = -1};
    if (!rclone_folders_still_has(&file->seen.access, file->path))
        return true;
    error_set(err, DV_FAILED, "it is listed, but cannot be found under that name");
    return error_hint(err,
                      "Remove it if it is a link to nowhere. Rename it if its name is not "
                      "UTF-8, or has control characters.");
}

static bool check_unchanged(const remote_file *file, dv_error *err)
{
    rclone_sighting now;
    if (!look_again(file, &now, err))
        return false;
    if (now.entry.bytes == file->seen.entry.bytes &&
        now.entry.modified == file->seen.entry.modified)
        return true;
    error_set(err, DV_NOT_READY, "it is still changing");
    return error_hint(err, "It is left for the next run.");
}

static bool explain_failure(const remote_file *file, dv_error *err)
{
    const rclone_failure failure =
        rclone_failure_explain(&file->seen.access.store, child_look(file->cat), err);
    if (err->code != DV_FAILED || rclone_failure_is_of_store(failure))
        return false;
    dv_error other = {0};
    if (!check_unchanged(file, &other) &&
        (other.code == DV_NOT_READY || failure == RCLONE_PATH_MISSING))
        *err = other;
    return false;
}

static bool read_file(void *handle, buffer *out, size_t most, dv_error *err)
{
    remote_file *file = handle;
    if (file->is_whole)
        return true;
    if (!file->cat) {
        if (!let_its_second_pass(&file->seen, err))
            return false;
        file->cat = rclone_call_cat(&file->seen.access, file->path);
    }
    const size_t before = out->length;
    if (!byte_source_read(child_output(file->cat), out, most, err))
        return explain_failure(file, err);
    file->position += (int64_t)(out->length - before);
    if (out->length > before && file->position <= file->seen.entry.bytes)
        return true;
    if (!check_unchanged(file, err))
        return false;
    file->is_whole = file->position == file->seen.entry.bytes;
    if (file->is_whole)
        return true;
    error_set(err, DV_FAILED, "the server sent %" PRId64 " bytes, and the file has %" PRId64,
              file->position, file->seen.entry.bytes);
    return error_hint(err, "The next run tries again.");
}

/* Before the first read and after the last, the store need not be asked. */
static bool status_of_open(void *handle, stored_status *out, dv_error *err)
{
    const remote_file *file = handle;
    rclone_sighting now = file->seen;
    if (file->cat && !file->is_whole && !look_again(file, &now, err))
        return false;
    describe(file->path, &now, out);
    return true;
}

static void close_file(void *handle)
{
    remote_file *file = handle;
    child_close(file->cat);
    arena_free(file->arena);
}

const storage_driver RCLONE_STORAGE = {
    .survey = rclone_folders_survey,
    .forget = rclone_folders_forget,
    .list = rclone_folders_list,
    .status = status_of_path,
    .real_folder = real_folder,
    .find_writer = find_writer,
    .open = open_file,
    .read = read_file,
    .status_of_open = status_of_open,
    .close = close_file,
};
