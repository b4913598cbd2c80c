/* The workers: each takes chunks from the feeder, and parses, hashes and copies their records. */
#ifndef DV_STAGE_SCAN_H
#define DV_STAGE_SCAN_H

#include "stage/census.h"
#include "stage/feeder.h"
#include "stage/last_keys.h"
#include "stage/spool.h"

typedef struct {
    const stage_request *request;
    feeder *feeder;
    const row_plan *plan;
    const char *copy_statement;
    size_t workers;      /* at most CREW_MAX_THREADS, the caller included */
    size_t worker_bytes; /* of records, that make one more worker worth starting */
    reject_spool *rejects;
    census *census;       /* NULL short of STAGE_COPY */
    last_keys *last_keys; /* likewise */

    /* For a cut, as cut_request describes them; otherwise NULL. */
    spill *parsed;
    spill *skipped;
    known_prints known; /* records of the batch before, to skip; may be empty */

    /* If it is not empty, only the records on these lines count. */
    span wanted;
    const int64_t *part_offsets;
    /* If not 0, known records are staged too, and each worker sends this many bytes of the new ones
     * last. Stage two then finds them at the end of the table, without reading the rest. */
    size_t kept_bytes;
} scan_request;

typedef struct {
    int64_t staged;
    int64_t skipped;
    int64_t refused;
    bool unreadable_key; /* some refused record has an owner key that could not be read */
    size_t workers;
    int64_t bytes_sent;
    double wait_seconds; /* a worker's average */
    double cpu_seconds;  /* of the other threads */
    bool new_in_place;   /* some new record was not kept for last */
} scan_totals;

/* Adds to `totals`. Failures go to the feeder. */
void scan_run(const scan_request *request, scan_totals *totals);

#endif
