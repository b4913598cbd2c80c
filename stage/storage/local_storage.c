#include "stage/storage/local_storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

typedef struct {
    int fd;
} local_file;

static bool fail_with(int number, dv_error *err)
{
    char cause[128];
    return error_set(err, DV_FAILED, "%s", strerror_r(number, cause, sizeof cause));
}

static stored_kind kind_of(mode_t mode)
{
    if (S_ISREG(mode))
        return STORED_FILE;
    return S_ISDIR(mode) ? STORED_FOLDER : STORED_OTHER;
}

static instant instant_of(struct timespec time)
{
    return time.tv_sec * MICROSECONDS + time.tv_nsec / 1000;
}

static void describe(const struct stat *status, stored_status *out)
{
    *out = (stored_status){.kind = kind_of(status->st_mode),
                           .id = {status->st_dev, status->st_ino},
                           .bytes = status->st_size,
                           .modified = instant_of(status->st_mtim),
                           .changed = instant_of(status->st_ctim)};
    (void)snprintf(out->identity, sizeof out->identity, "%jd:%ju:%jd.%09ld:%jd.%09ld",
                   (intmax_t)status->st_size, (uintmax_t)status->st_ino,
                   (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                   (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static bool list_folder(arena *a, const char *folder, stored_entries *out, dv_error *err)
{
    *out = (stored_entries){0};
    DIR *stream = opendir(folder);
    if (!stream)
        return fail_with(errno, err);
    for (;;) {
        errno = 0;
        const struct dirent *e = readdir(stream);
        if (!e)
            break;
        if (strcmp(e->d_name, ".") == 0 || strcmp(e->d_name, "..") == 0)
            continue;
        *ARENA_PUSH(a, out->items, out->count) =
            (stored_entry){arena_copy(a, e->d_name), kind_of((mode_t)DTTOIF(e->d_type))};
    }
    const int failure = errno;
    closedir(stream);
    if (failure != 0)
        return fail_with(failure, err);
    return true;
}

static storage_result status_of_path(const char *path, stored_status *out, dv_error *err)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        describe(&status, out);
        return STORAGE_OK;
    }
    const bool leads_nowhere = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    fail_with(errno, err);
    return leads_nowhere ? STORAGE_MISSING : STORAGE_FAILED;
}

static const char *real_folder(arena *a, const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return NULL;
    const char *copy = arena_printf(a, "%s%s", real, real[1] ? "/" : "");
    free(real);
    return copy;
}

static bool on_network(int fd)
{
    static const uint32_t KINDS[] = {
        NFS_SUPER_MAGIC, 0xff534d42 /* CIFS */, 0xfe534d42 /* SMB2 */, CEPH_SUPER_MAGIC,
        V9FS_MAGIC,      FUSE_SUPER_MAGIC};
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if ((uint32_t)system.f_type == KINDS[i])
            return true;
    return false;
}

/* Linux refuses a read lease on a file that is open for writing. It grants leases only to a file's
 * owner and to root, and they say nothing of writers on other hosts. */
static writer_presence ask_for_lease(int fd)
{
    /* A writer that comes while we hold the lease raises a signal. SIGIO would end the process;
     * SIGURG is ignored. */
    if (on_network(fd) || fcntl(fd, F_SETSIG, SIGURG) != 0)
        return WRITER_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN ? WRITER_PRESENT : WRITER_UNKNOWN;
    (void)fcntl(fd, F_SETLEASE, F_UNLCK);
    return WRITER_NONE;
}

/* A file that cannot be opened fails later, with its cause. */
static writer_presence find_writer(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == EWOULDBLOCK ? WRITER_PRESENT : WRITER_NONE;
    const writer_presence found = ask_for_lease(fd);
    close(fd);
    return found;
}

static storage_result open_file(const char *path, void **handle, dv_error *err)
{
    /* Without O_NONBLOCK, a named pipe in the file's place would stop the run for ever. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        const int failure = errno;
        fail_with(failure, err);
        if (failure == ENOENT)
            return STORAGE_MISSING;
        /* EWOULDBLOCK: a file server holds a write lease for its client. */
        return failure == EWOULDBLOCK ? STORAGE_BUSY : STORAGE_FAILED;
    }
    (void)posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    local_file *file = memory_new(1, sizeof *file);
    file->fd = fd;
    *handle = file;
    return STORAGE_OK;
}

static bool read_file(void *handle, buffer *out, size_t most, dv_error *err)
{
    const local_file *file = handle;
    char *room = buffer_reserve(out, most);
    ssize_t count = 0;
    do
        count = read(file->fd, room, most);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        return fail_with(errno, err);
    out->length += (size_t)count;
    return true;
}

static bool status_of_open(void *handle, stored_status *out, dv_error *err)
{
    const local_file *file = handle;
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return fail_with(errno, err);
    describe(&status, out);
    return true;
}

static void close_file(void *handle)
{
    local_file *file = handle;
    close(file->fd);
    free(file);
}

const storage_driver LOCAL_STORAGE = {
    .list = list_folder,
    .status = status_of_path,
    .real_folder = real_folder,
    .find_writer = find_writer,
    .open = open_file,
    .read = read_file,
    .status_of_open = status_of_open,
    .close = close_file,
};
