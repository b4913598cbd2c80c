/* The server command. */
#include "cli/server/server.h"
#include "cli/command/commands.h"
#include "cli/output/text_table.h"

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
