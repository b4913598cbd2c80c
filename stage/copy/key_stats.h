/* Finds out, as rows are staged, what stage two may assume about each key. */
#ifndef DV_STAGE_COPY_KEY_STATS_H
#define DV_STAGE_COPY_KEY_STATS_H

#include "common/thread/thread_pool.h"
#include "stage/stage_types.h"

typedef struct key_stats key_stats;

key_stats *key_stats_new(const char *folder, size_t key_count, size_t hash_bytes, size_t run_bytes);
void key_stats_free(key_stats *c);

/* What one thread has noted. */
typedef struct key_stats_counter key_stats_counter;

key_stats_counter *key_stats_counter_new(key_stats *c);
void key_stats_counter_free(key_stats_counter *t);

/* One row: each key's hash, end to end, and its traits. */
void key_stats_note(key_stats_counter *t, const uint8_t *hashes, const key_traits *traits);

/* As hash_partitions_offer. */
bool key_stats_offer(key_stats_counter *t, buffer *spare, bool last, dv_error *err);

/* An element for each key, or NULL on failure. */
const key_summary *key_stats_finish(arena *a, key_stats *c, thread_pool *threads,
                                    size_t partition_size, dv_error *err);

#endif
