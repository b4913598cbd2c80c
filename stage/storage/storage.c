#include "stage/storage/storage.h"

#include <stdlib.h>

#include "stage/storage/local_storage.h"

/* The first row whose prefix starts the path wins. The last one takes any path. */
static const struct {
    const char *prefix;
    const storage_driver *driver;
} DRIVERS[] = {
    {"", &LOCAL_STORAGE},
};

struct stored_file {
    const storage_driver *driver;
    void *handle;
};

static const storage_driver *driver_for(const char *path)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(DRIVERS) &&
           strncmp(path, DRIVERS[i].prefix, strlen(DRIVERS[i].prefix)) != 0)
        i++;
    return DRIVERS[i].driver;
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
