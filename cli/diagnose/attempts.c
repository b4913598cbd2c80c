#include "cli/diagnose/attempts.h"

#include <stdlib.h>

#include "cli/output/humanize.h"

/* Slow is this many times as long as usual, and longer by enough to be more than noise. */
static const double SLOW_FACTOR = 3;
static const double SLOW_MARGIN_SECONDS = 0.5;

static double real(const db_rows *rows, size_t row, size_t column)
{
    const char *text = db_text(rows, row, column);
    return text ? strtod(text, NULL) : 0;
}

/* A slow attempt is blamed on the step that grew the most, any other on its longest. */
static bool read_steps(const session *s, attempt *one, const db_rows *found, size_t row,
                       dv_error *err)
{
    const db_rows *rows = ledger_query_steps(s->warehouse, s->a, found, row, err);
    if (!rows)
        return false;
    step_cost blamed = one->slowest;
    double most = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const step_cost cost = {.name = db_text(rows, i, COST_STEP),
                                .target = db_text(rows, i, COST_TARGET),
                                .rows = db_integer(rows, i, COST_ROWS),
                                .bytes_sent = db_integer(rows, i, COST_BYTES_SENT),
                                .seconds = real(rows, i, COST_SECONDS),
                                .cpu_seconds = real(rows, i, COST_CPU_SECONDS),
                                .wait_seconds = real(rows, i, COST_WAIT_SECONDS),
                                .peak_memory = db_integer(rows, i, COST_PEAK_MEMORY)};
        *ARENA_PUSH(s->a, one->steps.items, one->steps.count) = cost;
        const double excess = cost.seconds - (one->slow ? real(rows, i, COST_PEER_SECONDS) : 0);
        if (excess > most) {
            most = excess;
            blamed = cost;
        }
    }
    if (!blamed.name)
        return true;
    slow_step *cause = ARENA_NEW(s->a, slow_step, 1);
    one->cause = cause;
    return slow_step_find(s, one->source, &blamed, cause, err);
}

static attempt attempt_of(const db_rows *rows, size_t i)
{
    attempt one = {.run_id = db_integer(rows, i, ATTEMPT_RUN),
                   .batch_id = db_integer(rows, i, ATTEMPT_BATCH),
                   .source = db_text(rows, i, ATTEMPT_SOURCE),
                   .status = db_text(rows, i, ATTEMPT_STATUS),
                   .extract_dts = db_instant(rows, i, ATTEMPT_EXTRACT_DTS),
                   .ended_at = db_instant(rows, i, ATTEMPT_ENDED_AT),
                   .rows = db_integer(rows, i, ATTEMPT_ROWS),
                   .seconds = real(rows, i, ATTEMPT_SECONDS),
                   .slowest = {.name = db_text(rows, i, ATTEMPT_SLOWEST_STEP),
                               .target = db_text(rows, i, ATTEMPT_SLOWEST_TARGET),
                               .seconds = real(rows, i, ATTEMPT_SLOWEST_SECONDS)},
                   .usual_seconds = db_text(rows, i, ATTEMPT_USUAL_SECONDS)
                                        ? real(rows, i, ATTEMPT_USUAL_SECONDS)
                                        : -1};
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
    const db_rows *rows = ledger_query_attempts(s->warehouse, a, filter, err);
    for (size_t i = 0; rows && i < rows->count; i++) {
        attempt *one = ARENA_PUSH(a, out->items, out->count);
        *one = attempt_of(rows, i);
        if ((one->slow || filter->batch_id > 0) && !read_steps(s, one, rows, i, err))
            return false;
    }
    return rows != NULL;
}

const char *attempts_slowness(arena *a, const attempt *one)
{
    return arena_printf(a, "took %s, usually %s", humanize_seconds(a, one->seconds),
                        humanize_seconds(a, one->usual_seconds));
}
