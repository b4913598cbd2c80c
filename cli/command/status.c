/* The status command. */
#include "cli/command/commands.h"
#include "cli/diagnose/archive_size.h"
#include "cli/diagnose/overview.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

static json_t *export_inbox(deliveries list)
{
    json_t *array = json_array();
    for (const delivery *d = list.items; list.count-- > 0; d++)
        json_array_append_new(array, EXPORT_OBJECT({"extract_dts", export_time(d->extract_dts)},
                                                   {"files", export_files(d->files, d->file_count)},
                                                   {"waits_for", export_text(d->waits_for)}));
    return array;
}

static json_t *export_source(const source_overview *state)
{
    const int64_t *counts = state->open_counts;
    json_t *open_counts = EXPORT_OBJECT({"staged", json_integer(counts[BATCH_STAGED])},
                                        {"held", json_integer(counts[BATCH_HELD])},
                                        {"failed", json_integer(counts[BATCH_FAILED])},
                                        {"rolled_back", json_integer(counts[BATCH_ROLLED_BACK])});
    return EXPORT_OBJECT(
        {"source", export_text(state->source->name)},
        {"state", export_text(overview_condition_name(state->condition))},
        {"newest", export_batch(state->newest)}, {"open", export_batches(state->open)},
        {"open_counts", open_counts}, {"inbox", export_inbox(state->inbox)},
        {"inbox_error", export_error(state->inbox_error)}, {"failure", export_text(state->failure)},
        {"awaited_inputs", export_names(state->query.awaited)},
        {"deletes_waiting", json_boolean(state->newest && state->newest->deletes_waiting)},
        {"overdue", json_boolean(state->overdue_since != NO_INSTANT)});
}

static json_t *export_archive(archive_size size)
{
    return EXPORT_OBJECT(
        {"bytes", json_integer(size.bytes)},
        {"delivered_bytes", json_integer(size.delivered_bytes)},
        {"bytes_per_day", size.bytes_per_day < 0 ? json_null() : json_integer(size.bytes_per_day)});
}

static void export_overview(const session *s, const overview *all, archive_size size)
{
    json_t *sources = json_array();
    for (size_t i = 0; i < all->source_count; i++)
        json_array_append_new(sources, export_source(&all->sources[i]));
    json_t *running = json_array();
    for (size_t i = 0; i < all->runs.count; i++) {
        const run_record *run = &all->runs.items[i];
        json_array_append_new(running, EXPORT_OBJECT({"run_id", export_id(run->id)},
                                                     {"command", export_text(run->command)},
                                                     {"host", export_text(run->host)},
                                                     {"started_at", export_time(run->started_at)},
                                                     {"progress", export_text(run->progress)}));
    }
    session_set(s, "exists", json_boolean(s->warehouse->exists));
    session_set(s, "sources", sources);
    session_set(s, "archive", export_archive(size));
    session_set(s, "running", running);
    session_set(s, "unmatched_files", export_names(all->strays));
    session_set(s, "refusal", export_error(all->refusal));
    for (size_t i = 0; i < all->notes.count; i++)
        run_log_note(s->log, all->notes.items[i]);
}

static void print_remarks(remarks list)
{
    if (list.count > 0)
        print_end(stdout);
    for (const remark *r = list.items; list.count-- > 0; r++)
        print_problem(stdout, r->tone, r->label, r->message, r->detail, r->hint);
}

static void print_overview(const session *s, const overview *all, archive_size size)
{
    arena *a = s->a;
    text_table *g = TEXT_TABLE_NEW(a, "llrlrl", "source", "state", "batch", "extract date", "rows",
                                   "loaded (UTC)");
    for (size_t i = 0; i < all->source_count; i++) {
        const source_overview *state = &all->sources[i];
        const batch *b = state->newest;
        TEXT_TABLE_ADD(g, overview_condition_tone(state->condition), state->source->name,
                       overview_condition_text(state->condition), b ? text_number(a, b->id) : NULL,
                       b ? clock_brief(a, b->extract_dts) : NULL,
                       b ? humanize_number(a, b->rows_read) : NULL,
                       b ? humanize_time(a, b->load_dts) : NULL);
    }
    if (!s->warehouse->exists)
        print_line(stdout, TONE_PLAIN, SESSION_NOTHING_LOADED);
    text_table_print(g, 0);
    if (size.bytes > 0)
        print_line(stdout, TONE_FAINT, "%s", archive_size_sentence(a, size));
    for (size_t i = 0; i < all->source_count; i++)
        print_remarks(overview_source_remarks(a, &all->sources[i]));
    print_remarks(overview_remarks(a, all));
}

bool command_status(session *s, dv_error *err)
{
    overview all;
    if (!session_configure(s, s->args.operands, err) || !session_connect(s, SERVER_IF_PRESENT, err))
        return false;
    if (!overview_start(s, &all, err) || !session_begin_reading(s, err))
        return false;
    archive_size size;
    const bool ok = overview_finish(s, &all, err) && archive_size_find(s, &size, err);
    session_end_reading(s);
    if (!ok)
        return false;
    if (s->format == FORMAT_JSON)
        export_overview(s, &all, size);
    else
        print_overview(s, &all, size);
    if (options_have(&s->args, OPTION_CHECK) && overview_needs_attention(&all))
        s->exit = EXIT_HELD;
    return true;
}
