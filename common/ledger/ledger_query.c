#include "common/ledger/ledger_query.h"

#include "common/db/transaction.h"

static const char HELD[] =
    "SELECT batch_id FROM {ledger}.batches WHERE source = $1 AND status = 'held'";

static const char OLDEST_OPEN[] =
    "SELECT batch_id\n"
    "  FROM (SELECT batch_id, row_number() OVER (PARTITION BY source, status\n"
    "                                            ORDER BY extract_dts, batch_id) AS place\n"
    "          FROM {ledger}.batches WHERE " LEDGER_OPEN
    ") b\n"
    " WHERE place <= 10";

static const char NEWEST_WITH_REJECTS[] =
    "SELECT max(batch_id) FROM {ledger}.batches WHERE rows_rejected > 0 AND NOT pruned GROUP BY source";

static const char OPEN_COUNTS[] =
    "SELECT source, status, count(*) FROM {ledger}.batches WHERE " LEDGER_OPEN " GROUP BY 1, 2";

static const char OPEN_REJECTS[] =
    "DECLARE rejected NO SCROLL CURSOR FOR\n"
    "SELECT batch_id, source, f.name AS file, line_number, r.reason, raw\n"
    "  FROM {ledger}.rejects r JOIN {ledger}.batches USING (batch_id)\n"
    "  LEFT JOIN {ledger}.files f USING (batch_id, part)\n"
    " WHERE batch_id = $1\n"
    " ORDER BY part, line_number";

/* Whether the process behind the row `r` of dvload.runs still works. */
#define RUN_IS_LIVE                                                                                \
    "(r.ended_at IS NULL AND r.backend_pid IN (SELECT pid FROM pg_stat_activity\n"                 \
    "    WHERE datname = current_database() AND pid <> pg_backend_pid()))"

#define RUN_COLUMNS                                                                                \
    "run_id, command, host, started_at, ended_at, exit_code, error, progress,\n" RUN_IS_LIVE       \
    ",\n"                                                                                          \
    "(SELECT count(*) FROM {ledger}.attempts a WHERE a.run_id = r.run_id)\n"

static const char LIVE_RUNS[] =
    "SELECT " RUN_COLUMNS "  FROM {ledger}.runs r WHERE " RUN_IS_LIVE " ORDER BY run_id";

static const char RUNS[] =
    "SELECT " RUN_COLUMNS
    "  FROM (SELECT * FROM {ledger}.runs\n"
    "         WHERE coalesce(ended_at, started_at) >= $1 AND started_at < $2\n"
    "           AND ($4::bigint[] IS NULL OR run_id = ANY ($4))\n"
    "         ORDER BY run_id DESC LIMIT $3) r\n"
    " ORDER BY run_id DESC";

static const char SET_PROGRESS[] =
    "UPDATE {ledger}.runs SET progress = $2 WHERE run_id = $1 AND ended_at IS NULL";

/* An attempt's peers are those nearest in size among the source's last before it that did the same
 * work. Usual is their median time, scaled up to its rows; never down, since a part is fixed. */
static const char ATTEMPTS[] =
    "SELECT a.run_id, a.batch_id, a.source, a.status,\n"
    "       (SELECT extract_dts FROM {ledger}.batches b WHERE b.batch_id = a.batch_id),\n"
    "       a.ended_at, a.row_count, a.seconds, a.slowest_step, a.slowest_target,\n"
    "       a.slowest_seconds, peers.usual, peers.batch_ids, peers.run_ids\n"
    "  FROM (SELECT *, (SELECT command = 'load' FROM {ledger}.runs r WHERE r.run_id = a.run_id)\n"
    "                  AS only_load\n"
    "          FROM {ledger}.attempts a\n"
    "         WHERE (cardinality($1::text[]) = 0 OR source = ANY ($1))\n"
    "           AND ($2::bigint = 0 OR batch_id = $2) AND ended_at >= $3 AND ended_at < $4\n"
    "         ORDER BY ended_at DESC, batch_id DESC LIMIT $5) a,\n"
    "       LATERAL (SELECT percentile_disc(0.5) WITHIN GROUP\n"
    "                           (ORDER BY seconds * greatest(1, growth)) AS usual,\n"
    "                       array_agg(batch_id) AS batch_ids, array_agg(run_id) AS run_ids\n"
    "                  FROM (SELECT batch_id, run_id, seconds,\n"
    "                               (a.row_count + 1000.0) / (row_count + 1000.0) AS growth\n"
    "                          FROM (SELECT * FROM {ledger}.attempts p\n"
    "                                 WHERE p.source = a.source AND p.ended_at < a.ended_at\n"
    "                                 ORDER BY p.ended_at DESC LIMIT 30) p\n"
    "                         WHERE status = a.status AND a.only_load IS NOT DISTINCT FROM\n"
    "                               (SELECT command = 'load' FROM {ledger}.runs r\n"
    "                                 WHERE r.run_id = p.run_id)\n"
    "                         ORDER BY abs(ln((a.row_count + 1000.0::float8) / (row_count + 1000))),\n"
    "                                  ended_at DESC\n"
    "                         LIMIT 9) nearest) peers\n"
    " ORDER BY a.ended_at DESC, a.batch_id DESC";

