/* Each worker takes chunks from the dispatcher, and parses, hashes and copies their records. */
#ifndef DV_STAGE_COPY_COPY_WORKERS_H
#define DV_STAGE_COPY_COPY_WORKERS_H

#include "stage/cdc/last_keys.h"
#include "stage/copy/dispatcher.h"
#include "stage/copy/key_stats.h"
#include "stage/copy/reject_file.h"
#include "stage/copy/row_encoder.h"

typedef struct {
    const stage_request *request;
    dispatcher *dispatcher;
    const row_plan *plan;
    const rule_plan *rules; /* NULL if there are none to evaluate */
    const char *copy_statement;
    size_t workers;      /* at most THREAD_POOL_MAX_THREADS, the caller included */
    size_t worker_bytes; /* of records, that make one more worker worth starting */
    reject_file *rejects;
    key_stats *key_stats; /* NULL short of STAGE_COPY */
    last_keys *last_keys; /* likewise */

    /* For change detection, as change_detect_request describes them; otherwise NULL. */
    hash_partitions *parsed;
    hash_partitions *skipped;
    known_fingerprints known; /* records of the batch before, to skip; may be empty */

    /* If it is not empty, only the records on these lines count. */
    span wanted;
    const int64_t *part_offsets;
    /* If not 0, known records are staged too, and each worker sends this many bytes of the new ones
     * last. Stage two then finds them at the end of the table, without reading the rest. */
    size_t kept_bytes;
} copy_workers_request;

typedef struct {
    int64_t staged;
    int64_t skipped;
    int64_t filtered;
    int64_t rejected;
    bool unreadable_key; /* some rejected record has a grain key that could not be read */
    size_t workers;
    int64_t bytes_sent;
    double wait_seconds; /* a worker's average */
    double cpu_seconds;  /* of the other threads */
    bool new_in_place;   /* some new record was not kept for last */
} copy_workers_totals;

/* Adds to `totals`. Failures go to the dispatcher. */
void copy_workers_run(const copy_workers_request *request, copy_workers_totals *totals);

#endif
