/* Writes one file into the archive: first into the cache, then under its final name. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_WRITER_H
#define DV_STAGE_ARCHIVE_ARCHIVE_WRITER_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

typedef struct archive_writer archive_writer;

archive_writer *archive_writer_open(arena *a, const model *m, const char *source_name,
                                    dv_error *err);

/* The copy is compressed if the model says so, unless its first bytes show that it already is. */
bool archive_writer_write(archive_writer *copy, span bytes, dv_error *err);

/* Makes the copy durable under the name and sha256 of `file`. */
bool archive_writer_commit(archive_writer *copy, arena *a, const batch_file *file, dv_error *err);

/* Removes a copy that was not committed. */
void archive_writer_close(archive_writer *copy);

#endif
