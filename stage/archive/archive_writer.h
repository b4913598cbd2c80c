/* Writes one file into the archive, and chooses its form. Hold the source's lock. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_WRITER_H
#define DV_STAGE_ARCHIVE_ARCHIVE_WRITER_H

#include "stage/archive/archive_folder.h"

typedef enum {
    WRITE_DELIVERY,
    WRITE_IN_SERIES, /* its base is of the same archive_series; it is read back */
} write_purpose;

typedef struct archive_writer archive_writer;

archive_writer *archive_writer_open(const model *m, const char *source_name, write_purpose purpose);

/* A zstd_sink. */
bool archive_writer_write(void *writer, span bytes, dv_error *err);

/* Makes the copy durable under the name and sha256 of `file`. If the archive has that file and can
 * read it, it stays as it is. */
bool archive_writer_commit(archive_writer *w, const batch_file *file, dv_error *err);

/* Removes a copy that was not committed. */
void archive_writer_close(archive_writer *w);

/* Stores an archived file anew in the form that the model asks for, and as a difference only if
 * `may_differ`. The new copy is read back before the old one goes. A plain copy that would be plain
 * again is left alone. Sets `*bytes` to the size afterwards, or to -1 for a file left alone. */
bool archive_rewrite(const model *m, const char *source_name, const archived_file *old,
                     bool may_differ, int64_t *bytes, dv_error *err);

#endif
