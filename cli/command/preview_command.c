#include "cli/command/preview_command.h"

#include "cli/output/humanize.h"
#include "cli/output/print.h"

static bool check_waiting(const session *s, int64_t id, dv_error *err)
{
    const batch *b = ledger_get(s->warehouse, s->a, id, err);
    if (!b)
        return false;
    if (b->status != BATCH_LOADED && b->status != BATCH_SKIPPED && b->status != BATCH_REPLACED)
        return true;
    error_set(err, DV_USAGE, "cannot try %s, which is %s", humanize_batch(s->a, b),
              humanize_status(b->status));
    return error_hint(err, "\"dvload history --batch %s\" shows what was done with it.",
                      text_number(s->a, id));
}

bool preview_command_run(session *s, preview_options options, preview_result *out, dv_error *err)
{
    options.source = s->sources.count > 0 ? model_source(s->model, s->sources.items[0]) : NULL;
    options.batch_id = options_number(&s->args, OPTION_BATCH);
    if (options.batch_id > 0 && !check_waiting(s, options.batch_id, err))
        return false;
    run_log_start(s->log, s->warehouse, false);
    const bool ok = preview_run(s->warehouse, s->a, &options, out, err);
    run_log_stop(s->log);
    if (!ok)
        return false;
    const batch *b = out->batch;
    session_set(s, "batch", export_batch(b));
    if (!b)
        session_say(s, "No batch waits to load.");
    if (!b || b->status != BATCH_HELD)
        return true;
    print_problem(stderr, TONE_BAD, b->id > 0 ? "held" : "would be held",
                  arena_printf(s->a, "%s: %s", humanize_batch(s->a, b), b->reason ? b->reason : ""),
                  b->detail, b->hint);
    if (out->changes.count == 0)
        s->exit = EXIT_HELD;
    return true;
}
