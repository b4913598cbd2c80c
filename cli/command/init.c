/* The init command: drafts the config, and says what a load of the samples would do. */
#include "cli/init/init.h"
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

static const char *next_step(const init_summary *draft)
{
    const char *step = "Look it over";
    for (size_t i = 0; i < draft->source_count; i++) {
        if (!draft->sources[i].pattern)
            return "Choose the \"files\" line in it";
        if (draft->sources[i].asks_header)
            return "Answer \"header = ?\" in it";
        if (draft->sources[i].held)
            step = "Settle what would be held";
    }
    return step;
}

static void print_draft(const session *s, const init_summary *draft)
{
    const char *path = session_config_path(s);
    text_table *g =
        TEXT_TABLE_NEW(s->a, "lllrrr", "source", "files", "key", "columns", "rows", "rejects");
    for (const init_source *one = draft->sources; one < draft->sources + draft->source_count; one++)
        TEXT_TABLE_ADD(g, TONE_PLAIN, one->name, one->pattern ? one->pattern : "(to be chosen)",
                       one->key.count > 0 ? names_join(s->a, one->key, ", ") : "(none found)",
                       humanize_number(s->a, (int64_t)one->column_count),
                       humanize_number(s->a, (int64_t)one->rows),
                       humanize_number(s->a, (int64_t)one->rejects));
    print_line(stdout, TONE_PLAIN, "Wrote %s.", path);
    print_end(stdout);
    text_table_print(g, 2);
    print_end(stdout);
    for (const init_source *one = draft->sources; one < draft->sources + draft->source_count; one++)
        for (size_t i = 0; i < one->notes.count; i++)
            print_problem(stdout, TONE_WARN, one->name, one->notes.items[i], NULL, NULL);
    print_line(stdout, TONE_PLAIN, "%s, then load with \"dvload run%s%s\".", next_step(draft),
               options_have(&s->args, OPTION_CONFIG) ? " -c " : "",
               options_have(&s->args, OPTION_CONFIG) ? path : "");
}

bool command_init(session *s, dv_error *err)
{
    init_summary draft = {0};
    if (!init_config(s->a, session_config_path(s), s->args.operands, &draft, err))
        return false;
    json_t *sources = json_array();
    for (size_t i = 0; i < draft.source_count; i++) {
        const init_source *one = &draft.sources[i];
        json_array_append_new(
            sources,
            EXPORT_OBJECT({"source", export_text(one->name)}, {"files", export_text(one->pattern)},
                          {"key", export_names(one->key)},
                          {"columns", json_integer((json_int_t)one->column_count)},
                          {"samples", json_integer((json_int_t)one->sample_count)},
                          {"rows", json_integer((json_int_t)one->rows)},
                          {"rejects", json_integer((json_int_t)one->rejects)},
                          {"held", json_boolean(one->held)}, {"notes", export_names(one->notes)}));
    }
    session_set(s, "config", export_text(session_config_path(s)));
    session_set(s, "sources", sources);
    if (s->format == FORMAT_TEXT)
        print_draft(s, &draft);
    return true;
}
