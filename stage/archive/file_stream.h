/* A file's bytes as they were delivered, from the inbox or the archive. On their way they are
 * checksummed and, if asked, copied into the archive. */
#ifndef DV_STAGE_ARCHIVE_FILE_STREAM_H
#define DV_STAGE_ARCHIVE_FILE_STREAM_H

#include <sys/stat.h>

#include "common/ledger/batch.h"
#include "common/model/model.h"

#define GZIP_MAGIC "\x1f\x8b"

typedef struct file_stream file_stream;

/* What batch_file.identity holds. */
const char *file_stream_identity(arena *a, const struct stat *status);

/* The model and the source's name are needed only to read from the archive or to `archive`. */
file_stream *file_stream_open(arena *a, const model *m, const char *source_name,
                              const batch_file *file, bool archive, dv_error *err);

/* Appends up to `most` bytes, and none only at the end. */
bool file_stream_read(file_stream *s, buffer *out, size_t most, dv_error *err);

/* Any thread may ask. */
int64_t file_stream_position(const file_stream *s);

/* Reads what is left. Then it checks an archived file against its SHA-256; or checks that a
 * delivered one has not changed, and commits its copy. Fills in sha256 and bytes. */
bool file_stream_finish(file_stream *s, arena *a, batch_file *file, dv_error *err);

/* After file_stream_finish: compares the bytes with what the checksum file promised. */
bool file_stream_check_promise(const file_stream *s, dv_error *err);

/* Replaces a DV_BAD_INPUT if its real cause is that the file is changing, or that the archive's
 * copy is damaged. Always false. */
bool file_stream_blame(file_stream *s, dv_error *err);

void file_stream_close(file_stream *s);

#endif
