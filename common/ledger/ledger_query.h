/* What the commands that report ask of the ledger. Where a result is db_rows, it is NULL on
 * failure, and the enum beside the function names its columns. Those need a ledger that exists. */
#ifndef DV_COMMON_LEDGER_LEDGER_QUERY_H
#define DV_COMMON_LEDGER_LEDGER_QUERY_H

#include "common/ledger/ledger.h"

/* Batches */

bool ledger_query_held(const warehouse *w, arena *a, const char *source_name, batches *out,
                       dv_error *err);

/* The oldest ten batches of each source in each of the statuses of LEDGER_OPEN. */
bool ledger_query_oldest_open(const warehouse *w, arena *a, batches *out, dv_error *err);

enum { OPEN_COUNT_SOURCE, OPEN_COUNT_STATUS, OPEN_COUNT_BATCHES };
const db_rows *ledger_query_open_counts(const warehouse *w, arena *a, dv_error *err);

/* Rejected rows */

/* Of each source, the newest batch that has any. */
bool ledger_query_newest_with_rejects(const warehouse *w, arena *a, batches *out, dv_error *err);

/* Inside a transaction: a cursor on a batch's rejected rows, in the order of its files. Each fetch
 * gives the next few rows, and none at the end. */
enum { REJECT_BATCH_ID, REJECT_SOURCE, REJECT_FILE, REJECT_LINE, REJECT_REASON, REJECT_RAW };
bool ledger_query_open_rejects(const warehouse *w, arena *a, int64_t batch_id, dv_error *err);
const db_rows *ledger_query_fetch_rejects(const warehouse *w, arena *a, dv_error *err);
bool ledger_query_close_rejects(const warehouse *w, dv_error *err);

/* Runs, and their attempts at batches */

typedef struct {
    int64_t id;
    const char *command;
    const char *host;
    instant started_at;
    instant ended_at; /* NO_INSTANT while it works, and if it was killed */
    int64_t exit_code;
    const char *error;
    const char *progress; /* NULL in its first second */
    bool is_live;
    int64_t batch_count;
} run_record;

typedef struct {
    run_record *items;
    size_t count;
} run_records;

typedef struct {
    names sources;     /* none means all */
    int64_t batch_id;  /* 0 for all */
    const char *since; /* times for SQL; `before` itself is left out */
    const char *before;
    int64_t limit;
} attempt_filter;

bool ledger_query_live_runs(const warehouse *w, arena *a, run_records *out, dv_error *err);

/* The newest runs in the filter's period, up to its limit. With `ids`, only those. */
bool ledger_query_runs(const warehouse *w, arena *a, const attempt_filter *filter, const names *ids,
                       run_records *out, dv_error *err);

/* A statement that sets the progress of run $1 to $2, for use on any connection. */
const char *ledger_query_progress_sql(const warehouse *w, arena *a);

/* The newest first. An attempt's peers are earlier ones like it, which show what time is usual. */
enum {
    ATTEMPT_RUN,
    ATTEMPT_BATCH,
    ATTEMPT_SOURCE,
    ATTEMPT_STATUS,
    ATTEMPT_EXTRACT_DTS,
    ATTEMPT_ENDED_AT,
    ATTEMPT_ROWS,
    ATTEMPT_SECONDS,
    ATTEMPT_SLOWEST_STEP,
    ATTEMPT_SLOWEST_TARGET,
    ATTEMPT_SLOWEST_SECONDS,
    ATTEMPT_USUAL_SECONDS,
    ATTEMPT_PEER_BATCHES,
    ATTEMPT_PEER_RUNS
};
const db_rows *ledger_query_attempts(const warehouse *w, arena *a, const attempt_filter *filter,
                                     dv_error *err);

/* The steps of one row of those attempts, each with the least time that it took among the peers. */
enum {
    COST_STEP,
    COST_TARGET,
    COST_ROWS,
    COST_BYTES_SENT,
    COST_SECONDS,
    COST_CPU_SECONDS,
    COST_WAIT_SECONDS,
    COST_PEAK_MEMORY,
    COST_PEER_SECONDS
};
const db_rows *ledger_query_steps(const warehouse *w, arena *a, const db_rows *attempt_rows,
                                  size_t row, dv_error *err);

/* Sums for the report */

enum { LOADED_BATCHES, LOADED_ROWS };
const db_rows *ledger_query_totals(const warehouse *w, arena *a, dv_error *err);

/* Counts of batches for each extract date of the last year. Days are numbered from 1970. */
enum { DAY_NUMBER, DAY_LOADED, DAY_STUCK, DAY_STAGED, DAY_SET_ASIDE, DAY_ROWS, DAY_STUCK_SOURCES };
const db_rows *ledger_query_days(const warehouse *w, arena *a, dv_error *err);

/* Over the newest 45 extract dates: the seconds of each date and step, and the changes to the 20
 * busiest targets. A row of changes has the target, the five counts from `inserted` to `inferred`
 * of target_change, their sum, and the number of all targets. */
enum { TIME_DATE, TIME_STEP, TIME_SECONDS };
typedef struct {
    const db_rows *times; /* both NULL if nothing is loaded */
    const db_rows *changes;
} recent_activity;

bool ledger_query_recent(const warehouse *w, arena *a, recent_activity *out, dv_error *err);

#endif
