/* Compares a batch's records with those of the batch before, to find the few that matter. */
#ifndef DV_STAGE_CDC_CHANGE_DETECT_H
#define DV_STAGE_CDC_CHANGE_DETECT_H

#include "common/base/thread_pool.h"
#include "stage/cdc/fingerprint_file.h"
#include "stage/cdc/last_keys.h"
#include "stage/stage.h"

#define SIGHTING_MAX_LINE ((UINT64_C(1) << 39) - 1)
#define SIGHTING_MAX_PART ((1U << 24) - 1)

/* One record of this batch, as it lies in a spill. */
typedef struct {
    fingerprint print;
    uint64_t line : 39;
    uint64_t part : 24;
    uint64_t refused : 1;
} sighting;

typedef struct {
    const source *source;
    size_t hash_bytes;
    const hash_partitions
        *parsed; /* a sighting and the owner keys, with zero bytes for an unreadable one */
    const hash_partitions *skipped; /* a sighting alone: the record is known, and was not staged */
    const fingerprint_file *before; /* NULL for no cut */
    fingerprint_file *after;        /* takes this batch's entries; may be NULL */
    last_keys *last_keys;           /* is shown every row that is not refused; may be NULL */
    unsigned bits;                  /* the groups to work in, which are those of `after` */
    const int64_t *part_offsets;
    int64_t line_count; /* above the highest line's bit */
    int64_t rows;       /* staged or skipped */
    size_t memory;      /* bytes, for what is touched */
    thread_pool *hands;
} change_detect_request;

typedef struct {
    const changed_rows *cut; /* NULL if there is none, or it was given up */
    span wanted;             /* the lines of the skipped records that must be staged after all */
    int64_t wanted_rows;
    bool after_is_whole;
} change_detect_result;

/* Of a source's owner keys together, and of an entry in its fingerprints. */
size_t change_detect_key_bytes(const source *s, size_t hash_bytes);
size_t change_detect_entry_bytes(const source *s, size_t hash_bytes);

bool change_detect_find(arena *a, const change_detect_request *request, change_detect_result *out,
                        dv_error *err);

#endif
