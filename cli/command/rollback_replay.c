/* The commands rollback and replay. Both undo batches; replay then loads them again. */
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/table_changes.h"
#include "cli/output/text_table.h"
#include "vault/replay/replay.h"

static void add_planned(text_table *g, arena *a, const char *action, batches list)
{
    for (const batch *b = list.items; list.count-- > 0; b++)
        TEXT_TABLE_ADD(g, TONE_PLAIN, action, b->id > 0 ? text_number(a, b->id) : "new", b->source,
                       clock_brief(a, b->extract_dts), humanize_files(a, b->files, b->file_count));
}

static void print_plan(const session *s, const replay_result *result)
{
    text_table *g =
        TEXT_TABLE_NEW(s->a, "lrlll", "would", "batch", "source", "extract date", "file");
    add_planned(g, s->a, "undo", result->undone);
    add_planned(g, s->a, "drop", result->dropped);
    add_planned(g, s->a, "load", result->reloaded);
    text_table_print(g, 0);
}

static bool is_empty(const replay_result *result)
{
    return result->undone.count + result->reloaded.count + result->dropped.count +
               result->restored.count ==
           0;
}

static void show_result(const session *s, const replay_result *result, bool dry_run)
{
    if (s->format == FORMAT_JSON) {
        session_set(s, "dry_run", json_boolean(dry_run));
        session_set(s, "undone", export_batches(result->undone));
        session_set(s, "reloaded", export_batches(result->reloaded));
        session_set(s, "dropped", export_batches(result->dropped));
        session_set(s, "restored", json_integer((json_int_t)result->restored.count));
        session_set(s, "tables", table_changes_export(s->a, result->tables));
        return;
    }
    int64_t pruned = 0;
    for (size_t i = 0; i < result->restored.count; i++)
        pruned += result->restored.items[i].imported == NULL;
    if (pruned < (int64_t)result->restored.count)
        session_say(s, "The imported history %s from the baseline.",
                    dry_run ? "would come" : "came");
    if (pruned > 0)
        session_say(s, "The rows of %s %s from the baseline.",
                    humanize_count(s->a, pruned, "pruned batch"), dry_run ? "would come" : "came");
    if (dry_run && !is_empty(result))
        print_plan(s, result);
    if (result->tables.count > 0)
        table_changes_print(s->a, result->tables);
    if (dry_run)
        print_line(stdout, TONE_PLAIN, "This was a dry run: no batch or row has changed.");
}

static bool undo(session *s, bool reload, dv_error *err)
{
    const names without = s->args.values[OPTION_WITHOUT];
    const char *from = options_text(&s->args, OPTION_FROM);
    if (!from && (!reload || without.count > 0)) {
        error_set(err, DV_USAGE, "\"%s\" needs the option \"--from\"",
                  reload ? "--without" : "rollback");
        return error_hint(err, "Give it a batch id, an extract date or \"start\".");
    }
    if (!session_configure(s, s->args.operands, err))
        return false;
    int64_t *ids = ARENA_NEW(s->a, int64_t, without.count);
    for (size_t i = 0; i < without.count; i++)
        ids[i] = options_parse_number(without.items[i]);
    const replay_options options = {.reload = reload,
                                    .from = from,
                                    .sources = s->sources,
                                    .without = {ids, without.count},
                                    .reread = options_have(&s->args, OPTION_REREAD),
                                    .take_over = options_have(&s->args, OPTION_TAKE_OVER),
                                    .dry_run = options_have(&s->args, OPTION_DRY_RUN)};
    if (!session_begin_run(s, err))
        return false;
    replay_result result = {0};
    const bool ok = replay_batches(s->warehouse, &options, &result, err);
    const char *idle = reload ? "Nothing to replay." : "Nothing to undo.";
    if (!session_end_run(s, ok, !ok && err->code == DV_BAD_INPUT, is_empty(&result) ? idle : NULL))
        return false;
    show_result(s, &result, options.dry_run);
    return options.dry_run || rename_finish(s->warehouse, &s->renames, err);
}

bool command_rollback(session *s, dv_error *err)
{
    return undo(s, false, err);
}

bool command_replay(session *s, dv_error *err)
{
    return undo(s, true, err);
}
