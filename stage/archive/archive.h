/* Checksums, stores and checks whole files without parsing them. A file that is staged is archived
 * on the way instead, by file_stream. archive_layout.h says where the copies lie. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_H
#define DV_STAGE_ARCHIVE_ARCHIVE_H

#include "stage/archive/archive_layout.h"

/* Reads file->path and fills in sha256 and bytes; archive_store also archives it. DV_NOT_READY if
 * it changes meanwhile. */
bool archive_checksum(arena *a, batch_file *file, dv_error *err);
bool archive_store(arena *a, const model *m, const char *source_name, batch_file *file,
                   dv_error *err);

/* The hex SHA-256 of what a delivered gzip file holds. NULL with DV_BAD_INPUT if it is damaged,
 * and with DV_NOT_READY if it changes meanwhile. */
const char *archive_unpacked_sha256(arena *a, const batch_file *file, dv_error *err);

/* archive_store, and then DV_BAD_INPUT if the file is not what its checksum file promised. */
bool archive_store_checked(arena *a, const model *m, const char *source_name, batch_file *file,
                           dv_error *err);

/* Reads the archived copy to its end. DV_FAILED, naming the path, if it is missing or damaged. */
bool archive_check(arena *a, const model *m, const char *source_name, const batch_file *file,
                   dv_error *err);

/* Whether the archived copy and the files that it needs are there, without reading them. */
bool archive_has(arena *a, const model *m, const char *source_name, const batch_file *file);

/* Adds the paths of the source's archived files that have none of these checksums, and that no file
 * with one of them needs. */
void archive_list_others(arena *a, const model *m, const char *source_name, names checksums,
                         names *paths);

#endif
