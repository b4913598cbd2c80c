#include "common/base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void parent_of(const char *path, char folder[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    (void)snprintf(folder, PATH_MAX, "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
}

/* Any folder below one with the setgid bit gets that bit, so alone it shows no intent to share. */
static mode_t shared_rights(const char *path)
{
    char folder[PATH_MAX];
    parent_of(path, folder);
    struct stat status;
    if (stat(folder, &status) != 0 || (status.st_mode & (S_ISGID | S_IRWXO)) != S_ISGID)
        return 0;
    return status.st_mode & S_IRWXG;
}

int disk_create(const char *path)
{
    const mode_t mode = (S_IRWXU | shared_rights(path)) & DEFFILEMODE;
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 || (mode & S_IRWXG) == 0 || fchmod(fd, mode) == 0)
        return fd;
    const int failure = errno;
    close(fd);
    (void)unlink(path);
    errno = failure;
    return -1;
}

bool disk_sync_file(int fd)
{
    return fsync(fd) == 0;
}

bool disk_rename(const char *temporary, const char *path, dv_error *err)
{
    if (rename(temporary, path) != 0)
        return error_system(err, "could not write \"%s\"", path);
    return disk_sync_parent(path, err);
}

bool disk_sync_and_rename(int fd, const char *temporary, const char *path)
{
    return disk_sync_file(fd) && rename(temporary, path) == 0;
}

bool disk_sync_folder(int folder)
{
    /* EINVAL: this file system has no way to sync a folder, and no need. */
    return fsync(folder) == 0 || errno == EINVAL;
}

bool disk_sync_parent(const char *path, dv_error *err)
{
    char folder[PATH_MAX];
    parent_of(path, folder);
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool ok = fd >= 0 && disk_sync_folder(fd);
    if (!ok)
        error_system(err, "could not sync the folder of \"%s\"", path);
    if (fd >= 0)
        close(fd);
    return ok;
}

/* A chmod by a user outside the group drops the setgid bit, so it is only for what the
 * umask took. */
static bool restore_rights(const char *folder, mode_t group)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return false;
    if ((status.st_mode & group) == group)
        return true;
    return chmod(folder, S_ISGID | S_IRWXU | group) == 0;
}

static bool make_one(const char *folder, mode_t mode, mode_t group, dv_error *err)
{
    if (mkdir(folder, mode | group) == 0 && restore_rights(folder, group))
        return disk_sync_parent(folder, err);
    if (errno != EEXIST)
        return error_system(err, "could not create folder \"%s\"", folder);
    return true;
}

bool disk_make_folder(arena *a, const char *archive, const char *below, dv_error *err)
{
    const char *path = arena_printf(a, "%s/%s", archive, below);
    if (access(path, F_OK) == 0)
        return true;
    const char *top_end = path + strlen(archive);
    while (top_end > path + 1 && top_end[-1] == '/')
        top_end--;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        const char *folder = arena_copy_bytes(a, path, (size_t)(end - path));
        if (!make_one(folder, end < top_end ? ACCESSPERMS : S_IRWXU,
                      end > top_end ? shared_rights(folder) : 0, err))
            return false;
    }
    return true;
}
