/* The history command. */
#include <inttypes.h>

#include "cli/command/commands.h"
#include "cli/diagnose/attempts.h"
#include "cli/diagnose/overview.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

enum { DEFAULT_LIMIT = 20, SHOWN_ERROR_WIDTH = 100 };
enum { RUN, COMMAND, HOST, STARTED_AT, ENDED_AT, EXIT_CODE, ERROR, LIVE, BATCHES };

/* With $4 the runs are those of the listed batches. */
static const char RUNS[] =
    "SELECT run_id, command, host, started_at, ended_at, exit_code, error,\n"
    "       " OVERVIEW_RUN_IS_LIVE
    ",\n"
    "       (SELECT count(*) FROM {ledger}.attempts a WHERE a.run_id = r.run_id)\n"
    "  FROM (SELECT * FROM {ledger}.runs\n"
    "         WHERE coalesce(ended_at, started_at) >= $1 AND started_at < $2\n"
    "           AND ($4::bigint[] IS NULL OR run_id = ANY ($4))\n"
    "         ORDER BY run_id DESC LIMIT $3) r\n"
    " ORDER BY run_id DESC";

static attempt_filter filter_of(const session *s)
{
    const instant since = options_date(&s->args, OPTION_SINCE);
    const instant until = options_date(&s->args, OPTION_UNTIL);
    const int64_t limit = options_number(&s->args, OPTION_LIMIT);
    attempt_filter filter = {.sources = s->sources,
                             .batch_id = options_number(&s->args, OPTION_BATCH),
                             .since = since == NO_INSTANT ? "-infinity" : clock_iso(s->a, since),
                             .before = "infinity",
                             .limit = limit > 0 ? limit : DEFAULT_LIMIT};
    if (until != NO_INSTANT) {
        const bool whole_day = strlen(options_text(&s->args, OPTION_UNTIL)) <= strlen("YYYY-MM-DD");
        filter.before = clock_iso(s->a, until + (whole_day ? ONE_DAY : MICROSECONDS));
    }
    return filter;
}

static const db_rows *find_runs(const session *s, const attempt_filter *filter, attempts found,
                                dv_error *err)
{
    if (!s->warehouse->exists)
        return ARENA_NEW(s->a, db_rows, 1);
    names ids = {0};
    for (size_t i = 0; i < found.count; i++)
        names_add(s->a, &ids, text_number(s->a, found.items[i].run_id));
    const bool chosen = filter->sources.count > 0 || filter->batch_id > 0;
    return warehouse_query(s->warehouse, s->a, RUNS,
                           DB_ARGS(filter->since, filter->before, text_number(s->a, filter->limit),
                                   chosen ? db_array_text(s->a, ids) : NULL),
                           err);
}

static const char *outcome(const db_rows *runs, size_t i)
{
    if (!db_text(runs, i, ENDED_AT))
        return db_boolean(runs, i, LIVE) ? "running" : "interrupted";
    const int64_t code = db_integer(runs, i, EXIT_CODE);
    return code == EXIT_DONE ? "done" : code == EXIT_HELD ? "held" : "failed";
}

static json_t *export_attempt(const attempt *one, bool with_steps)
{
    json_t *slowest = !one->slowest.name
                          ? json_null()
                          : EXPORT_OBJECT({"step", export_text(one->slowest.name)},
                                          {"target", export_text(one->slowest.target)},
                                          {"seconds", export_seconds(one->slowest.seconds)});
    json_t *record = EXPORT_OBJECT(
        {"batch_id", export_id(one->batch_id)}, {"run_id", export_id(one->run_id)},
        {"source", export_text(one->source)}, {"extract_dts", export_time(one->extract_dts)},
        {"status", export_text(one->status)}, {"ended_at", export_time(one->ended_at)},
        {"rows", json_integer(one->rows)}, {"seconds", export_seconds(one->seconds)},
        {"usual_seconds",
         one->usual_seconds < 0 ? json_null() : export_seconds(one->usual_seconds)},
        {"slow", json_boolean(one->slow)}, {"slowest", slowest},
        {"cause", slow_step_export(one->cause)});
    if (with_steps)
        json_object_set_new(record, "steps", export_steps(one->steps));
    return record;
}

static void export_history(const session *s, const db_rows *runs, attempts found)
{
    json_t *array = json_array();
    for (size_t i = 0; i < runs->count; i++)
        json_array_append_new(
            array, EXPORT_OBJECT({"run_id", export_id(db_integer(runs, i, RUN))},
                                 {"command", export_text(db_text(runs, i, COMMAND))},
                                 {"host", export_text(db_text(runs, i, HOST))},
                                 {"started_at", export_time(db_instant(runs, i, STARTED_AT))},
                                 {"ended_at", export_time(db_instant(runs, i, ENDED_AT))},
                                 {"outcome", export_text(outcome(runs, i))},
                                 {"error", export_text(db_text(runs, i, ERROR))},
                                 {"batches", json_integer(db_integer(runs, i, BATCHES))}));
    session_set(s, "runs", array);
    array = json_array();
    for (size_t i = 0; i < found.count; i++)
        json_array_append_new(
            array, export_attempt(&found.items[i], options_have(&s->args, OPTION_BATCH)));
    session_set(s, "batches", array);
}

