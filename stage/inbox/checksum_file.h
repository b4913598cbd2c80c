/* Checksum files: what sha256sum, sha1sum and md5sum write, also with --tag, or a bare digest. */
#ifndef DV_STAGE_INBOX_CHECKSUM_FILE_H
#define DV_STAGE_INBOX_CHECKSUM_FILE_H

#include "common/base/text.h"

typedef struct {
    const char *digest; /* lower-case hex */
    const char *name;   /* empty for a bare digest */
} checksum_line;

typedef struct {
    checksum_line *lines;
    size_t count;
    const char *fault; /* if there are no lines: why, to follow "which" */
} checksum_file;

checksum_file checksum_file_parse(arena *a, span text);

/* It fails only if a remote store does, which is no fault of the file. */
bool checksum_file_read(arena *a, const char *path, checksum_file *out, dv_error *err);

/* The digest of a file, by its path or else its base name; NULL if there is none. If the checksum
 * file is `for_one` file, its only line counts whatever name it has. */
const char *checksum_file_find(const checksum_file *list, const char *name, bool for_one);

#endif
