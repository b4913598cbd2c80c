/* The commands run, stage and load. */
#include "cli/command/commands.h"
#include "vault/run/run.h"

static bool run_in_mode(session *s, run_mode mode, const char *idle, dv_error *err)
{
    if (!session_configure(s, s->args.operands, err))
        return false;
    const run_options options = {.mode = mode,
                                 .sources = s->sources,
                                 .file = options_text(&s->args, OPTION_FILE),
                                 .date = options_date(&s->args, OPTION_DATE)};
    if (options.file && s->sources.count != 1) {
        error_set(err, DV_USAGE, "option \"--file\" needs exactly one source");
        return error_hint(err, "Write: dvload %s SOURCE --file PATH --date 2026-01-31.",
                          s->args.command->name);
    }
    if (!session_begin_run(s, err))
        return false;
    size_t held = 0;
    const bool ok = run_batches(s->warehouse, &options, &held, err);
    return session_end_run(s, ok, held, idle);
}

bool command_run(session *s, dv_error *err)
{
    return run_in_mode(s, RUN_BOTH, "Nothing new to load.", err);
}

bool command_stage(session *s, dv_error *err)
{
    return run_in_mode(s, RUN_STAGE_ONLY, "Nothing new to stage.", err);
}

bool command_load(session *s, dv_error *err)
{
    return run_in_mode(s, RUN_LOAD_ONLY, "Nothing is staged.", err);
}
