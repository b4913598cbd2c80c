/* bytes -> zstd, if asked -> cache/<source>/incoming-* -> fsync -> rename -> fsync of the folder */
#include "stage/archive/archive_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/compression.h"
#include "common/base/disk.h"
#include "stage/archive/archive_layout.h"
#include "stage/io/zstd_stream.h"

enum { WRITE_BACK_BYTES = 4 << 20 };

struct archive_writer {
    const model *model;
    const char *source_name;
    const char *temporary; /* NULL once it is renamed */
    int fd;
    off_t written;
    off_t written_back;
    bool started;
    zstd_writer *zstd; /* NULL for a plain copy */
};

static bool write_failed(const archive_writer *copy, dv_error *err)
{
    const bool full = errno == ENOSPC || errno == EDQUOT;
    error_system(err, "could not write to archive \"%s\"", copy->model->archive);
    if (full)
        error_hint(err, "Make room on its disk, or move it and set \"archive\".");
    return false;
}

archive_writer *archive_writer_open(arena *a, const model *m, const char *source_name,
                                    dv_error *err)
{
    const char *cache = archive_cache(a, m, source_name, err);
    if (!cache)
        return NULL;
    archive_writer *copy = memory_new(1, sizeof *copy);
    copy->model = m;
    copy->source_name = source_name;
    copy->temporary = arena_printf(a, "%s/incoming-%s", cache, text_random(a));
    copy->fd = disk_create(copy->temporary);
    if (copy->fd < 0) {
        write_failed(copy, err);
        archive_writer_close(copy);
        return NULL;
    }
    return copy;
}

static bool put(void *context, span bytes, dv_error *err)
{
    archive_writer *copy = context;
    for (size_t done = 0; done < bytes.length;) {
        const ssize_t count = write(copy->fd, bytes.data + done, bytes.length - done);
        if (count < 0 && errno != EINTR)
            return write_failed(copy, err);
        done += count > 0 ? (size_t)count : 0;
    }
    copy->written += (off_t)bytes.length;
    /* Only a head start for the final fsync, which reports any failure. */
    const off_t waiting =
        (copy->written - copy->written_back) / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    if (waiting > 0) {
        (void)sync_file_range(copy->fd, copy->written_back, waiting, SYNC_FILE_RANGE_WRITE);
        copy->written_back += waiting;
    }
    return true;
}

bool archive_writer_write(archive_writer *copy, span bytes, dv_error *err)
{
    if (!copy->started && copy->model->compress_archive &&
        compression_of_bytes(bytes) == COMPRESSION_NONE) {
        copy->zstd = zstd_writer_new(put, copy);
        if (!copy->zstd)
            return write_failed(copy, err);
    }
    copy->started = true;
    if (copy->zstd)
        return zstd_writer_write(copy->zstd, bytes, err);
    return put(copy, bytes, err);
}

bool archive_writer_commit(archive_writer *copy, arena *a, const batch_file *file, dv_error *err)
{
    const char *plain = archive_path(a, copy->model, copy->source_name, file);
    const char *packed = arena_printf(a, "%s" COMPRESSION_ARCHIVE_ENDING, plain);
    if (copy->zstd && !zstd_writer_end(copy->zstd, err))
        return false;
    if (!disk_make_folder(a, copy->model->archive, copy->source_name, err))
        return false;
    if (!disk_sync_and_rename(copy->fd, copy->temporary, copy->zstd ? packed : plain))
        return write_failed(copy, err);
    copy->temporary = NULL;
    if (!disk_sync_parent(plain, err))
        return false;
    /* An older plain copy would be read first, and it may be the damaged one that this repairs. */
    if (copy->zstd)
        (void)unlink(plain);
    return true;
}

void archive_writer_close(archive_writer *copy)
{
    if (!copy)
        return;
    if (copy->fd >= 0) {
        close(copy->fd);
        if (copy->temporary)
            (void)unlink(copy->temporary);
    }
    zstd_writer_free(copy->zstd);
    free(copy);
}
