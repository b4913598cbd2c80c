#include "stage/storage/storage.h"

#include <stdlib.h>

#include "common/base/address.h"
#include "stage/io/temp_file.h"
#include "stage/storage/local_storage.h"
#include "stage/storage/rclone_storage.h"

struct stored_file {
    const storage_driver *driver;
    void *handle;
};

static const storage_driver *driver_for(const char *path)
{
    return address_is_remote(path) ? &RCLONE_STORAGE : &LOCAL_STORAGE;
}

void storage_survey(const char *folder, size_t depth, int64_t timeout_seconds)
{
    const storage_driver *driver = driver_for(folder);
    if (driver->survey)
        driver->survey(folder, depth, timeout_seconds);
}

void storage_forget(void)
{
    RCLONE_STORAGE.forget();
}

bool storage_list(arena *a, const char *folder, stored_entries *out, dv_error *err)
{
    return driver_for(folder)->list(a, folder, out, err);
}

storage_result storage_status(const char *path, stored_status *out, dv_error *err)
{
    *out = (stored_status){0};
    return driver_for(path)->status(path, out, err);
}

bool storage_was_at(const char *identity, const char *path)
{
    return rclone_storage_was_at(identity, path);
}

const char *storage_real_folder(arena *a, const char *path)
{
    return driver_for(path)->real_folder(a, path);
}

writer_presence storage_find_writer(const char *path)
{
    return driver_for(path)->find_writer(path);
}

storage_result storage_open(const char *path, stored_file **out, dv_error *err)
{
    *out = NULL;
    stored_file file = {.driver = driver_for(path)};
    const storage_result result = file.driver->open(path, &file.handle, err);
    if (result != STORAGE_OK)
        return result;
    *out = memory_new(1, sizeof file);
    **out = file;
    return STORAGE_OK;
}

bool storage_read(stored_file *file, buffer *out, size_t most, dv_error *err)
{
    return file->driver->read(file->handle, out, most, err);
}

bool storage_status_of_open(stored_file *file, stored_status *out, dv_error *err)
{
    return file->driver->status_of_open(file->handle, out, err);
}

void storage_close(stored_file *file)
{
    if (!file)
        return;
    file->driver->close(file->handle);
    free(file);
}

static bool read_stored(void *file, buffer *out, size_t most, dv_error *err)
{
    return storage_read(file, out, most, err);
}

byte_source storage_bytes(stored_file *file)
{
    return (byte_source){read_stored, file};
}

const char *storage_local_copy(arena *a, const char *path, dv_error *err)
{
    if (!address_check(path, err))
        return NULL;
    if (!address_is_remote(path))
        return path;
    spool copy = {0};
    stored_file *file = NULL;
    bool ok = spool_open(&copy, temp_file_folder(), err);
    if (ok)
        ok = storage_open(path, &file, err) == STORAGE_OK;
    if (ok)
        ok = spool_add_all(&copy, storage_bytes(file), err);
    storage_close(file);
    if (ok)
        return arena_printf(a, "/proc/self/fd/%d", copy.fd);
    spool_close(&copy);
    error_context(err, "could not read file \"%s\"", path);
    return NULL;
}
