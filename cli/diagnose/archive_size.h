/* How much room the archived files take, and how fast that grows, for status and report. */
#ifndef DV_CLI_DIAGNOSE_ARCHIVE_SIZE_H
#define DV_CLI_DIAGNOSE_ARCHIVE_SIZE_H

#include "cli/session.h"

typedef struct {
    int64_t bytes;           /* on disk */
    int64_t delivered_bytes; /* of the same files, as they came */
    /* Over each source's last 31 days of extracts. -1 until one has extracts a day apart. */
    int64_t bytes_per_day;
} archive_size;

/* Of the session's sources. Call it after session_begin_reading. */
bool archive_size_find(const session *s, archive_size *out, dv_error *err);

/* "The archive's files take 1.2 GB for 56 GB delivered, and grow by 2.1 MB a day." */
const char *archive_size_sentence(arena *a, archive_size size);

#endif
