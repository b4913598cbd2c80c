#include "cli/watch.h"

#include <inttypes.h>

#include "cli/export.h"
#include "cli/grid.h"
#include "cli/ticker.h"
#include "cli/words.h"

struct watch {
    observer observer;
    progress counters;
    arena *a;
    bool json;
    bool log;
    const warehouse *warehouse;
    ticker *ticker;
    names notes;
    names blocked;         /* sources whose rolled-back batch has been explained */
    json_t *batches;       /* by id */
    target_change *totals; /* for each target of the model */
};

static void begin_line(const watch *w, FILE *stream, arena *a)
{
    print_flush();
    if (w->log && !print_is_terminal(stream))
        print_text(stream, TONE_PLAIN, "%.19sZ ", clock_iso(a, clock_now()));
}

void watch_note(watch *w, const char *text)
{
    names_add_new(w->a, &w->notes, arena_copy(w->a, text));
    ticker_hide(w->ticker);
    begin_line(w, stderr, w->a);
    print_line(stderr, TONE_PLAIN, "%s", text);
    ticker_show(w->ticker);
}

void watch_line(watch *w, const char *text)
{
    if (w->json)
        return;
    begin_line(w, stdout, w->a);
    print_line(stdout, TONE_PLAIN, "%s", text);
}

static void hear_note(observer *self, const char *text)
{
    watch_note((watch *)self, text);
}

static void hear_step(observer *self, const batch *b, const char *name, const char *table)
{
    const watch *w = (watch *)self;
    if (!w->ticker)
        return;
    arena *a = arena_new();
    const char *step = table ? arena_printf(a, "%s %s", name, table) : name;
    if (text_equal(name, "lock"))
        step = table ? arena_printf(a, "waiting for a lock on %s", table)
                     : "waiting for another dvload";
    const char *activity = step;
    if (b && b->extract_dts != NO_INSTANT)
        activity = arena_printf(a, "%s %s, %s", b->source, clock_brief(a, b->extract_dts), step);
    else if (b)
        activity = arena_printf(a, "%s, %s", b->source, step);
    int64_t bytes = 0;
    for (size_t i = 0; b && text_equal(name, "read") && i < b->file_count; i++)
        bytes += b->files[i].bytes;
    ticker_announce(w->ticker, w->warehouse->run_id, activity, bytes);
    arena_free(a);
}

static void print_outcome(const watch *w, arena *a, const batch *b, double seconds)
{
    static const tone TONES[BATCH_ROLLED_BACK + 1] = {[BATCH_LOADED] = TONE_GOOD,
                                                      [BATCH_HELD] = TONE_BAD,
                                                      [BATCH_FAILED] = TONE_BAD,
                                                      [BATCH_ROLLED_BACK] = TONE_WARN};
    begin_line(w, stdout, a);
    print_text(stdout, TONES[b->status], "%s", words_status(b->status));
    print_text(stdout, TONE_PLAIN, " %s: %s", words_batch(a, b),
               words_files(a, b->files, b->file_count));
    if (b->status == BATCH_LOADED || b->status == BATCH_STAGED) {
        print_text(stdout, TONE_PLAIN, ", %s", words_count(a, b->rows_read, "row"));
        if (b->rows_rejected > 0)
            print_text(stdout, TONE_WARN, " (%s rejected)", words_number(a, b->rows_rejected));
        if (seconds > 0)
            print_text(stdout, TONE_PLAIN, " in %s", words_seconds(a, seconds));
    }
    print_end(stdout);
}

static void log_change(const watch *w, arena *a, const target_change *c)
{
    begin_line(w, stdout, a);
    print_text(stdout, TONE_PLAIN,
               "  %s: %" PRId64 " inserted, %" PRId64 " updated, %" PRId64 " deleted",
               c->target->table, c->inserted, c->updated, c->deleted);
    if (c->overwritten > 0)
        print_text(stdout, TONE_PLAIN, ", %" PRId64 " overwritten", c->overwritten);
    if (c->inferred > 0)
        print_text(stdout, TONE_PLAIN, ", %" PRId64 " inferred", c->inferred);
    print_end(stdout);
}

