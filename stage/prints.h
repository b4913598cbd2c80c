/* The fingerprints that a batch leaves for the next: a file in the source's cache. It is not made
 * durable. Checksums find a torn or damaged one, which then only costs the next batch its cut. */
#ifndef DV_STAGE_PRINTS_H
#define DV_STAGE_PRINTS_H

#include "stage/spill.h"

typedef struct {
    uint64_t high; /* its top bits choose the group */
    uint64_t low;
} fingerprint;

fingerprint prints_of(span bytes);

/* An entry is one distinct record: its fingerprint, its owner keys' hashes, and as a uint32_t how
 * often it came. Files with different shapes have nothing to do with each other. */
typedef struct {
    fingerprint signature;
    uint64_t entry_size;
} prints_shape;

/* Any thread may read from or add to one. */
typedef struct prints prints;

/* NULL if it is missing, damaged or of another shape. */
prints *prints_open(const char *folder, const char *name, prints_shape shape);
uint64_t prints_count(const prints *p);

/* Replaces `out` with the group's entries, always in the same order. False if they are damaged. */
bool prints_read(const prints *p, spill_group group, buffer *out);

/* A new file takes each of its 2^bits groups once, and is then sealed. */
prints *prints_create(const char *folder, const char *name, prints_shape shape, unsigned bits,
                      dv_error *err);
bool prints_add(prints *p, size_t group, span entries, dv_error *err);
bool prints_seal(prints *p, dv_error *err);

/* Removes a new file that was not sealed. */
void prints_close(prints *p);

/* A file's fingerprints in memory. The high half chooses a slot and the low half fills it, so a
 * stranger is taken for known about once in 2^62 times; the cut compares in full and notices. */
typedef struct {
    uint64_t *slots; /* NULL if it is not loaded */
    size_t size;
} known_prints;

size_t prints_known_bytes(const prints *p);

/* Leaves `out` empty if the file is damaged. */
void prints_load(const prints *p, known_prints *out);
void prints_unload(known_prints *known);

static inline size_t prints_home(const known_prints *known, fingerprint print)
{
    return (size_t)((print.high >> 32) * known->size >> 32);
}

/* The fingerprint's slot, or the empty one that it would take. */
static inline uint64_t *prints_slot(const known_prints *known, fingerprint print)
{
    size_t at = prints_home(known, print);
    while (known->slots[at] != 0 && known->slots[at] != print.low)
        at = at + 1 < known->size ? at + 1 : 0;
    return &known->slots[at];
}

#endif
