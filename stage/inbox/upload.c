/* Linux refuses a read lease on a file that is open for writing. It grants leases only to a file's
 * owner and to root, and they say nothing of writers on other hosts. There the file's age decides.
 */
#include "stage/inbox/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "stage/inbox/listing.h"

typedef enum { WRITER_NONE, WRITER_PRESENT, WRITER_UNKNOWN } writer;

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

static writer ask_for_lease(int fd)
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
static writer find_writer(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == EWOULDBLOCK ? WRITER_PRESENT : WRITER_NONE;
    const writer found = ask_for_lease(fd);
    close(fd);
    return found;
}

/* A write sets both times. The sender may put the one in the future, and a rename sets the other.
 */
static bool was_written_within(const char *path, int64_t seconds)
{
    struct stat status;
    if (seconds == 0 || stat(path, &status) != 0)
        return false;
    const instant since = clock_now() - seconds * MICROSECONDS;
    return listing_modified(&status) > since &&
           status.st_ctim.tv_sec * MICROSECONDS + status.st_ctim.tv_nsec / 1000 > since;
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
        const writer w = file->path ? find_writer(file->path) : WRITER_NONE;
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
