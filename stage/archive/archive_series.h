/* Writes a series of new files into a source's archive, from bytes that dvload makes itself. They
 * are stored as differences from each other, and from no other file. Hold the source's lock.
 *
 *   archive_series_open
 *     archive_series_write ... archive_series_commit     for each file, oldest first
 *   archive_series_close */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_SERIES_H
#define DV_STAGE_ARCHIVE_ARCHIVE_SERIES_H

#include "common/model/model.h"

typedef struct archive_series archive_series;

archive_series *archive_series_open(const model *m, const char *source_name);

/* Adds to the current file. */
bool archive_series_write(archive_series *s, span bytes, dv_error *err);

/* Makes the current file durable under `name`, which is a batch_file's, reads it back and gives
 * its hex SHA-256. NULL on failure. It does no harm if the archive has that file already. */
const char *archive_series_commit(archive_series *s, arena *a, const char *name, dv_error *err);

/* Drops what has been written to the current file. */
void archive_series_discard(archive_series *s);

/* Also drops a file that was not committed. */
void archive_series_close(archive_series *s);

#endif
