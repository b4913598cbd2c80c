/* bytes -> difference -> zstd -> cache/<source>/incoming-* -> fsync -> rename -> fsync of the
 * folder
 *
 * The instructions of a difference wait in a working file until its new bytes have ended. */
#include "stage/archive/archive_draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "stage/archive/difference.h"
#include "stage/io/temp_file.h"
#include "stage/storage/storage.h"

#define DRAFT_PREFIX "incoming-"

enum { WRITE_BACK_BYTES = 4 << 20, PIECE_BYTES = 256 << 10 };

struct archive_draft {
    const model *model;
    draft_plan plan;
    const char *temporary; /* NULL once it is renamed */
    int fd;
    off_t written;
    off_t written_back;
    zstd_writer *zstd;             /* NULL for a plain copy */
    difference_writer *difference; /* this and the next two only for a difference */
    zstd_writer *instructions;
    spool waiting;
};

static bool write_failed(const archive_draft *d, dv_error *err)
{
    const bool full = errno == ENOSPC || errno == EDQUOT;
    error_system(err, "could not write to archive \"%s\"", d->model->archive);
    if (full)
        error_hint(err, "Make room on its disk, or move it and set \"archive\".");
    return false;
}

static bool put(void *context, span bytes, dv_error *err)
{
    archive_draft *d = context;
    for (size_t done = 0; done < bytes.length;) {
        const ssize_t count = write(d->fd, bytes.data + done, bytes.length - done);
        if (count < 0 && errno != EINTR)
            return write_failed(d, err);
        done += count > 0 ? (size_t)count : 0;
    }
    d->written += (off_t)bytes.length;
    /* Only a head start for the final fsync, which reports any failure. */
    const off_t waiting = (d->written - d->written_back) / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    if (waiting > 0) {
        (void)sync_file_range(d->fd, d->written_back, waiting, SYNC_FILE_RANGE_WRITE);
        d->written_back += waiting;
    }
    return true;
}

static bool put_aside(void *context, span bytes, dv_error *err)
{
    archive_draft *d = context;
    return spool_add(&d->waiting, bytes, err);
}

static zstd_writer *new_frame(zstd_sink *sink, archive_draft *d)
{
    zstd_writer *z = zstd_writer_new(sink, d);
    if (!z)
        memory_exhausted();
    return z;
}

static bool start(archive_draft *d, const char *cache, dv_error *err)
{
    d->fd = disk_create(d->temporary);
    if (d->fd < 0)
        return write_failed(d, err);
    if (d->plan.form == ARCHIVE_PLAIN)
        return true;
    d->zstd = new_frame(put, d);
    if (d->plan.form == ARCHIVE_DIFFERENCE) {
        d->instructions = new_frame(put_aside, d);
        /* A reader has two frames open for each file of a chain. */
        zstd_writer_narrow(d->instructions);
        if (d->plan.is_like_base)
            zstd_writer_narrow(d->zstd);
        d->difference = difference_writer_new(d->plan.base, d->instructions, d->zstd);
        if (!spool_open(&d->waiting, cache, err))
            return false;
    }
    static const char ROOM_FOR_HEADER[PACKED_HEADER_BYTES];
    return put(d, (span){ROOM_FOR_HEADER, sizeof ROOM_FOR_HEADER}, err);
}

archive_draft *archive_draft_open(arena *a, const model *m, const char *source_name,
                                  const draft_plan *plan, dv_error *err)
{
    const char *cache = archive_cache(a, m, source_name, err);
    if (!cache)
        return NULL;
    archive_draft *d = memory_new(1, sizeof *d);
    d->model = m;
    d->plan = *plan;
    d->temporary = arena_printf(a, "%s/" DRAFT_PREFIX "%s", cache, text_random(a));
    if (!start(d, cache, err)) {
        archive_draft_close(d);
        return NULL;
    }
    return d;
}

bool archive_draft_write(void *draft, span bytes, dv_error *err)
{
    archive_draft *d = draft;
    if (d->difference)
        return difference_writer_write(d->difference, bytes, err);
    return d->zstd ? zstd_writer_write(d->zstd, bytes, err) : put(d, bytes, err);
}

static bool append_instructions(archive_draft *d, dv_error *err)
{
    buffer piece = {0};
    bool ok = zstd_writer_end(d->instructions, err);
    while (ok && d->waiting.offset < d->waiting.size) {
        piece.length = 0;
        ok = byte_source_read(spool_bytes(&d->waiting), &piece, PIECE_BYTES, err);
        if (ok)
            ok = put(d, buffer_span(&piece), err);
    }
    buffer_free(&piece);
    return ok;
}

bool archive_draft_end(archive_draft *d, const char *entry, dv_error *err)
{
    if (!d->zstd)
        return true;
    if (d->difference && !difference_writer_end(d->difference, err))
        return false;
    if (!zstd_writer_end(d->zstd, err))
        return false;
    packed_header h = {.instructions_at = (uint64_t)d->written, .sketch = d->plan.sketch};
    if (archive_draft_form(d) == ARCHIVE_DIFFERENCE) {
        strncat(h.base, d->plan.base_entry, sizeof h.base - 1);
        if (!append_instructions(d, err))
            return false;
    }
    h.base_at = (uint64_t)d->written;
    if (!put(d, (span){h.base, strlen(h.base)}, err))
        return false;
    char header[PACKED_HEADER_BYTES];
    packed_header_spell(&h, entry, header);
    if (pwrite(d->fd, header, sizeof header, 0) != sizeof header)
        return write_failed(d, err);
    return true;
}

archive_form archive_draft_form(const archive_draft *d)
{
    if (d->difference && !difference_writer_uses_base(d->difference))
        return ARCHIVE_WHOLE;
    return d->plan.form;
}

const char *archive_draft_path(const archive_draft *d)
{
    return d->temporary;
}

int64_t archive_draft_bytes(const archive_draft *d)
{
    return d->written;
}

bool archive_draft_install(archive_draft *d, const char *path, dv_error *err)
{
    if (!disk_sync_and_rename(d->fd, d->temporary, path))
        return write_failed(d, err);
    d->temporary = NULL;
    return disk_sync_parent(path, err);
}

void archive_draft_close(archive_draft *d)
{
    if (!d)
        return;
    if (d->fd >= 0) {
        close(d->fd);
        if (d->temporary)
            (void)unlink(d->temporary);
    }
    if (d->difference)
        spool_close(&d->waiting);
    difference_writer_free(d->difference);
    zstd_writer_free(d->instructions);
    zstd_writer_free(d->zstd);
    free(d);
}

void archive_draft_sweep(arena *a, const model *m, const char *source_name)
{
    dv_error ignored = {0};
    stored_entries entries = {0};
    (void)storage_list(a, archive_cache_path(a, m, source_name), &entries, &ignored);
    for (size_t i = 0; i < entries.count; i++)
        if (strncmp(entries.items[i].name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0)
            archive_forget(a, m, source_name, entries.items[i].name);
}