static void add_change(const watch *w, const target_change *c)
{
    target_change *sum = &w->totals[c->target - w->warehouse->model->targets];
    sum->target = c->target;
    sum->inserted += c->inserted;
    sum->updated += c->updated;
    sum->deleted += c->deleted;
    sum->overwritten += c->overwritten;
    sum->inferred += c->inferred;
}

static void remember(const watch *w, arena *a, const batch *b, target_changes changes,
                     double seconds)
{
    json_t *record = w->json ? export_batch(b) : json_null();
    if (w->json) {
        json_object_set_new(record, "seconds", export_seconds(seconds));
        json_object_set_new(record, "changes", export_changes(changes));
    }
    json_object_set_new(w->batches, text_number(a, b->id), record);
    for (size_t i = 0; i < changes.count; i++)
        add_change(w, &changes.items[i]);
}

/* Of many batches that are rolled back together, the first has the remedy. */
static void print_remedy(watch *w, arena *a, const batch *b)
{
    if (b->status == BATCH_ROLLED_BACK && b->hint && !names_have(w->blocked, b->source))
        names_add(w->a, &w->blocked, arena_copy(w->a, b->source));
    else if (b->status != BATCH_HELD)
        return;
    print_problem(stderr, TONE_BAD, words_status(b->status),
                  arena_printf(a, "%s: %s", words_batch(a, b), b->reason ? b->reason : ""),
                  b->detail, b->hint);
}

static void hear_settled(observer *self, const batch *b, target_changes changes, double seconds)
{
    watch *w = (watch *)self;
    if (!w->log)
        return;
    arena *a = arena_new();
    remember(w, a, b, changes, seconds);
    ticker_hide(w->ticker);
    if (!w->json)
        print_outcome(w, a, b, seconds);
    for (size_t i = 0; !w->json && i < changes.count && !print_is_terminal(stdout); i++)
        log_change(w, a, &changes.items[i]);
    print_flush();
    print_remedy(w, a, b);
    ticker_show(w->ticker);
    arena_free(a);
}

watch *watch_new(arena *a, bool json)
{
    watch *w = ARENA_NEW(a, watch, 1);
    w->observer = (observer){hear_step, hear_settled, hear_note, &w->counters};
    w->a = a;
    w->json = json;
    w->batches = json_object();
    return w;
}

void watch_free(watch *w)
{
    json_decref(w->batches);
}

observer *watch_observer(watch *w)
{
    return &w->observer;
}

void watch_start(watch *w, const warehouse *target_warehouse, bool log)
{
    w->warehouse = target_warehouse;
    w->log = log;
    w->totals = ARENA_NEW(w->a, target_change, target_warehouse->model->target_count);
    w->ticker = ticker_start(target_warehouse, &w->counters);
}

void watch_stop(watch *w)
{
    ticker_stop(w->ticker);
    w->ticker = NULL;
}

names watch_notes(const watch *w)
{
    return w->notes;
}

json_t *watch_batches(const watch *w)
{
    json_t *array = json_array();
    const char *id = NULL;
    json_t *record = NULL;
    json_object_foreach(w->batches, id, record) json_array_append(array, record);
    return array;
}

void watch_print_totals(const watch *w)
{
    const size_t count = w->warehouse->model->target_count;
    bool any = false;
    bool dimensions = false;
    for (const target_change *c = w->totals; c < w->totals + count; c++) {
        any = any || c->target;
        dimensions = dimensions || c->overwritten > 0 || c->inferred > 0;
    }
    if (!any || w->json || !print_is_terminal(stdout))
        return;
    names headings = NAMES("target", "inserted", "updated", "deleted", "overwritten", "inferred");
    headings.count -= dimensions ? 0 : 2;
    grid *g = grid_new(w->a, headings, "lrrrrr");
    for (const target_change *c = w->totals; c < w->totals + count; c++) {
        const int64_t changed =
            c->inserted + c->updated + c->deleted + c->overwritten + c->inferred;
        if (c->target)
            GRID_ADD(g, changed > 0 ? TONE_PLAIN : TONE_FAINT, c->target->table,
                     words_number(w->a, c->inserted), words_number(w->a, c->updated),
                     words_number(w->a, c->deleted), words_number(w->a, c->overwritten),
                     words_number(w->a, c->inferred));
    }
    print_end(stdout);
    grid_print(g, 2);
}