static const char STEPS[] =
    "WITH theirs AS MATERIALIZED (\n"
    "    SELECT s.* FROM unnest($3::bigint[], $4::bigint[]) peer(batch_id, run_id),\n"
    "           LATERAL (SELECT step, target, seconds FROM {ledger}.steps\n"
    "                     WHERE batch_id = peer.batch_id AND run_id = peer.run_id OFFSET 0) s)\n"
    "SELECT step, target, row_count, bytes_sent, seconds, cpu_seconds, wait_seconds, peak_memory,\n"
    "       (SELECT min(seconds) FROM theirs t\n"
    "         WHERE t.step = s.step AND t.target IS NOT DISTINCT FROM s.target AND t.step <> 'lock')\n"
    "  FROM {ledger}.steps s WHERE batch_id = $1 AND run_id = $2 ORDER BY position";

static const char TOTALS[] =
    "SELECT count(*), sum(rows_read) FROM {ledger}.batches WHERE status = 'loaded'";

static const char DAYS[] =
    "SELECT extract_dts::date - date '1970-01-01', count(*) FILTER (WHERE status = 'loaded'),\n"
    "       count(*) FILTER (WHERE status IN ('held', 'failed', 'rolled_back')),\n"
    "       count(*) FILTER (WHERE status = 'staged'),\n"
    "       count(*) FILTER (WHERE status IN ('skipped', 'replaced')),\n"
    "       sum(rows_read) FILTER (WHERE status = 'loaded'),\n"
    "       array_agg(source) FILTER (WHERE status IN ('held', 'failed', 'rolled_back'))\n"
    "  FROM {ledger}.batches\n"
    " WHERE extract_dts > (SELECT max(extract_dts) FROM {ledger}.batches) - interval '372 days'\n"
    " GROUP BY 1 ORDER BY 1";

/* The loaded batches of the last 45 dates with a delivery, and at most 4,000, so that a ledger of
 * any size takes the same time. A date that the limit would cut in two is left out. */
static const char RECENT[] =
    "SELECT batch_id, day\n"
    "  FROM (SELECT batch_id, day, dense_rank() OVER (ORDER BY day DESC) AS age,\n"
    "               count(*) OVER (ORDER BY day DESC) AS so_far\n"
    "          FROM (SELECT batch_id, extract_dts::date AS day FROM {ledger}.batches\n"
    "                 WHERE status = 'loaded' ORDER BY extract_dts DESC LIMIT 4001) newest) ranked\n"
    " WHERE age = 1 OR (age <= 45 AND so_far <= 4000)";

/* A replayed batch counts as it was last loaded; one that was staged apart, with both runs. */
static const char TIMES[] =
    "SELECT day, step, sum(seconds)\n"
    "  FROM unnest($1::bigint[], $2::date[]) b(id, day)\n"
    "  LEFT JOIN LATERAL (SELECT step, seconds, rank() OVER (\n"
    "                                PARTITION BY step IN ('fetch', 'read', 'copy')\n"
    "                                ORDER BY run_id DESC) AS age\n"
    "                       FROM {ledger}.steps WHERE batch_id = id AND step <> 'undo') s ON age = 1\n"
    " GROUP BY day, step ORDER BY day";

static const char CHANGED[] =
    "SELECT target, sum(inserted), sum(updated), sum(deleted), sum(overwritten), sum(inferred),\n"
    "       sum(inserted + updated + deleted + overwritten + inferred) AS total, count(*) OVER ()\n"
    "  FROM unnest($1::bigint[]) id,\n"
    "       LATERAL (SELECT * FROM {ledger}.changes WHERE batch_id = id OFFSET 0) c\n"
    " GROUP BY target ORDER BY total DESC, target LIMIT 20";

bool ledger_query_held(const warehouse *w, arena *a, const char *source_name, batches *out,
                       dv_error *err)
{
    return ledger_find(w, a, HELD, DB_ARGS(source_name), out, err);
}

bool ledger_query_oldest_open(const warehouse *w, arena *a, batches *out, dv_error *err)
{
    return ledger_find(w, a, OLDEST_OPEN, DB_NO_ARGS, out, err);
}

const db_rows *ledger_query_open_counts(const warehouse *w, arena *a, dv_error *err)
{
    return warehouse_query(w, a, OPEN_COUNTS, DB_NO_ARGS, err);
}

