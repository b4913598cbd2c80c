/* Working files, which any thread reads and writes by offset. */
#ifndef DV_STAGE_IO_TEMP_FILE_H
#define DV_STAGE_IO_TEMP_FILE_H

#include "common/base/text.h"
#include "stage/io/byte_source.h"

/* TMPDIR, or else /tmp. */
const char *temp_file_folder(void);

/* A new file in `folder` that has no name, so that not even a crash leaves it. -1 on failure. */
int temp_file_open(const char *folder, dv_error *err);

/* All the bytes, or an error that names `place`. */
bool temp_file_write(int fd, const char *place, span bytes, uint64_t offset, dv_error *err);
bool temp_file_read(int fd, const char *place, void *out, size_t length, uint64_t offset,
                    dv_error *err);

/* A working file that holds a whole stream, for a step that must seek. */
typedef struct {
    int fd;
    const char *folder; /* for messages */
    uint64_t size;
    uint64_t offset; /* how far spool_bytes has read */
} spool;

/* The caller closes the spool, also after a failure. */
bool spool_open(spool *s, const char *folder, dv_error *err);
bool spool_add(spool *s, span bytes, dv_error *err);
bool spool_add_all(spool *s, byte_source from, dv_error *err);
byte_source spool_bytes(spool *s);
void spool_close(spool *s);

#endif
