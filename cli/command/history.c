/* The history command. */
#include <inttypes.h>

#include "cli/command/commands.h"
#include "cli/diagnose/attempts.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

enum { DEFAULT_LIMIT = 20, SHOWN_ERROR_WIDTH = 100 };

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

static bool read_history(const session *s, const attempt_filter *filter, attempts *found,
                         run_records *runs, dv_error *err)
{
    if (filter->batch_id > 0 && !ledger_get(s->warehouse, s->a, filter->batch_id, err))
        return false;
    if (!attempts_find(s, filter, found, err))
        return false;
    /* If a source or a batch is asked for, the runs are those of the listed attempts. */
    names ids = {0};
    for (size_t i = 0; i < found->count; i++)
        names_add(s->a, &ids, text_number(s->a, found->items[i].run_id));
    const bool chosen = filter->sources.count > 0 || filter->batch_id > 0;
    return ledger_query_runs(s->warehouse, s->a, filter, chosen ? &ids : NULL, runs, err);
}

static const char *outcome(const run_record *run)
{
    if (run->ended_at == NO_INSTANT)
        return run->is_live ? "running" : "interrupted";
    if (run->exit_code == EXIT_DONE)
        return "done";
    return run->exit_code == EXIT_HELD ? "held" : "failed";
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

static void export_history(const session *s, run_records runs, attempts found)
{
    json_t *array = json_array();
    for (const run_record *run = runs.items; run < runs.items + runs.count; run++)
        json_array_append_new(
            array,
            EXPORT_OBJECT(
                {"run_id", export_id(run->id)}, {"command", export_text(run->command)},
                {"host", export_text(run->host)}, {"started_at", export_time(run->started_at)},
                {"ended_at", export_time(run->ended_at)}, {"outcome", export_text(outcome(run))},
                {"error", export_text(run->error)}, {"batches", json_integer(run->batch_count)}));
    session_set(s, "runs", array);
    array = json_array();
    for (size_t i = 0; i < found.count; i++)
        json_array_append_new(
            array, export_attempt(&found.items[i], options_have(&s->args, OPTION_BATCH)));
    session_set(s, "batches", array);
}

static void print_runs(arena *a, run_records runs)
{
    text_table *g = TEXT_TABLE_NEW(a, "rllrrl", "run", "command", "started (UTC)", "time",
                                   "batches", "outcome");
    for (const run_record *run = runs.items; run < runs.items + runs.count; run++) {
        const instant started = run->started_at;
        const instant ended = run->ended_at;
        const char *error = run->error;
        TEXT_TABLE_ADD(g, text_equal(outcome(run), "done") ? TONE_PLAIN : TONE_WARN,
                       text_number(a, run->id), run->command, humanize_time(a, started),
                       ended < started ? NULL
                                       : humanize_seconds(a, (double)(ended - started) / 1e6),
                       text_number(a, run->batch_count),
                       error ? arena_printf(a, "%s: %s", outcome(run),
                                            print_shorten(a, error, SHOWN_ERROR_WIDTH))
                             : outcome(run));
    }
    text_table_print(g, 0);
}

static void print_attempts(arena *a, attempts found)
{
    text_table *g = TEXT_TABLE_NEW(a, "rrlllrrll", "batch", "run", "source", "extract date",
                                   "status", "rows", "time", "slowest step", "");
    for (size_t i = 0; i < found.count; i++) {
        const attempt *one = &found.items[i];
        const char *step = slow_step_label(a, one->slowest.name, one->slowest.target);
        TEXT_TABLE_ADD(
            g, one->slow ? TONE_WARN : TONE_PLAIN, text_number(a, one->batch_id),
            text_number(a, one->run_id), one->source, clock_brief(a, one->extract_dts), one->status,
            humanize_number(a, one->rows), humanize_seconds(a, one->seconds),
            step ? arena_printf(a, "%s, %s", step, humanize_seconds(a, one->slowest.seconds))
                 : NULL,
            one->slow ? "slow" : NULL);
    }
    print_end(stdout);
    text_table_print(g, 0);
}

static void print_steps(arena *a, const attempt *one)
{
    text_table *g = TEXT_TABLE_NEW(a, "lrrrrrr", "step", "rows", "sent", "time", "cpu", "server",
                                   "peak memory");
    for (size_t i = 0; i < one->steps.count; i++) {
        const step_cost *c = &one->steps.items[i];
        TEXT_TABLE_ADD(g, TONE_PLAIN, slow_step_label(a, c->name, c->target),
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
    if (!options_check_date(&s->args, OPTION_SINCE, err))
        return false;
    if (!session_configure(s, s->args.operands, err) ||
        !session_connect(s, SERVER_IF_PRESENT, err) || !session_begin_reading(s, err))
        return false;
    const attempt_filter filter = filter_of(s);
    attempts found;
    run_records runs;
    const bool ok = read_history(s, &filter, &found, &runs, err);
    session_end_reading(s);
    if (!ok)
        return false;
    if (runs.count + found.count == 0)
        session_say(s, s->warehouse->exists ? "No run matches." : SESSION_NOTHING_LOADED);
    if (s->format == FORMAT_JSON) {
        export_history(s, runs, found);
        return true;
    }
    if (runs.count > 0)
        print_runs(s->a, runs);
    if (found.count > 0)
        print_attempts(s->a, found);
    for (size_t i = 0; i < found.count; i++)
        print_findings(s->a, &found.items[i], filter.batch_id > 0);
    return true;
}
