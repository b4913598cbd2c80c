/* Any number of entries of one size, written by many threads and read back in partitions that fit
 * in memory. An entry starts with eight bytes of a hash, whose top bits choose its partition. */
#ifndef DV_STAGE_CDC_HASH_PARTITIONS_H
#define DV_STAGE_CDC_HASH_PARTITIONS_H

#include "stage/cdc/hash_set.h"

enum { PARTITION_MAX_BITS = 10 };

/* The entries whose top `bits` bits are `index`. */
typedef struct {
    unsigned bits;
    size_t index;
} hash_partition;

static inline size_t hash_partition_of(const void *entry, unsigned bits)
{
    return (size_t)(hash_set_word(entry) >> (64 - PARTITION_MAX_BITS)) >>
           (PARTITION_MAX_BITS - bits);
}

/* How many bits split `count` entries into partitions of at most about `partition_size`. */
unsigned hash_partitions_bits(uint64_t count, size_t partition_size);

typedef struct hash_partitions hash_partitions;

/* It makes a file in `folder` once some thread has gathered `run_bytes`. */
hash_partitions *hash_partitions_new(const char *folder, size_t entry_size, size_t run_bytes);
void hash_partitions_free(hash_partitions *s);

/* Each thread appends entries to a buffer of its own and offers it here often. With `last` it is
 * taken however small it is, and freed. `spare` is working space. */
bool hash_partitions_offer(hash_partitions *s, buffer *pending, buffer *spare, bool last,
                           dv_error *err);

/* These are for when all writing is over. */
uint64_t hash_partitions_count(const hash_partitions *s);

/* Replaces `out` with more of the partition's entries; with none at the end. Start `cursor`
 * at 0. */
bool hash_partitions_read(const hash_partitions *s, hash_partition partition, size_t *cursor,
                          buffer *out, dv_error *err);

#endif
