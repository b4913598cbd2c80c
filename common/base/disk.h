/* Creates the archive's folders and files, and makes names durable.
 *
 * What is created is for dvload's user alone, unless its folder is shared: a folder that has the
 * setgid bit and is closed to others passes its group's rights on, whatever the umask. */
#ifndef DV_COMMON_BASE_DISK_H
#define DV_COMMON_BASE_DISK_H

#include "common/base/error.h"
#include "common/base/memory.h"

/* A new file, open for writing. -1 with errno on failure, which is EEXIST if the name is taken. */
int disk_create(const char *path);

/* Creates the archive, and the folder `below` in it unless that is "", durably. A new archive is
 * private wherever it lies. */
bool disk_make_folder(arena *a, const char *archive, const char *below, dv_error *err);

/* Makes the contents of an open file durable, and only then gives it its final name, so that no
 * crash leaves a part of it there. Follow it with disk_sync_parent. False with errno on failure. */
bool disk_sync_and_rename(int fd, const char *temporary, const char *path);

/* The same in two steps, for a file that gets its name only after a commit. The first gives false
 * with errno on failure. The second also makes the new name durable. */
bool disk_sync_file(int fd);
bool disk_rename(const char *temporary, const char *path, dv_error *err);

/* Makes the names in an open folder durable. False with errno on failure. */
bool disk_sync_folder(int folder);

/* Makes the path's name durable in its folder. */
bool disk_sync_parent(const char *path, dv_error *err);

#endif
