#include "stage/io/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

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
