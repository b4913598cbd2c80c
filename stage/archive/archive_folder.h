/* The files that the archive has for one source, whether or not a batch names them. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_FOLDER_H
#define DV_STAGE_ARCHIVE_ARCHIVE_FOLDER_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

typedef struct {
    const char *path;
    /* The name and sha256 by which file_stream_open reads it. The name may have been cut, and has
     * "_" for "/". */
    batch_file file;
    int64_t stored_bytes;
} archived_file;

typedef struct {
    archived_file *items; /* by sha256; one content may be there under several names */
    size_t count;
} archived_files;

/* A source that has no folder has no files. */
bool archive_list(arena *a, const model *m, const char *source_name, archived_files *out,
                  dv_error *err);

#endif
