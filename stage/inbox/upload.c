/* The storage is asked whether a file has a writer. Where it cannot tell, the file's
 * age decides.
 *
 * A remote file's time comes from a clock that may be off by any amount. So one that does not look
 * new is still watched: it is read only some seconds after it was listed, and the storage fails
 * that read if the file has changed since. */
#include "stage/inbox/upload.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/thread/interrupt.h"
#include "stage/storage/storage.h"

enum {
    WATCH_SECONDS = 5,
    LONG_WATCH_SECONDS = 60, /* for a file from the future, whose time says nothing */
};

/* Both times must be recent, as after a write. One alone is also recent if the sender has dated the
 * file in the future, or has renamed a finished file. */
static bool was_written_within(const char *path, int64_t seconds)
{
    stored_status status;
    if (seconds == 0 || storage_status(path, &status, &(dv_error){0}) != STORAGE_OK)
        return false;
    /* A remote time is cut to whole seconds. */
    if (status.listed)
        return llabs(clock_now() - status.modified) < (seconds + 1) * MICROSECONDS;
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

upload upload_watch(arena *a, const delivery *d)
{
    const upload found = upload_look(a, d);
    if (found.state != UPLOAD_DONE || d->settle_seconds == 0)
        return found;
    for (const batch_file *file = d->files; file < d->files + d->file_count; file++) {
        stored_status status;
        dv_error unused; /* the read that follows meets the same */
        if (!file->path || storage_status(file->path, &status, &unused) != STORAGE_OK ||
            !status.listed || storage_find_writer(file->path) != WRITER_UNKNOWN)
            continue;
        const int64_t most = status.modified > status.listed ? LONG_WATCH_SECONDS : WATCH_SECONDS;
        const int64_t seconds = d->settle_seconds < most ? d->settle_seconds : most;
        (void)interrupt_sleep_until(status.listed + seconds * MICROSECONDS, &unused);
    }
    return found;
}
