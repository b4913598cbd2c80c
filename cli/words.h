/* Numbers, times and batches as people read them. */
#ifndef DV_CLI_WORDS_H
#define DV_CLI_WORDS_H

#include "common/batch.h"

const char *words_number(arena *a, int64_t number); /* 1,234 */

const char *words_plural(arena *a, const char *noun);

/* "1 row", "2 rows", "3 batches". */
const char *words_count(arena *a, int64_t number, const char *noun);

const char *words_seconds(arena *a, double seconds); /* 12 ms, 3.4 s, 5 min 6 s, 7 days */
const char *words_bytes(arena *a, int64_t bytes);    /* 1.2 MB */
const char *words_time(arena *a, instant when);      /* 2026-01-02 03:04:05, or empty */

/* `batch 3 (customer, 2026-01-02)`, or `a new batch (customer, 2026-01-02)`. */
const char *words_batch(arena *a, const batch *b);
const char *words_status(batch_status status);

/* The first file's name, and how many more there are. */
const char *words_files(arena *a, const batch_file *files, size_t count);

/* The first `most` items with commas between, and how many more there are. */
const char *words_list(arena *a, names items, size_t most);

/* The choice that the word is most likely a slip for, or NULL. */
const char *words_nearest(const char *word, names choices);

#endif
