/* Numbers, times and batches as people read them. */
#ifndef DV_CLI_OUTPUT_HUMANIZE_H
#define DV_CLI_OUTPUT_HUMANIZE_H

#include "common/ledger/batch.h"

const char *humanize_number(arena *a, int64_t number); /* 1,234 */

const char *humanize_plural(arena *a, const char *noun);

/* "1 row", "2 rows", "3 batches". */
const char *humanize_count(arena *a, int64_t number, const char *noun);

const char *humanize_seconds(arena *a, double seconds); /* 12 ms, 3.4 s, 5 min 6 s, 7 days */
const char *humanize_bytes(arena *a, int64_t bytes);    /* 1.2 MB */
const char *humanize_time(arena *a, instant when);      /* 2026-01-02 03:04:05, or empty */

/* `batch 3 (customer, 2026-01-02)`, or `a new batch (customer, 2026-01-02)`. */
const char *humanize_batch(arena *a, const batch *b);
const char *humanize_status(batch_status status);

/* The first file's name, and how many more there are. */
const char *humanize_files(arena *a, const batch_file *files, size_t count);

/* The first `most` items with commas between, and how many more there are. */
const char *humanize_list(arena *a, names items, size_t most);

/* The choice that the word is most likely a slip for, or NULL. */
const char *humanize_nearest(const char *word, names choices);

#endif
