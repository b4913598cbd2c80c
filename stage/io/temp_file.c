#include "stage/io/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/thread/interrupt.h"

enum { PIECE_BYTES = 256 << 10 };

const char *temp_file_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int temp_file_open(const char *folder, dv_error *err)
{
    buffer path = {0};
    buffer_printf(&path, "%s/dvload-XXXXXX%c", folder, '\0');
    const int fd = mkostemp(path.data, O_CLOEXEC);
    if (fd < 0)
        error_system(err, "could not create a working file in \"%s\"", folder);
    else
        (void)unlink(path.data);
    buffer_free(&path);
    return fd;
}

bool temp_file_write(int fd, const char *place, span bytes, uint64_t offset, dv_error *err)
{
    for (size_t done = 0; done < bytes.length;) {
        const ssize_t n =
            pwrite(fd, bytes.data + done, bytes.length - done, (off_t)(offset + done));
        if (n < 0 && errno != EINTR)
            return error_system(err, "could not write a working file in \"%s\"", place);
        done += n > 0 ? (size_t)n : 0;
    }
    return true;
}

bool temp_file_read(int fd, const char *place, void *out, size_t length, uint64_t offset,
                    dv_error *err)
{
    for (size_t done = 0; done < length;) {
        const ssize_t n = pread(fd, (char *)out + done, length - done, (off_t)(offset + done));
        if (n == 0)
            errno = EIO;
        if (n <= 0 && errno != EINTR)
            return error_system(err, "could not read a working file in \"%s\"", place);
        done += n > 0 ? (size_t)n : 0;
    }
    return true;
}

bool spool_open(spool *s, const char *folder, dv_error *err)
{
    *s = (spool){.fd = temp_file_open(folder, err), .folder = folder};
    return s->fd >= 0;
}

bool spool_add(spool *s, span bytes, dv_error *err)
{
    const uint64_t offset = s->size;
    s->size += bytes.length;
    return temp_file_write(s->fd, s->folder, bytes, offset, err);
}

bool spool_add_all(spool *s, byte_source from, dv_error *err)
{
    buffer piece = {0};
    bool ok = true;
    do {
        piece.length = 0;
        ok = interrupt_check(err) && byte_source_read(from, &piece, PIECE_BYTES, err);
        if (ok)
            ok = spool_add(s, buffer_span(&piece), err);
    } while (ok && piece.length > 0);
    buffer_free(&piece);
    return ok;
}

static bool read_spool(void *context, buffer *out, size_t most, dv_error *err)
{
    spool *s = context;
    const size_t length = s->size - s->offset < most ? (size_t)(s->size - s->offset) : most;
    if (!temp_file_read(s->fd, s->folder, buffer_reserve(out, length), length, s->offset, err))
        return false;
    out->length += length;
    s->offset += length;
    return true;
}

byte_source spool_bytes(spool *s)
{
    return (byte_source){read_spool, s};
}

void spool_close(spool *s)
{
    if (s->folder && s->fd >= 0)
        close(s->fd);
    *s = (spool){0};
}
