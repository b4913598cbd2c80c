/* bytes -> zstd, if asked -> cache/<source>/incoming-* -> fsync -> rename -> fsync of the folder */
#include "stage/archive/archive_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "common/base/disk.h"
#include "stage/archive/archive.h"

enum {
    WRITE_BACK_BYTES = 4 << 20,
    NAME_BYTES = NAME_MAX - 65 - (sizeof ARCHIVE_COMPRESSED - 1),
};

struct archive_writer {
    const model *model;
    const char *source_name;
    const char *temporary; /* NULL once it is renamed */
    int fd;
    off_t written;
    off_t written_back;
    ZSTD_CCtx *zstd;
    buffer packed;
};

const char *archive_path(arena *a, const model *m, const char *source_name, const batch_file *file)
{
    const size_t length = text_valid_length(file->name, strnlen(file->name, NAME_BYTES));
    char *name = arena_copy_bytes(a, file->name, length);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return arena_printf(a, "%s/%s/%s_%s", m->archive, source_name, file->sha256, name);
}

static bool write_failed(const archive_writer *copy, dv_error *err)
{
    const bool full = errno == ENOSPC || errno == EDQUOT;
    error_system(err, "could not write to archive \"%s\"", copy->model->archive);
    return full && error_hint(err, "Make room on its disk, or move it and set \"archive\".");
}

archive_writer *archive_writer_open(arena *a, const model *m, const char *source_name,
                                    bool compress, dv_error *err)
{
    const char *cache = archive_cache(a, m, source_name, err);
    if (!cache)
        return NULL;
    archive_writer *copy = memory_new(1, sizeof *copy);
    copy->model = m;
    copy->source_name = source_name;
    copy->temporary = arena_printf(a, "%s/incoming-%s", cache, text_random(a));
    copy->fd = disk_create(copy->temporary);
    if (copy->fd < 0 || (compress && !(copy->zstd = ZSTD_createCCtx()))) {
        write_failed(copy, err);
        archive_writer_close(copy);
        return NULL;
    }
    if (compress)
        ZSTD_CCtx_setParameter(copy->zstd, ZSTD_c_compressionLevel, 1);
    return copy;
}

static bool put(archive_writer *copy, const char *bytes, size_t length, dv_error *err)
{
    for (size_t done = 0; done < length;) {
        const ssize_t count = write(copy->fd, bytes + done, length - done);
        if (count < 0 && errno != EINTR)
            return write_failed(copy, err);
        done += count > 0 ? (size_t)count : 0;
    }
    copy->written += (off_t)length;
    /* Only a head start for the final fsync, which reports any failure. */
    const off_t waiting =
        (copy->written - copy->written_back) / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    if (waiting > 0) {
        (void)sync_file_range(copy->fd, copy->written_back, waiting, SYNC_FILE_RANGE_WRITE);
        copy->written_back += waiting;
    }
    return true;
}

static bool pack(archive_writer *copy, span bytes, ZSTD_EndDirective step, dv_error *err)
{
    ZSTD_inBuffer in = {bytes.data, bytes.length, 0};
    const size_t room = ZSTD_CStreamOutSize();
    size_t unflushed = 0;
    do {
        ZSTD_outBuffer out = {buffer_reserve(&copy->packed, room), room, 0};
        unflushed = ZSTD_compressStream2(copy->zstd, &out, &in, step);
        if (ZSTD_isError(unflushed))
            return error_set(err, DV_FAILED, "could not compress for the archive: %s",
                             ZSTD_getErrorName(unflushed));
        if (!put(copy, out.dst, out.pos, err))
            return false;
    } while (step == ZSTD_e_end ? unflushed > 0 : in.pos < in.size);
    return true;
}

bool archive_writer_write(archive_writer *copy, const char *bytes, size_t length, dv_error *err)
{
    return copy->zstd ? pack(copy, (span){bytes, length}, ZSTD_e_continue, err)
                      : put(copy, bytes, length, err);
}

bool archive_writer_commit(archive_writer *copy, arena *a, const batch_file *file, dv_error *err)
{
    const char *plain = archive_path(a, copy->model, copy->source_name, file);
    const char *packed = arena_printf(a, "%s" ARCHIVE_COMPRESSED, plain);
    if ((copy->zstd && !pack(copy, (span){"", 0}, ZSTD_e_end, err)) ||
        !disk_make_folder(a, copy->model->archive, copy->source_name, err))
        return false;
    if (fsync(copy->fd) != 0 || rename(copy->temporary, copy->zstd ? packed : plain) != 0)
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
    ZSTD_freeCCtx(copy->zstd);
    buffer_free(&copy->packed);
    free(copy);
}