static void print_runs(arena *a, const db_rows *runs)
{
    text_table *g =
        GRID_NEW(a, "rllrrl", "run", "command", "started (UTC)", "time", "batches", "outcome");
    for (size_t i = 0; i < runs->count; i++) {
        const instant started = db_instant(runs, i, STARTED_AT);
        const instant ended = db_instant(runs, i, ENDED_AT);
        const char *error = db_text(runs, i, ERROR);
        GRID_ADD(g, text_equal(outcome(runs, i), "done") ? TONE_PLAIN : TONE_WARN,
                 db_text(runs, i, RUN), db_text(runs, i, COMMAND), humanize_time(a, started),
                 ended < started ? NULL : humanize_seconds(a, (double)(ended - started) / 1e6),
                 db_text(runs, i, BATCHES),
                 error ? arena_printf(a, "%s: %s", outcome(runs, i),
                                      print_shorten(a, error, SHOWN_ERROR_WIDTH))
                       : outcome(runs, i));
    }
    text_table_print(g, 0);
}

static void print_attempts(arena *a, attempts found)
{
    text_table *g = GRID_NEW(a, "rrlllrrll", "batch", "run", "source", "extract date", "status",
                             "rows", "time", "slowest step", "");
    for (size_t i = 0; i < found.count; i++) {
        const attempt *one = &found.items[i];
        const char *step = slow_step_step_name(a, one->slowest.name, one->slowest.target);
        GRID_ADD(g, one->slow ? TONE_WARN : TONE_PLAIN, text_number(a, one->batch_id),
                 text_number(a, one->run_id), one->source, clock_brief(a, one->extract_dts),
                 one->status, humanize_number(a, one->rows), humanize_seconds(a, one->seconds),
                 step ? arena_printf(a, "%s, %s", step, humanize_seconds(a, one->slowest.seconds))
                      : NULL,
                 one->slow ? "slow" : NULL);
    }
    print_end(stdout);
    text_table_print(g, 0);
}

static void print_steps(arena *a, const attempt *one)
{
    text_table *g =
        GRID_NEW(a, "lrrrrrr", "step", "rows", "sent", "time", "cpu", "server", "peak memory");
    for (size_t i = 0; i < one->steps.count; i++) {
        const step_cost *c = &one->steps.items[i];
        GRID_ADD(g, TONE_PLAIN, slow_step_step_name(a, c->name, c->target),
                 humanize_number(a, c->rows), humanize_bytes(a, c->bytes_sent),
                 humanize_seconds(a, c->seconds), humanize_seconds(a, c->cpu_seconds),
                 humanize_seconds(a, c->wait_seconds), humanize_bytes(a, c->peak_memory));
    }
    print_line(stdout, TONE_PLAIN, "Steps in run %" PRId64 ":", one->run_id);
    text_table_print(g, 2);
}

static void print_findings(arena *a, const attempt *one, bool with_steps)
{
    if (!one->cause)
        return;
    print_end(stdout);
    if (with_steps)
        print_steps(a, one);
    if (one->slow)
        print_problem(stdout, TONE_WARN, "slow",
                      arena_printf(a, "batch %" PRId64 " (%s) %s", one->batch_id, one->source,
                                   attempts_slowness(a, one)),
                      arena_printf(a, "The likely cause is %s.", one->cause->text),
                      one->cause->advice);
    else
        print_line(stdout, TONE_PLAIN, "The longest step was %s.", one->cause->text);
}

bool command_history(session *s, dv_error *err)
{
    if (!session_configure(s, s->args.operands, err) ||
        !session_connect(s, SERVER_IF_PRESENT, err) || !session_begin_reading(s, err))
        return false;
    const attempt_filter filter = filter_of(s);
    attempts found;
    if ((filter.batch_id > 0 && !ledger_get(s->warehouse, s->a, filter.batch_id, err)) ||
        !attempts_find(s, &filter, &found, err))
        return false;
    const db_rows *runs = find_runs(s, &filter, found, err);
    if (!runs)
        return false;
    if (runs->count + found.count == 0)
        session_say(s, s->warehouse->exists ? "No run matches." : SESSION_NOTHING_LOADED);
    if (s->format == FORMAT_JSON) {
        export_history(s, runs, found);
        return true;
    }
    if (runs->count > 0)
        print_runs(s->a, runs);
    if (found.count > 0)
        print_attempts(s->a, found);
    for (size_t i = 0; i < found.count; i++)
        print_findings(s->a, &found.items[i], filter.batch_id > 0);
    return true;
}
