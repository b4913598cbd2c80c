/* The commands that only call another module and print what it says. */
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"
#include "cli/server/server.h"
#include "vault/verify/verify.h"

bool command_server(session *s, dv_error *err)
{
    static bool (*const ACTIONS[])(arena *, const model *, server_state *,
                                   dv_error *) = {server_start, server_stop, server_status};
    const names choices = NAMES("start", "stop", "status");
    const size_t action = names_find(choices, s->args.operands.items[0]);
    if (action >= COUNT_OF(ACTIONS))
        return options_refuse(s->a, "action", s->args.operands.items[0], choices, err);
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
         !verify_warehouse(s->warehouse, s->a, options_have(&s->args, OPTION_DEEP), &result, err)))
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
                    humanize_count(s->a, (int64_t)result.files_checked, "archived file"),
                    humanize_count(s->a, (int64_t)result.targets_checked, "target"),
                    result.count > 0 ? humanize_count(s->a, (int64_t)result.count, "problem")
                                     : "all is well");
    return true;
}
