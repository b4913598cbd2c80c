/* Compares a batch's records with those of the batch before, to find the few that matter. */
#ifndef DV_STAGE_CDC_CHANGE_DETECT_H
#define DV_STAGE_CDC_CHANGE_DETECT_H

#include "common/thread/thread_pool.h"
#include "stage/cdc/fingerprint_file.h"
#include "stage/cdc/last_keys.h"
#include "stage/stage_types.h"

#define FINGERPRINT_MAX_LINE ((UINT64_C(1) << 39) - 1)
#define FINGERPRINT_MAX_PART ((1U << 24) - 1)

/* One record of this batch, as it lies in the hash partitions. */
typedef struct {
    fingerprint fp;
    uint64_t line : 39;
    uint64_t part : 24;
    uint64_t rejected : 1;
} row_fingerprint;

typedef struct {
    const source *source;
    size_t hash_bytes;
    /* A row_fingerprint and the grain keys, with zero bytes for a key that could not be read. */
    const hash_partitions *parsed;
    /* A row_fingerprint alone: the record is known, and was not staged. */
    const hash_partitions *skipped;
    const fingerprint_file *before; /* NULL if there is none: then every row counts */
    fingerprint_file *after;        /* takes this batch's entries; may be NULL */
    last_keys *last_keys;           /* is shown every row that is not rejected; may be NULL */
    unsigned bits;                  /* there are 2^bits partitions, also in `after` */
    const int64_t *part_offsets;
    int64_t line_count; /* above the highest line's bit */
    int64_t rows;       /* staged or skipped */
    size_t memory;      /* bytes, for the changed keys and needed records */
    thread_pool *threads;
} change_detect_request;

typedef struct {
    const changed_rows *changed; /* NULL if the search was given up */
    span wanted; /* the lines of the skipped records that must be staged after all */
    int64_t wanted_rows;
    bool after_is_whole; /* false if `after` lacks the keys of a skipped record */
} change_detect_result;

/* The size of a source's grain keys together, and of an entry in its fingerprint file. */
size_t change_detect_key_bytes(const source *s, size_t hash_bytes);
size_t change_detect_entry_bytes(const source *s, size_t hash_bytes);

bool change_detect_find(arena *a, const change_detect_request *request, change_detect_result *out,
                        dv_error *err);

#endif
