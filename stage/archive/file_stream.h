/* A file's bytes as they were delivered, from the inbox or the archive. On their way they are
 * checksummed and, if asked, copied into the archive. */
#ifndef DV_STAGE_ARCHIVE_FILE_STREAM_H
#define DV_STAGE_ARCHIVE_FILE_STREAM_H

#include "common/ledger/batch.h"
#include "common/model/model.h"
#include "stage/io/byte_source.h"

typedef struct file_stream file_stream;

/* The model and the source's name are needed only to read from the archive or to `archive`. */
file_stream *file_stream_open(arena *a, const model *m, const char *source_name,
                              const batch_file *file, bool archive, dv_error *err);

byte_source file_stream_bytes(file_stream *s);

/* How many bytes have been read. Any thread may ask. */
int64_t file_stream_position(const file_stream *s);

/* Reads what is left. Then it checks an archived file against its SHA-256; or checks that a
 * delivered one has not changed, and commits its copy. Fills in sha256 and bytes. */
bool file_stream_finish(file_stream *s, arena *a, batch_file *file, dv_error *err);

/* After file_stream_finish: compares the bytes with what the checksum file promised. */
bool file_stream_check_checksum_file(const file_stream *s, dv_error *err);

/* A file that is still being written, or a damaged archive copy, looks like bad input to whoever
 * parses it. This replaces a DV_BAD_INPUT in `err` if one of those is the real cause. */
void file_stream_find_cause(file_stream *s, dv_error *err);

void file_stream_close(file_stream *s);

#endif
