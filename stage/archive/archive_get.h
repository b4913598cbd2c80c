/* Gives archived files back as ordinary files. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_GET_H
#define DV_STAGE_ARCHIVE_ARCHIVE_GET_H

#include "common/ledger/batch.h"

/* Writes files of one source's folder below `folder`, for this user alone, and adds their paths in
 * order. A file gets its name only once all have been checked, and nothing is overwritten. A file
 * that erasure has rewritten gets the ending of the text that it now is. */
bool archive_get(arena *a, const char *source_folder, const batch_file *files, size_t count,
                 const char *folder, names *paths, dv_error *err);

#endif
