/* The commands accept and skip, which decide about one held batch. */
#include "cli/command/commands.h"
#include "vault/run/run.h"

static bool begin_with_batch(session *s, int64_t *id, dv_error *err)
{
    *id = options_parse_number(s->args.operands.items[0]);
    if (*id == 0) {
        error_set(err, DV_USAGE, "\"%s\" is not a batch id", s->args.operands.items[0]);
        return error_hint(err, "\"dvload status\" shows the number of each held batch.");
    }
    return session_configure(s, (names){0}, err) && session_begin_run(s, err);
}

bool command_accept(session *s, dv_error *err)
{
    int64_t id = 0;
    if (!begin_with_batch(s, &id, err))
        return false;
    size_t held = 0;
    const bool ok = run_accept(s->warehouse, id, &held, err);
    return session_end_run(s, ok, held, "Nothing to do.");
}

bool command_skip(session *s, dv_error *err)
{
    int64_t id = 0;
    if (!begin_with_batch(s, &id, err))
        return false;
    const bool ok = run_skip(s->warehouse, id, err);
    return session_end_run(s, ok, 0, "Nothing to do.");
}
