/* Brings the files that are already in the archive into the form that `compress_archive` asks for.
 */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_PACK_H
#define DV_STAGE_ARCHIVE_ARCHIVE_PACK_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

typedef struct {
    int64_t files;
    int64_t converted;
    int64_t bytes_before;
    int64_t bytes_after;
    names problems; /* a message for each file that cannot be read, and is left as it is */
} archive_packing;

/* `order` has the entry names of the source's files, oldest first; any others follow those. Each
 * file is converted whole or not at all, so after a kill or a failure the same call finishes the
 * work. Adds to `*total`. Call it under the source's lock. */
bool archive_pack(arena *a, const model *m, const char *source_name, names order,
                  archive_packing *total, dv_error *err);

#endif
