/* The explain command. */
#include "cli/command/commands.h"
#include "cli/command/preview_command.h"
#include "cli/diagnose/catalog.h"
#include "cli/diagnose/explain_plan.h"
#include "cli/diagnose/slow_step.h"
#include "cli/output/humanize.h"
#include "cli/output/print.h"
#include "stage/fetch/fetch.h"

typedef struct {
    const char *step;
    const char *table;
    const char *text;
    const char *plan;
} statement;

typedef struct {
    preview_hooks hooks;
    session *s;
    statement *statements;
    size_t count;
    json_t *flags;
} explanation;

static void keep_statement(preview_hooks *self, const char *step, const char *table,
                           const char *text, const char *plan)
{
    explanation *e = (explanation *)self;
    arena *a = e->s->a;
    *ARENA_PUSH(a, e->statements, e->count) = (statement){arena_copy(a, step), arena_copy(a, table),
                                                          arena_copy(a, text), arena_copy(a, plan)};
}

static void flag(const explanation *e, const char *kind, const char *table, const char *message,
                 const char *hint)
{
    json_array_append_new(
        e->flags, EXPORT_OBJECT({"kind", export_text(kind)}, {"target", export_text(table)},
                                {"message", export_text(message)}, {"hint", export_text(hint)}));
}

static json_t *show_statement(const explanation *e, const statement *one)
{
    arena *a = e->s->a;
    const char *step = slow_step_label(a, one->step, one->table);
    json_t *plan = one->plan ? json_loads(one->plan, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    const explain_plan digest = explain_plan_read(a, plan);
    if (digest.spills.count > 0)
        flag(e, "spill", one->table,
             arena_printf(a, "%s spills to disk in: %s", step, names_join(a, digest.spills, "; ")),
             "Raise work_mem for dvload's role, if the server has the memory.");
    if (e->s->format == FORMAT_TEXT) {
        print_line(stdout, TONE_STRONG, "-- %s", step);
        print_block(stdout, TONE_PLAIN, 0, arena_printf(a, "%s;", one->text));
        for (size_t i = 0; i < digest.lines.count; i++)
            print_line(stdout, TONE_FAINT, "-- %s", digest.lines.items[i]);
        print_end(stdout);
    }
    return EXPORT_OBJECT({"step", export_text(one->step)}, {"target", export_text(one->table)},
                         {"sql", export_text(one->text)}, {"plan", plan ? plan : json_null()});
}

static bool is_wanted(const session *s, const target *t)
{
    for (size_t i = 0; i < t->feed_count; i++)
        if (session_wants(s, t->feeds[i]->source->name))
            return true;
    return t->feed_count == 0;
}

static void flag_table(const explanation *e, const table_facts *facts)
{
    arena *a = e->s->a;
    const target *t = facts->target;
    const char *name = sql_quote_table(a, t->schema, t->table);
    if (facts->lacks_statistics)
        flag(e, "statistics", t->table, arena_printf(a, "%s has no statistics", t->table),
             arena_printf(a, "Run ANALYZE %s, and see that autovacuum is on.", name));
    const char *remedy = "The next \"dvload run\" adds it again.";
    if (facts->lacks_primary_key)
        flag(e, "index", t->table, arena_printf(a, "%s has no primary key", t->table), remedy);
    if (facts->lacks_lookup_index)
        flag(e, "index", t->table, arena_printf(a, "%s has no index for lookups", t->table),
             remedy);
}

static bool time_query(const session *s, const source *from, dv_error *err)
{
    batches newest;
    query_timing timing;
    if (!ledger_newest(s->warehouse, s->a, (names){(const char *[]){from->name}, 1}, &newest,
                       err) ||
        !fetch_time_query(s->a, from, newest.count > 0 ? newest.items[0].watermark : NULL, &timing,
                          err))
        return false;
    session_set(s, "query",
                EXPORT_OBJECT({"source", export_text(from->name)}, {"sql", export_text(timing.sql)},
                              {"first_row_seconds", export_seconds(timing.first_row_seconds)},
                              {"all_rows_seconds", export_seconds(timing.all_rows_seconds)},
                              {"rows", json_integer(timing.rows)}));
    if (s->format != FORMAT_TEXT)
        return true;
    print_line(stdout, TONE_STRONG, "-- fetch %s", from->name);
    print_block(stdout, TONE_PLAIN, 0, arena_printf(s->a, "%s;", timing.sql));
    print_line(stdout, TONE_FAINT, "-- first row after %s, all %s after %s",
               humanize_seconds(s->a, timing.first_row_seconds),
               humanize_count(s->a, timing.rows, "row"),
               humanize_seconds(s->a, timing.all_rows_seconds));
    print_end(stdout);
    return true;
}

static void print_flags(const json_t *flags)
{
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const json_t *one = json_array_get(flags, i);
        print_problem(stdout, TONE_WARN, "warning",
                      json_string_value(json_object_get(one, "message")), NULL,
                      json_string_value(json_object_get(one, "hint")));
    }
}

bool command_explain(session *s, dv_error *err)
{
    if (!session_configure(s, s->args.operands, err) || !session_connect(s, SERVER_ALWAYS, err))
        return false;
    explanation e = {.hooks.statement = keep_statement, .s = s, .flags = json_array()};
    json_t *statements = json_array();
    session_set(s, "query", json_null());
    session_set(s, "statements", statements);
    session_set(s, "flags", e.flags);
    const preview_options options = {
        .plans = options_have(&s->args, OPTION_ANALYZE) ? PLANS_MEASURED : PLANS_ESTIMATED,
        .hooks = &e.hooks};
    preview_result previewed = {0};
    table_facts_list tables;
    if (!catalog_read(s->warehouse, s->a, NULL, &tables, err) ||
        !preview_command_run(s, options, &previewed, err))
        return false;
    if (previewed.batch && s->format == FORMAT_TEXT) {
        print_line(stdout, TONE_PLAIN, "-- Tried %s and kept nothing.",
                   humanize_batch(s->a, previewed.batch));
        print_end(stdout);
    }
    const char *name = s->sources.count > 0 ? s->sources.items[0] : NULL;
    if (previewed.batch)
        name = previewed.batch->source;
    const source *from = name ? model_source(s->model, name) : NULL;
    if (from && from->kind == SOURCE_QUERY && !time_query(s, from, err))
        return false;
    for (size_t i = 0; i < e.count; i++)
        json_array_append_new(statements, show_statement(&e, &e.statements[i]));
    for (size_t i = 0; i < tables.count; i++)
        if (is_wanted(s, tables.items[i].target))
            flag_table(&e, &tables.items[i]);
    if (s->format == FORMAT_TEXT)
        print_flags(e.flags);
    return true;
}
