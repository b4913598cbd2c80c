/* Lists and reads files, wherever they are stored. The start of a path chooses the driver, and
 * storage_driver.h describes each call. The inbox uses nothing else. */
#ifndef DV_STAGE_STORAGE_STORAGE_H
#define DV_STAGE_STORAGE_STORAGE_H

#include "stage/io/byte_source.h"
#include "stage/storage/storage_driver.h"

void storage_survey(const char *folder, size_t depth, int64_t timeout_seconds);

/* From here on, remote folders are listed anew. */
void storage_forget(void);

bool storage_list(arena *a, const char *folder, stored_entries *out, dv_error *err);

/* Leaves `out` zeroed unless the result is STORAGE_OK. */
storage_result storage_status(const char *path, stored_status *out, dv_error *err);

/* Whether a file with this identity was at that remote path. */
bool storage_was_at(const char *identity, const char *path);

const char *storage_real_folder(arena *a, const char *path);
writer_presence storage_find_writer(const char *path);

typedef struct stored_file stored_file;

/* Sets `out` to NULL unless the result is STORAGE_OK. */
storage_result storage_open(const char *path, stored_file **out, dv_error *err);
bool storage_read(stored_file *file, buffer *out, size_t most, dv_error *err);
byte_source storage_bytes(stored_file *file);
bool storage_status_of_open(stored_file *file, stored_status *out, dv_error *err);
void storage_close(stored_file *file);

/* For a file that the user names, and that will be read many times: the path itself if it is local,
 * and else that of a nameless copy, which lasts until the process ends. */
const char *storage_local_copy(arena *a, const char *path, dv_error *err);

#endif
