/* Extracts that are not files. Each is written to a file in the source's cache, and from there on
 * is a delivery like any other. A fetch that fails leaves nothing. */
#ifndef DV_STAGE_FETCH_FETCH_H
#define DV_STAGE_FETCH_FETCH_H

#include "common/db/meter.h"
#include "common/ledger/batch.h"
#include "common/model/model.h"

typedef struct {
    batch_file file; /* with name, path and bytes; the caller removes the file */
    int64_t rows;    /* -1 if they were not counted */
    const char *watermark;
    step_cost cost;
    /* Why a query on the stage cannot run, or NULL. If it cannot, the file is empty. */
    const dv_error *fault;
} fetched;

/* What a query on the stage sees as stage.<source>: finished SQL that selects that date's rows. */
typedef struct {
    const char *source;
    const char *select;
} stage_input;

/* Runs `command` with a shell in the config's directory and takes its standard output. */
bool fetch_command(arena *a, const model *m, const source *s, instant date, fetched *out,
                   dv_error *err);

bool fetch_standard_input(arena *a, const model *m, const source *s, instant date, fetched *out,
                          dv_error *err);

/* Runs `query` on `connect`, from one snapshot. `watermark` is the newest loaded batch's, or NULL;
 * the result has the new one, which is never lower. */
bool fetch_query(arena *a, const model *m, const source *s, instant date, const char *watermark,
                 fetched *out, dv_error *err);

/* Connects to the server at `url` and begins a read-only snapshot, for the `*select` that it makes
 * of the query. The caller closes `*conn`, also after a failure. */
bool fetch_open_query(arena *a, const char *url, const char *query, db **conn, const char **select,
                      dv_error *err);

/* Runs `query` on the warehouse, read-only, within the transaction that is open, if one is. There
 * is at least one input. The rows come in the order of their text. */
bool fetch_stage_query(arena *a, const model *m, const source *s, instant date, db *warehouse,
                       const stage_input *inputs, size_t input_count, fetched *out, dv_error *err);

/* The empty output of a query on the stage that cannot run. */
bool fetch_nothing(arena *a, const model *m, const source *s, instant date, const dv_error *fault,
                   fetched *out, dv_error *err);

/* The statement that fetch_query would send, and how long it takes to its first and its
 * last row. */
typedef struct {
    const char *sql;
    double first_row_seconds;
    double all_rows_seconds;
    int64_t rows;
} query_timing;

bool fetch_time_query(arena *a, const source *s, const char *watermark, query_timing *out,
                      dv_error *err);

#endif
