/* Puts an overview into words, the same for the terminal and for the report. */
#include <inttypes.h>

#include "cli/diagnose/overview.h"
#include "cli/output/humanize.h"

enum { LISTED_STRAYS = 10, LISTED_NEW_FILES = 3 };

static void add(arena *a, remarks *list, remark r)
{
    *ARENA_PUSH(a, list->items, list->count) = r;
}

static const char *remedy(arena *a, const batch *b)
{
    if (b->hint && *b->hint)
        return b->hint;
    if (b->status == BATCH_ROLLED_BACK)
        return arena_printf(a,
                            "Load it again with \"dvload replay --from %" PRId64
                            "\", deliver a corrected file, or drop it with \"dvload skip %" PRId64
                            "\".",
                            b->id, b->id);
    if (b->status == BATCH_FAILED)
        return "The next \"dvload run\" tries it again.";
    return arena_printf(a, "Deliver a corrected file, or drop it with \"dvload skip %" PRId64 "\".",
                        b->id);
}

static void add_batches(arena *a, remarks *list, const source_overview *state, batch_status status)
{
    int64_t unlisted = state->open_counts[status];
    const bool staged = status == BATCH_STAGED;
    const tone t = staged ? TONE_PLAIN : TONE_BAD;
    for (size_t i = 0; i < state->open.count; i++) {
        const batch *b = &state->open.items[i];
        if (b->status != status)
            continue;
        const char *about =
            b->reason && !staged ? b->reason : humanize_files(a, b->files, b->file_count);
        add(a, list,
            (remark){humanize_status(status), t,
                     arena_printf(a, "%s: %s", humanize_batch(a, b), about),
                     staged ? NULL : b->detail, staged ? NULL : remedy(a, b)});
        unlisted--;
    }
    if (unlisted > 0)
        add(a, list,
            (remark){humanize_status(status), t,
                     arena_printf(a, "%s of %s", humanize_count(a, unlisted, "more batch"),
                                  state->source->name),
                     NULL, NULL});
}

static void add_inbox(arena *a, remarks *list, const source_overview *state)
{
    const char *name = state->source->name;
    const dv_error *fault = state->inbox_error;
    if (fault)
        add(a, list, (remark){"unreadable", TONE_BAD, fault->message, fault->detail, fault->hint});
    names ready = {0};
    for (size_t i = 0; i < state->inbox.count; i++) {
        const delivery *d = &state->inbox.items[i];
        const char *files = humanize_files(a, d->files, d->file_count);
        if (d->waits_for)
            add(a, list,
                (remark){"waiting", TONE_WARN,
                         arena_printf(a, "%s (%s) waits for %s", files, name, d->waits_for), NULL,
                         NULL});
        else
            names_add(a, &ready, files);
    }
    if (ready.count > 0)
        add(a, list,
            (remark){"new", TONE_PLAIN,
                     arena_printf(a, "%s (%s)", humanize_list(a, ready, LISTED_NEW_FILES), name),
                     NULL, NULL});
}

static void add_fetches(arena *a, remarks *list, const source_overview *state)
{
    const char *name = state->source->name;
    if (state->failure)
        add(a, list,
            (remark){"failed", TONE_BAD, state->failure, NULL,
                     "The next \"dvload run\" tries it again."});
    if (state->query.days_due > 0)
        add(a, list,
            (remark){"new", TONE_PLAIN,
                     arena_printf(a, "the query of %s has yet to run for %s", name,
                                  humanize_count(a, (int64_t)state->query.days_due, "day")),
                     NULL, NULL});
    if (state->query.awaited.count > 0)
        add(a, list,
            (remark){"waiting", TONE_WARN,
                     arena_printf(a, "the query of %s waits for %s", name,
                                  names_join(a, state->query.awaited, " and ")),
                     NULL, NULL});
}

remarks overview_source_remarks(arena *a, const source_overview *state)
{
    static const batch_status ORDER[] = {BATCH_HELD, BATCH_FAILED, BATCH_ROLLED_BACK, BATCH_STAGED};
    remarks list = {0};
    for (size_t i = 0; i < COUNT_OF(ORDER); i++)
        add_batches(a, &list, state, ORDER[i]);
    add_inbox(a, &list, state);
    add_fetches(a, &list, state);
    const batch *newest = state->newest;
    if (newest && newest->deletes_waiting)
        add(a, &list,
            (remark){"deletes wait", TONE_WARN,
                     arena_printf(a, "%s has a rejected row whose key could not be read",
                                  humanize_batch(a, newest)),
                     "No key was deleted. The next clean extract settles the deletes.",
                     arena_printf(a, "See \"dvload rejects --batch %" PRId64 "\".", newest->id)});
    if (newest && state->overdue_since != NO_INSTANT)
        add(a, &list,
            (remark){"overdue", TONE_WARN,
                     arena_printf(a, "%s was due on %s; its newest loaded extract is of %s",
                                  state->source->name, clock_brief(a, state->overdue_since),
                                  clock_brief(a, newest->extract_dts)),
                     NULL, NULL});
    return list;
}

static remark describe_run(arena *a, const run_record *run)
{
    const char *message =
        arena_printf(a, "run %" PRId64 " (%s) on %s since %s%s%s", run->id, run->command,
                     run->host ? run->host : "an unknown host", humanize_time(a, run->started_at),
                     run->progress ? ": " : "", run->progress ? run->progress : "");
    return (remark){"running", TONE_GOOD, message, NULL, NULL};
}

remarks overview_remarks(arena *a, const overview *all)
{
    remarks list = {0};
    const dv_error *refusal = all->refusal;
    if (refusal)
        add(a, &list,
            (remark){"refused", TONE_BAD, refusal->message, refusal->detail, refusal->hint});
    for (size_t i = 0; i < all->runs.count; i++)
        add(a, &list, describe_run(a, &all->runs.items[i]));
    for (size_t i = 0; i < all->notes.count; i++)
        add(a, &list, (remark){"note", TONE_WARN, all->notes.items[i], NULL, NULL});
    if (all->strays.count > 0)
        add(a, &list,
            (remark){"matches no source", TONE_PLAIN, humanize_list(a, all->strays, LISTED_STRAYS),
                     NULL, NULL});
    return list;
}
