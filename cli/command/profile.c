/* The profile command. */
#include "cli/command/commands.h"
#include "cli/command/preview_command.h"
#include "cli/diagnose/slow_step.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

enum { BAR_COLUMNS = 24 };

static const char *const DEPTHS[] = {"read", "parse", "hash", "copy"};

/* Each depth's time includes those before it, so a step costs what it adds. */
static void add_depths(arena *a, const preview_result *previewed, step_costs *steps)
{
    double before = 0;
    for (stage_depth depth = STAGE_READ; depth <= STAGE_COPY; depth++) {
        const double added = previewed->depth_seconds[depth] - before;
        *ARENA_PUSH(a, steps->items, steps->count) =
            (step_cost){.name = DEPTHS[depth],
                        .rows = previewed->batch->rows_read,
                        .seconds = added > 0 ? added : 0};
        before += added > 0 ? added : 0;
    }
}

/* The depths take the place of the read and the COPY, which ran side by side. */
static step_costs steps_of(arena *a, const preview_result *previewed)
{
    step_costs steps = {0};
    bool placed = false;
    for (size_t i = 0; i < previewed->costs.count; i++) {
        const step_cost *c = &previewed->costs.items[i];
        const bool staging = text_equal(c->name, "read") || text_equal(c->name, "copy");
        if (!placed && !text_equal(c->name, "lock") && !text_equal(c->name, "fetch")) {
            add_depths(a, previewed, &steps);
            placed = true;
        }
        if (!staging)
            *ARENA_PUSH(a, steps.items, steps.count) = *c;
    }
    if (!placed)
        add_depths(a, previewed, &steps);
    return steps;
}

static void print_profile(arena *a, const batch *b, step_costs steps, double total,
                          const step_cost *slowest)
{
    print_line(stdout, TONE_PLAIN, "Tried %s with %s in %s, and kept nothing.",
               humanize_batch(a, b), humanize_count(a, b->rows_read, "row"),
               humanize_seconds(a, total));
    text_table *g = TEXT_TABLE_NEW(a, "lrrl", "step", "time", "share", "");
    for (const step_cost *c = steps.items; c < steps.items + steps.count; c++) {
        const double share = total > 0 ? c->seconds / total : 0;
        char *bar = ARENA_NEW(a, char, BAR_COLUMNS + 1);
        memset(bar, '#', (size_t)(share * BAR_COLUMNS));
        TEXT_TABLE_ADD(g, c == slowest ? TONE_WARN : TONE_PLAIN,
                       slow_step_label(a, c->name, c->target), humanize_seconds(a, c->seconds),
                       arena_printf(a, "%.0f%%", share * 100), bar);
    }
    print_end(stdout);
    text_table_print(g, 2);
    print_end(stdout);
}

bool command_profile(session *s, dv_error *err)
{
    preview_result previewed = {0};
    if (!session_configure(s, s->args.operands, err) || !session_connect(s, SERVER_ALWAYS, err) ||
        !preview_command_run(s, (preview_options){.time_depths = true}, &previewed, err))
        return false;
    json_t *array = json_array();
    session_set(s, "steps", array);
    session_set(s, "bottleneck", json_null());
    if (!previewed.batch || s->exit == EXIT_HELD)
        return true;
    const step_costs steps = steps_of(s->a, &previewed);
    const step_cost *slowest = steps.items;
    double total = 0;
    for (const step_cost *c = steps.items; c < steps.items + steps.count; c++) {
        total += c->seconds;
        slowest = c->seconds > slowest->seconds ? c : slowest;
        json_array_append_new(array, EXPORT_OBJECT({"step", export_text(c->name)},
                                                   {"target", export_text(c->target)},
                                                   {"rows", json_integer(c->rows)},
                                                   {"seconds", export_seconds(c->seconds)}));
    }
    slow_step found;
    if (!slow_step_find(s, previewed.batch->source, slowest, &found, err))
        return false;
    session_set(s, "seconds", export_seconds(total));
    session_set(s, "bottleneck", slow_step_export(&found));
    if (s->format == FORMAT_TEXT) {
        print_profile(s->a, previewed.batch, steps, total, slowest);
        print_problem(stdout, TONE_WARN, "bottleneck", found.text, NULL, found.advice);
    }
    return true;
}
