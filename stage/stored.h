/* A file's bytes as they were delivered, from the inbox or the archive. On their way they are
 * checksummed and, if asked, copied into the archive. */
#ifndef DV_STAGE_STORED_H
#define DV_STAGE_STORED_H

#include <sys/stat.h>

#include "common/batch.h"
#include "common/model.h"

#define GZIP_MAGIC "\x1f\x8b"

typedef struct stored stored;

/* What batch_file.identity holds. */
const char *stored_identity(arena *a, const struct stat *status);

/* The model and the source's name are needed only to read from the archive or to `archive`. */
stored *stored_open(arena *a, const model *m, const char *source_name, const batch_file *file,
                    bool archive, dv_error *err);

/* Appends up to `most` bytes, and none only at the end. */
bool stored_read(stored *s, buffer *out, size_t most, dv_error *err);

/* Any thread may ask. */
int64_t stored_position(const stored *s);

/* Reads what is left. Then it checks an archived file against its SHA-256; or checks that a
 * delivered one has not changed, and commits its copy. Fills in sha256 and bytes. */
bool stored_finish(stored *s, arena *a, batch_file *file, dv_error *err);

/* After stored_finish: compares the bytes with what the checksum file promised. */
bool stored_check_promise(const stored *s, dv_error *err);

/* Replaces a DV_BAD_INPUT if its real cause is that the file is changing, or that the archive's
 * copy is damaged. Always false. */
bool stored_blame(stored *s, dv_error *err);

void stored_close(stored *s);

#endif
