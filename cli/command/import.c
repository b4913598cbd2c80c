/* The import command. */
#include "vault/import/import.h"
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

static void export_result(const session *s, const import_result *result, bool undoes)
{
    json_t *tables = json_array();
    for (const import_rows *t = result->tables; t < result->tables + result->table_count; t++)
        json_array_append_new(tables,
                              EXPORT_OBJECT({"table", export_text(t->table)},
                                            {undoes ? "removed" : "added", json_integer(t->rows)}));
    session_set(s, "dry_run", json_boolean(options_have(&s->args, OPTION_DRY_RUN)));
    session_set(s, "tables", tables);
    if (undoes)
        return;
    session_set(s, "rows_read", json_integer(result->rows_read));
    session_set(s, "ghosts", json_integer(result->ghosts));
    session_set(s, "repeats", json_integer(result->repeats));
    session_set(s, "overwritten", json_integer(result->overwritten));
    session_set(s, "end", export_text(clock_iso(s->a, result->end)));
}

static void print_result(const session *s, const import_result *result, bool undoes)
{
    arena *a = s->a;
    text_table *g = TEXT_TABLE_NEW(a, "lr", "table", undoes ? "removed" : "added");
    for (const import_rows *t = result->tables; t < result->tables + result->table_count; t++)
        TEXT_TABLE_ADD(g, TONE_PLAIN, t->table, humanize_number(a, t->rows));
    text_table_print(g, 0);
    if (!undoes)
        session_say(s, "Read %s. The history goes up to %s.",
                    humanize_count(a, result->rows_read, "row"), clock_brief(a, result->end));
    if (result->ghosts > 0)
        session_say(s, "Left out %s.", humanize_count(a, result->ghosts, "ghost record"));
    if (result->repeats > 0)
        session_say(s, "Left out %s that changed nothing.",
                    humanize_count(a, result->repeats, "row"));
    if (result->overwritten > 0)
        session_say(s, "Type 1 columns got their member's last values in %s.",
                    humanize_count(a, result->overwritten, "row"));
    if (options_have(&s->args, OPTION_DRY_RUN))
        session_say(s, "This was a dry run: nothing has changed.");
}

static bool check_arguments(const command_line *args, dv_error *err)
{
    const bool has_query = options_have(args, OPTION_QUERY);
    if (options_have(args, OPTION_UNDO)) {
        if (has_query || options_have(args, OPTION_CONNECT))
            return error_set(err, DV_USAGE, "\"--undo\" takes no \"--query\" or \"--connect\"");
        return true;
    }
    if (has_query && args->operands.count == 1)
        return true;
    error_set(err, DV_USAGE, "\"import\" needs one target and a query");
    return error_hint(err, "Give \"dvload import TARGET --query SQL\", with the query in quotes.");
}

/* Before connecting, which gives a target its old name back while its rename is postponed. */
static bool find_targets(const session *s, const target **out, dv_error *err)
{
    for (size_t i = 0; i < s->args.operands.count; i++)
        if (!session_find_target(s, s->args.operands.items[i], &out[i], err))
            return false;
    return true;
}

static bool carry_out(const session *s, const target *const *targets, bool undoes,
                      import_result *result, dv_error *err)
{
    import_options options = {.target = targets[0],
                              .query = options_text(&s->args, OPTION_QUERY),
                              .connect = options_text(&s->args, OPTION_CONNECT),
                              .dry_run = options_have(&s->args, OPTION_DRY_RUN)};
    names tables = {0};
    for (size_t i = 0; i < s->args.operands.count; i++)
        names_add_new(s->a, &tables, targets[i]->table);
    return undoes ? import_undo(s->warehouse, tables, options.dry_run, result, err)
                  : import_history(s->warehouse, &options, result, err);
}

bool command_import(session *s, dv_error *err)
{
    const bool undoes = options_have(&s->args, OPTION_UNDO);
    if (!check_arguments(&s->args, err) || !session_configure(s, (names){0}, err))
        return false;
    const target **targets = ARENA_NEW(s->a, const target *, s->args.operands.count);
    if (!find_targets(s, targets, err) || !session_begin_run(s, err))
        return false;
    import_result result = {0};
    if (!session_end_run(s, carry_out(s, targets, undoes, &result, err), 0, NULL))
        return false;
    if (s->format == FORMAT_JSON)
        export_result(s, &result, undoes);
    else
        print_result(s, &result, undoes);
    return true;
}
