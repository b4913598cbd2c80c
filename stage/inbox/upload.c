/* The storage is asked whether a file has a writer. Where it cannot tell, the file's
 * age decides. */
#include "stage/inbox/upload.h"

#include <inttypes.h>

#include "stage/storage/storage.h"

/* Both times must be recent, as after a write. One alone is also recent if the sender has dated the
 * file in the future, or has renamed a finished file. */
static bool was_written_within(const char *path, int64_t seconds)
{
    stored_status status;
    if (seconds == 0 || storage_status(path, &status, &(dv_error){0}) != STORAGE_OK)
        return false;
    const instant since = clock_now() - seconds * MICROSECONDS;
    return status.modified > since && status.changed > since;
}

upload upload_of_changing(arena *a, const batch_file *file)
{
    return (upload){UPLOAD_OPEN,
                    arena_printf(a, "the end of \"%s\", which is still being written", file->name)};
}

upload upload_look(arena *a, const delivery *d)
{
    upload found = {UPLOAD_DONE, NULL};
    for (const batch_file *file = d->files; file < d->files + d->file_count; file++) {
        const writer_presence w = file->path ? storage_find_writer(file->path) : WRITER_NONE;
        if (w == WRITER_PRESENT)
            return upload_of_changing(a, file);
        if (w == WRITER_UNKNOWN && was_written_within(file->path, d->settle_seconds))
            found = (upload){UPLOAD_UNSETTLED,
                             arena_printf(a,
                                          "\"%s\" to stay unchanged for %" PRId64
                                          " s (\"settle\"), as it may still be being written",
                                          file->name, d->settle_seconds)};
    }
    return found;
}
