/* Takes files out of the archive. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_REMOVE_H
#define DV_STAGE_ARCHIVE_ARCHIVE_REMOVE_H

#include "common/model/model.h"

typedef struct {
    int64_t files;
    /* Their size, less what the files that depended on them have grown by. A dry run estimates
     * that growth. */
    int64_t bytes_freed;
} archive_removal;

/* Removes the source's files that have these stored SHA-256s, under whatever names, and what the
 * archive's own caches know of them. A file that stays and is a difference from one of them is
 * first stored anew. A checksum that no file has is ignored, so after a kill or a failure the same
 * call finishes the work. Adds to `*total`. Call it under the source's lock. */
bool archive_remove(arena *a, const model *m, const char *source_name, names checksums,
                    bool dry_run, archive_removal *total, dv_error *err);

#endif
