#include "cli/rehearsal.h"

#include "cli/print.h"
#include "cli/words.h"

bool rehearse(session *s, trial_options options, trial_result *out, dv_error *err)
{
    options.source = s->sources.count > 0 ? model_source(s->model, s->sources.items[0]) : NULL;
    options.batch_id = arguments_number(&s->args, OPTION_BATCH);
    watch_start(s->watch, s->warehouse, false);
    const bool ok = trial_run(s->warehouse, s->a, &options, out, err);
    watch_stop(s->watch);
    if (!ok)
        return false;
    const batch *b = out->batch;
    session_set(s, "batch", export_batch(b));
    if (!b)
        session_say(s, "No batch waits to load.");
    if (!b || b->status != BATCH_HELD)
        return true;
    print_problem(stderr, TONE_BAD, b->id > 0 ? "held" : "would be held",
                  arena_printf(s->a, "%s: %s", words_batch(s->a, b), b->reason ? b->reason : ""),
                  b->detail, b->hint);
    if (out->changes.count == 0)
        s->exit = EXIT_HELD;
    return true;
}
