/* Writes one file into the archive: first into the cache, then under its final name. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_WRITER_H
#define DV_STAGE_ARCHIVE_ARCHIVE_WRITER_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

#define ARCHIVE_COMPRESSED ".zst"

typedef struct archive_writer archive_writer;

/* Where the archive keeps the file, less any ARCHIVE_COMPRESSED. */
const char *archive_path(arena *a, const model *m, const char *source_name, const batch_file *file);

archive_writer *archive_writer_open(arena *a, const model *m, const char *source_name,
                                    bool compress, dv_error *err);
bool archive_writer_write(archive_writer *copy, const char *bytes, size_t length, dv_error *err);

/* Makes the copy durable under the name and sha256 of `file`. */
bool archive_writer_commit(archive_writer *copy, arena *a, const batch_file *file, dv_error *err);

/* Removes a copy that was not committed. */
void archive_writer_close(archive_writer *copy);

#endif
