/* What each step of a batch cost, and how far the running one has come. */
#ifndef DV_COMMON_DB_METER_H
#define DV_COMMON_DB_METER_H

#include <stdatomic.h>

#include "common/db/db.h"

typedef struct {
    /* As stored: lock, fetch, read, copy, cut, check, diff, apply, commit or undo. The step "cut"
     * is change detection. */
    const char *name;
    const char *target; /* a table, or NULL */
    int64_t rows;
    int64_t bytes_sent;
    double seconds;
    double cpu_seconds;  /* dvload's own */
    double wait_seconds; /* for the server */
    int64_t peak_memory; /* bytes, of the process so far */
} step_cost;

typedef struct {
    step_cost *items;
    size_t count;
} step_costs;

/* Counters that one side adds to and any thread may read. */
typedef struct {
    _Atomic int64_t bytes_done;
    _Atomic int64_t bytes_total;
    _Atomic int64_t rows_done;
} progress;

/* Measures a step that runs on this thread and on `conn`, which may be NULL. */
typedef struct {
    const db *conn;
    double started;
    double cpu_before;
    db_usage used_before;
} meter;

meter meter_start(const db *conn);
step_cost meter_stop(const meter *m, const char *name, const char *table, int64_t rows);

/* Adds the cost to the step of the same name and target, or appends it. */
void meter_add(arena *a, step_costs *costs, step_cost cost);
void meter_add_all(arena *a, step_costs *list, step_costs more);

#endif
