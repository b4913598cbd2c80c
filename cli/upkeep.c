/* The commands that only call another module and print what it says. */
#include "cli/commands.h"
#include "cli/grid.h"
#include "cli/init.h"
#include "cli/server.h"
#include "cli/words.h"
#include "vault/verify.h"

bool command_server(session *s, dv_error *err)
{
    static bool (*const ACTIONS[])(arena *, const model *, server_state *,
                                   dv_error *) = {server_start, server_stop, server_status};
    const names choices = NAMES("start", "stop", "status");
    const size_t action = names_find(choices, s->args.operands.items[0]);
    if (action >= COUNT_OF(ACTIONS))
        return arguments_refuse(s->a, "action", s->args.operands.items[0], choices, err);
    server_state server = {0};
    if (!session_configure(s, (names){0}, err) || !ACTIONS[action](s->a, s->model, &server, err))
        return false;
    session_set(s, "exists", json_boolean(server.exists));
    session_set(s, "running", json_boolean(server.running));
    session_set(s, "directory", export_text(server.directory));
    session_set(s, "url", export_text(server.url));
    if (s->format == FORMAT_JSON)
        return true;
    if (!server.exists)
        session_say(s, "There is no private server. \"dvload server start\" creates one.");
    else
        session_say(s, "The private server in %s is %s.", server.directory,
                    server.running ? "running" : "stopped");
    if (server.running)
        session_say(s, "URL: %s", server.url);
    return true;
}

bool command_verify(session *s, dv_error *err)
{
    verify_result result = {0};
    if (!session_configure(s, (names){0}, err) || !session_connect(s, SERVER_IF_PRESENT, err) ||
        (s->warehouse->conn &&
         !verify_warehouse(s->warehouse, s->a, arguments_have(&s->args, OPTION_DEEP), &result,
                           err)))
        return false;
    json_t *findings = json_array();
    for (size_t i = 0; i < result.count; i++) {
        const finding *f = &result.findings[i];
        json_array_append_new(findings, EXPORT_OBJECT({"check", export_text(f->check)},
                                                      {"subject", export_text(f->subject)},
                                                      {"problem", export_text(f->problem)}));
        if (s->format == FORMAT_TEXT)
            print_problem(stdout, TONE_BAD, f->check,
                          arena_printf(s->a, "%s: %s", f->subject, f->problem), NULL, NULL);
    }
    session_set(s, "findings", findings);
    session_set(s, "files_checked", json_integer((json_int_t)result.files_checked));
    session_set(s, "targets_checked", json_integer((json_int_t)result.targets_checked));
    s->exit = result.count > 0 ? EXIT_FAILED : EXIT_DONE;
    if (!s->warehouse->exists && result.count == 0)
        session_say(s, SESSION_NOTHING_LOADED);
    else if (s->format == FORMAT_TEXT)
        session_say(s, "Checked %s and %s: %s.",
                    words_count(s->a, (int64_t)result.files_checked, "archived file"),
                    words_count(s->a, (int64_t)result.targets_checked, "target"),
                    result.count > 0 ? words_count(s->a, (int64_t)result.count, "problem")
                                     : "all is well");
    return true;
}

static void print_draft(const session *s, const init_summary *draft)
{
    const char *path = session_config_path(s);
    grid *g = GRID_NEW(s->a, "lllr", "source", "files", "key", "columns");
    for (const init_source *one = draft->sources; one < draft->sources + draft->source_count; one++)
        GRID_ADD(g, TONE_PLAIN, one->name, one->pattern,
                 one->key.count > 0 ? names_join(s->a, one->key, ", ") : "(none found)",
                 words_number(s->a, (int64_t)one->column_count));
    print_line(stdout, TONE_PLAIN, "Wrote %s.", path);
    print_end(stdout);
    grid_print(g, 2);
    print_end(stdout);
    for (const init_source *one = draft->sources; one < draft->sources + draft->source_count; one++)
        for (size_t i = 0; i < one->notes.count; i++)
            print_problem(stdout, TONE_WARN, one->name, one->notes.items[i], NULL, NULL);
    print_line(stdout, TONE_PLAIN, "Look it over, then load with \"dvload run%s%s\".",
               arguments_have(&s->args, OPTION_CONFIG) ? " -c " : "",
               arguments_have(&s->args, OPTION_CONFIG) ? path : "");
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
                          {"notes", export_names(one->notes)}));
    }
    session_set(s, "config", export_text(session_config_path(s)));
    session_set(s, "sources", sources);
    if (s->format == FORMAT_TEXT)
        print_draft(s, &draft);
    return true;
}
