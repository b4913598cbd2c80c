/* The fingerprints that a batch leaves for the next: a file in the source's cache. It is not made
 * durable. Checksums find a torn or damaged one, and the next batch then compares all its rows in
 * the database. */
#ifndef DV_STAGE_CDC_FINGERPRINT_FILE_H
#define DV_STAGE_CDC_FINGERPRINT_FILE_H

#include "stage/cdc/hash_partitions.h"

typedef struct {
    uint64_t high; /* its top bits choose the partition */
    uint64_t low;
} fingerprint;

fingerprint fingerprint_of(span bytes);

/* An entry is one distinct record: its fingerprint, its grain keys' hashes, and as a uint32_t how
 * often it came. Files with different shapes have nothing to do with each other. */
typedef struct {
    fingerprint signature;
    uint64_t entry_size;
} fingerprint_file_shape;

/* Any thread may read from or add to one. */
typedef struct fingerprint_file fingerprint_file;

/* NULL if it is missing, damaged or of another shape. */
fingerprint_file *fingerprint_file_open(const char *folder, const char *name,
                                        fingerprint_file_shape shape);
uint64_t fingerprint_file_count(const fingerprint_file *p);

/* Replaces `out` with the partition's entries, always in the same order. False if they
 * are damaged. */
bool fingerprint_file_read(const fingerprint_file *p, hash_partition partition, buffer *out);

/* A new file takes each of its 2^bits partitions once, and is then sealed. */
fingerprint_file *fingerprint_file_create(const char *folder, const char *name,
                                          fingerprint_file_shape shape, unsigned bits,
                                          dv_error *err);
bool fingerprint_file_add(fingerprint_file *p, size_t partition, span entries, dv_error *err);
bool fingerprint_file_seal(fingerprint_file *p, dv_error *err);

/* Removes a new file that was not sealed. */
void fingerprint_file_close(fingerprint_file *p);

/* A file's fingerprints in memory. The high half chooses a slot and the low half fills it, so a new
 * record is taken for known about once in 2^62 times. Change detection compares all 128 bits, and
 * then notices. */
typedef struct {
    uint64_t *slots; /* NULL if it is not loaded */
    size_t size;
} known_fingerprints;

size_t fingerprint_file_known_bytes(const fingerprint_file *p);

/* Leaves `out` empty if the file is damaged. */
void fingerprint_file_load(const fingerprint_file *p, known_fingerprints *out);
void fingerprint_file_unload(known_fingerprints *known);

static inline size_t fingerprint_file_home(const known_fingerprints *known, fingerprint fp)
{
    return (size_t)((fp.high >> 32) * known->size >> 32);
}

/* The fingerprint's slot, or the empty one that it would take. */
static inline uint64_t *fingerprint_file_slot(const known_fingerprints *known, fingerprint fp)
{
    size_t at = fingerprint_file_home(known, fp);
    while (known->slots[at] != 0 && known->slots[at] != fp.low)
        at = at + 1 < known->size ? at + 1 : 0;
    return &known->slots[at];
}

#endif
