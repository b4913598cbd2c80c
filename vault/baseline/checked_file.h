/* One file of the baseline's folder, with the SHA-256 of its bytes. */
#ifndef DV_VAULT_BASELINE_CHECKED_FILE_H
#define DV_VAULT_BASELINE_CHECKED_FILE_H

#include "common/model/model.h"
#include "stage/io/byte_source.h"

typedef struct checked_file checked_file;

/* For reading. At its end the source fails unless the bytes had this checksum. */
checked_file *checked_file_open(const char *path, const char *sha256, dv_error *err);
byte_source checked_file_bytes(checked_file *f);

/* For writing, under a temporary name. */
checked_file *checked_file_create(arena *a, const model *m, dv_error *err);
bool checked_file_write(checked_file *f, span bytes, dv_error *err);

/* After the last write: its checksum in hex; and then makes it durable under this path. */
const char *checked_file_sha256(checked_file *f, arena *a);
bool checked_file_commit(checked_file *f, const char *path, dv_error *err);

/* Removes a new file that was not committed. */
void checked_file_close(checked_file *f);

#endif
