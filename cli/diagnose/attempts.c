#include "cli/diagnose/attempts.h"

#include <stdlib.h>

#include "cli/output/humanize.h"

/* Slow is this many times as long as usual, and longer by enough to be more than noise. */
static const double SLOW_FACTOR = 3;
static const double SLOW_MARGIN_SECONDS = 0.5;

enum {
    RUN,
    BATCH,
    SOURCE,
    STATUS,
    EXTRACT_DTS,
    ENDED_AT,
    ROWS,
    SECONDS,
    STEP,
    TARGET,
    STEP_SECONDS,
    USUAL,
    PEER_BATCHES,
    PEER_RUNS
};

/* An attempt's peers are those nearest in size among the source's last before it that did the same
 * work. Usual is their median time, scaled up to its rows; never down, since a part is fixed. */
static const char FIND[] =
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

/* With each step, the least time that it took among the peers. */
static const char STEPS[] =
    "WITH theirs AS MATERIALIZED (\n"
    "    SELECT s.* FROM unnest($3::bigint[], $4::bigint[]) peer(batch_id, run_id),\n"
    "           LATERAL (SELECT step, target, seconds FROM {ledger}.steps\n"
    "                     WHERE batch_id = peer.batch_id AND run_id = peer.run_id OFFSET 0) s)\n"
    "SELECT step, target, row_count, bytes_sent, seconds, cpu_seconds, wait_seconds, peak_memory,\n"
    "       (SELECT min(seconds) FROM theirs t\n"
    "         WHERE t.step = s.step AND t.target IS NOT DISTINCT FROM s.target AND t.step <> 'lock')\n"
    "  FROM {ledger}.steps s WHERE batch_id = $1 AND run_id = $2 ORDER BY position";

static double real(const db_rows *rows, size_t row, size_t column)
{
    const char *text = db_text(rows, row, column);
    return text ? strtod(text, NULL) : 0;
}

/* A slow attempt is blamed on the step that grew the most, any other on its longest. */
static bool read_steps(const session *s, attempt *one, const char *peer_batches,
                       const char *peer_runs, dv_error *err)
{
    const db_rows *rows =
        warehouse_query(s->warehouse, s->a, STEPS,
                        DB_ARGS(text_number(s->a, one->batch_id), text_number(s->a, one->run_id),
                                peer_batches, peer_runs),
                        err);
    if (!rows)
        return false;
    step_cost blamed = one->slowest;
    double most = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const step_cost cost = {.name = db_text(rows, i, 0),
                                .target = db_text(rows, i, 1),
                                .rows = db_integer(rows, i, 2),
                                .bytes_sent = db_integer(rows, i, 3),
                                .seconds = real(rows, i, 4),
                                .cpu_seconds = real(rows, i, 5),
                                .wait_seconds = real(rows, i, 6),
                                .peak_memory = db_integer(rows, i, 7)};
        *ARENA_PUSH(s->a, one->steps.items, one->steps.count) = cost;
        const double excess = cost.seconds - (one->slow ? real(rows, i, 8) : 0);
        if (excess > most) {
            most = excess;
            blamed = cost;
        }
    }
    slow_step *found = ARENA_NEW(s->a, slow_step, 1);
    one->cause = blamed.name ? found : NULL;
    return !blamed.name || slow_step_find(s, one->source, &blamed, found, err);
}

static attempt attempt_of(const db_rows *rows, size_t i)
{
    attempt one = {.run_id = db_integer(rows, i, RUN),
                   .batch_id = db_integer(rows, i, BATCH),
                   .source = db_text(rows, i, SOURCE),
                   .status = db_text(rows, i, STATUS),
                   .extract_dts = db_instant(rows, i, EXTRACT_DTS),
                   .ended_at = db_instant(rows, i, ENDED_AT),
                   .rows = db_integer(rows, i, ROWS),
                   .seconds = real(rows, i, SECONDS),
                   .slowest = {.name = db_text(rows, i, STEP),
                               .target = db_text(rows, i, TARGET),
                               .seconds = real(rows, i, STEP_SECONDS)},
                   .usual_seconds = db_text(rows, i, USUAL) ? real(rows, i, USUAL) : -1};
    one.slow = one.usual_seconds >= 0 && one.seconds > one.usual_seconds * SLOW_FACTOR &&
               one.seconds > one.usual_seconds + SLOW_MARGIN_SECONDS;
    return one;
}

bool attempts_find(const session *s, const attempt_filter *filter, attempts *out, dv_error *err)
{
    *out = (attempts){0};
    if (!s->warehouse->exists)
        return true;
    arena *a = s->a;
    const db_rows *rows =
        warehouse_query(s->warehouse, a, FIND,
                        DB_ARGS(db_array_text(a, filter->sources), text_number(a, filter->batch_id),
                                filter->since, filter->before, text_number(a, filter->limit)),
                        err);
    for (size_t i = 0; rows && i < rows->count; i++) {
        attempt *one = ARENA_PUSH(a, out->items, out->count);
        *one = attempt_of(rows, i);
        if ((one->slow || filter->batch_id > 0) &&
            !read_steps(s, one, db_text(rows, i, PEER_BATCHES), db_text(rows, i, PEER_RUNS), err))
            return false;
    }
    return rows != NULL;
}

const char *attempts_slowness(arena *a, const attempt *one)
{
    return arena_printf(a, "took %s, usually %s", humanize_seconds(a, one->seconds),
                        humanize_seconds(a, one->usual_seconds));
}
