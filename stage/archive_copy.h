/* Writes one file into the archive: first into the cache, then under its final name. */
#ifndef DV_STAGE_ARCHIVE_COPY_H
#define DV_STAGE_ARCHIVE_COPY_H

#include "common/batch.h"
#include "common/model.h"

#define ARCHIVE_COMPRESSED ".zst"

typedef struct archive_copy archive_copy;

/* Where the archive keeps the file, less any ARCHIVE_COMPRESSED. */
const char *archive_path(arena *a, const model *m, const char *source_name, const batch_file *file);

archive_copy *archive_copy_open(arena *a, const model *m, const char *source_name, bool compress,
                                dv_error *err);
bool archive_copy_write(archive_copy *copy, const char *bytes, size_t length, dv_error *err);

/* Makes the copy durable under the name and sha256 of `file`. */
bool archive_copy_commit(archive_copy *copy, arena *a, const batch_file *file, dv_error *err);

/* Removes a copy that was not committed. */
void archive_copy_close(archive_copy *copy);

#endif
