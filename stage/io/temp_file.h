/* Working files, which any thread reads and writes by offset. */
#ifndef DV_STAGE_IO_TEMP_FILE_H
#define DV_STAGE_IO_TEMP_FILE_H

#include "common/base/text.h"

/* A new file in `folder` that has no name, so that not even a crash leaves it. -1 on failure. */
int temp_file_open(const char *folder, dv_error *err);

/* All the bytes, or an error that names `place`. */
bool temp_file_write(int fd, const char *place, span bytes, uint64_t offset, dv_error *err);
bool temp_file_read(int fd, const char *place, void *out, size_t length, uint64_t offset,
                    dv_error *err);

#endif