bool ledger_query_newest_with_rejects(const warehouse *w, arena *a, batches *out, dv_error *err)
{
    return ledger_find(w, a, NEWEST_WITH_REJECTS, DB_NO_ARGS, out, err);
}

bool ledger_query_open_rejects(const warehouse *w, arena *a, int64_t batch_id, dv_error *err)
{
    transaction_require(w->conn);
    return warehouse_run(w, OPEN_REJECTS, DB_ARGS(text_number(a, batch_id)), err);
}

const db_rows *ledger_query_fetch_rejects(const warehouse *w, arena *a, dv_error *err)
{
    return warehouse_query(w, a, "FETCH 200 rejected", DB_NO_ARGS, err);
}

bool ledger_query_close_rejects(const warehouse *w, dv_error *err)
{
    return db_run(w->conn, "CLOSE rejected", err);
}

static bool find_runs(const warehouse *w, arena *a, const char *query, db_args args,
                      run_records *out, dv_error *err)
{
    *out = (run_records){0};
    if (!w->exists)
        return true;
    const db_rows *rows = warehouse_query(w, a, query, args, err);
    if (!rows)
        return false;
    for (size_t i = 0; i < rows->count; i++)
        *ARENA_PUSH(a, out->items, out->count) =
            (run_record){.id = db_integer(rows, i, 0),
                         .command = db_text(rows, i, 1),
                         .host = db_text(rows, i, 2),
                         .started_at = db_instant(rows, i, 3),
                         .ended_at = db_instant(rows, i, 4),
                         .exit_code = db_integer(rows, i, 5),
                         .error = db_text(rows, i, 6),
                         .progress = db_text(rows, i, 7),
                         .is_live = db_boolean(rows, i, 8),
                         .batch_count = db_integer(rows, i, 9)};
    return true;
}

bool ledger_query_live_runs(const warehouse *w, arena *a, run_records *out, dv_error *err)
{
    return find_runs(w, a, LIVE_RUNS, DB_NO_ARGS, out, err);
}

bool ledger_query_runs(const warehouse *w, arena *a, const attempt_filter *filter, const names *ids,
                       run_records *out, dv_error *err)
{
    const char *only = ids ? db_array_text(a, *ids) : NULL;
    return find_runs(w, a, RUNS,
                     DB_ARGS(filter->since, filter->before, text_number(a, filter->limit), only),
                     out, err);
}

const char *ledger_query_progress_sql(const warehouse *w, arena *a)
{
    dv_error ignored; /* {ledger} is always bound */
    return sql_render(sql_new(a, w->names), SET_PROGRESS, &ignored);
}

const db_rows *ledger_query_attempts(const warehouse *w, arena *a, const attempt_filter *filter,
                                     dv_error *err)
{
    return warehouse_query(w, a, ATTEMPTS,
                           DB_ARGS(db_array_text(a, filter->sources),
                                   text_number(a, filter->batch_id), filter->since, filter->before,
                                   text_number(a, filter->limit)),
                           err);
}

const db_rows *ledger_query_steps(const warehouse *w, arena *a, const db_rows *attempt_rows,
                                  size_t row, dv_error *err)
{
    return warehouse_query(w, a, STEPS,
                           DB_ARGS(db_text(attempt_rows, row, ATTEMPT_BATCH),
                                   db_text(attempt_rows, row, ATTEMPT_RUN),
                                   db_text(attempt_rows, row, ATTEMPT_PEER_BATCHES),
                                   db_text(attempt_rows, row, ATTEMPT_PEER_RUNS)),
                           err);
}

const db_rows *ledger_query_totals(const warehouse *w, arena *a, dv_error *err)
{
    return warehouse_query(w, a, TOTALS, DB_NO_ARGS, err);
}

const db_rows *ledger_query_days(const warehouse *w, arena *a, dv_error *err)
{
    return warehouse_query(w, a, DAYS, DB_NO_ARGS, err);
}

static const char *column_array(arena *a, const db_rows *rows, size_t column)
{
    names cells = {0};
    for (size_t i = 0; i < rows->count; i++)
        names_add(a, &cells, db_text(rows, i, column));
    return db_array_text(a, cells);
}

bool ledger_query_recent(const warehouse *w, arena *a, recent_activity *out, dv_error *err)
{
    *out = (recent_activity){0};
    if (!w->exists)
        return true;
    const db_rows *recent = warehouse_query(w, a, RECENT, DB_NO_ARGS, err);
    if (!recent)
        return false;
    if (recent->count == 0)
        return true;
    const char *ids = column_array(a, recent, 0);
    out->times = warehouse_query(w, a, TIMES, DB_ARGS(ids, column_array(a, recent, 1)), err);
    if (!out->times)
        return false;
    out->changes = warehouse_query(w, a, CHANGED, DB_ARGS(ids), err);
    return out->changes != NULL;
}
