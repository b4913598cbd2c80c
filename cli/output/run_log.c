#include "cli/output/run_log.h"

#include <inttypes.h>

#include "cli/output/export.h"
#include "cli/output/humanize.h"
#include "cli/output/progress_bar.h"
#include "cli/output/text_table.h"

struct run_log {
    observer observer;
    progress counters;
    arena *a;
    bool json;
    bool log;
    const warehouse *warehouse;
    progress_bar *ticker;
    names notes;
    names blocked;         /* sources whose rolled-back batch has been explained */
    json_t *batches;       /* by id */
    target_change *totals; /* for each target of the model */
};

static void begin_line(const run_log *w, FILE *stream, arena *a)
{
    print_flush();
    if (w->log && !print_is_terminal(stream))
        print_text(stream, TONE_PLAIN, "%.19sZ ", clock_iso(a, clock_now()));
}

void run_log_note(run_log *w, const char *text)
{
    names_add_new(w->a, &w->notes, arena_copy(w->a, text));
    progress_bar_hide(w->ticker);
    begin_line(w, stderr, w->a);
    print_line(stderr, TONE_PLAIN, "%s", text);
    progress_bar_show(w->ticker);
}

void run_log_line(run_log *w, const char *text)
{
    if (w->json)
        return;
    begin_line(w, stdout, w->a);
    print_line(stdout, TONE_PLAIN, "%s", text);
}

static void hear_note(observer *self, const char *text)
{
    run_log_note((run_log *)self, text);
}

static void hear_step(observer *self, const batch *b, const char *name, const char *table)
{
    const run_log *w = (run_log *)self;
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
    progress_bar_announce(w->ticker, w->warehouse->run_id, activity, bytes);
    arena_free(a);
}

static void print_outcome(const run_log *w, arena *a, const batch *b, double seconds)
{
    static const tone TONES[BATCH_ROLLED_BACK + 1] = {[BATCH_LOADED] = TONE_GOOD,
                                                      [BATCH_HELD] = TONE_BAD,
                                                      [BATCH_FAILED] = TONE_BAD,
                                                      [BATCH_ROLLED_BACK] = TONE_WARN};
    begin_line(w, stdout, a);
    print_text(stdout, TONES[b->status], "%s", humanize_status(b->status));
    print_text(stdout, TONE_PLAIN, " %s: %s", humanize_batch(a, b),
               humanize_files(a, b->files, b->file_count));
    if (b->status == BATCH_LOADED || b->status == BATCH_STAGED) {
        print_text(stdout, TONE_PLAIN, ", %s", humanize_count(a, b->rows_read, "row"));
        if (b->rows_filtered > 0)
            print_text(stdout, TONE_PLAIN, " (%s filtered)", humanize_number(a, b->rows_filtered));
        if (b->rows_rejected > 0)
            print_text(stdout, TONE_WARN, " (%s rejected)", humanize_number(a, b->rows_rejected));
        if (seconds > 0)
            print_text(stdout, TONE_PLAIN, " in %s", humanize_seconds(a, seconds));
    }
    print_end(stdout);
}

static void log_change(const run_log *w, arena *a, const target_change *c)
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

static void add_change(const run_log *w, const target_change *c)
{
    target_change *sum = &w->totals[c->target - w->warehouse->model->targets];
    sum->target = c->target;
    sum->inserted += c->inserted;
    sum->updated += c->updated;
    sum->deleted += c->deleted;
    sum->overwritten += c->overwritten;
    sum->inferred += c->inferred;
}

static void remember(const run_log *w, arena *a, const batch *b, target_changes changes,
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
static void print_remedy(run_log *w, arena *a, const batch *b)
{
    if (b->status == BATCH_ROLLED_BACK && b->hint && !names_have(w->blocked, b->source))
        names_add(w->a, &w->blocked, arena_copy(w->a, b->source));
    else if (b->status != BATCH_HELD)
        return;
    print_problem(stderr, TONE_BAD, humanize_status(b->status),
                  arena_printf(a, "%s: %s", humanize_batch(a, b), b->reason ? b->reason : ""),
                  b->detail, b->hint);
}

static void hear_settled(observer *self, const batch *b, target_changes changes, double seconds)
{
    run_log *w = (run_log *)self;
    if (!w->log)
        return;
    arena *a = arena_new();
    remember(w, a, b, changes, seconds);
    progress_bar_hide(w->ticker);
    if (!w->json)
        print_outcome(w, a, b, seconds);
    for (size_t i = 0; !w->json && i < changes.count && !print_is_terminal(stdout); i++)
        log_change(w, a, &changes.items[i]);
    print_flush();
    print_remedy(w, a, b);
    progress_bar_show(w->ticker);
    arena_free(a);
}

run_log *run_log_new(arena *a, bool json)
{
    run_log *w = ARENA_NEW(a, run_log, 1);
    w->observer = (observer){hear_step, hear_settled, hear_note, &w->counters};
    w->a = a;
    w->json = json;
    w->batches = json_object();
    return w;
}

void run_log_free(run_log *w)
{
    json_decref(w->batches);
}

observer *run_log_observer(run_log *w)
{
    return &w->observer;
}

void run_log_start(run_log *w, const warehouse *target_warehouse, bool log)
{
    w->warehouse = target_warehouse;
    w->log = log;
    w->totals = ARENA_NEW(w->a, target_change, target_warehouse->model->target_count);
    w->ticker = progress_bar_start(target_warehouse, &w->counters);
}

void run_log_stop(run_log *w)
{
    progress_bar_stop(w->ticker);
    w->ticker = NULL;
}

names run_log_notes(const run_log *w)
{
    return w->notes;
}

json_t *run_log_batches(const run_log *w)
{
    json_t *array = json_array();
    const char *id = NULL;
    json_t *record = NULL;
    json_object_foreach(w->batches, id, record) json_array_append(array, record);
    return array;
}

void run_log_print_totals(const run_log *w)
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
    text_table *g = text_table_new(w->a, headings, "lrrrrr");
    for (const target_change *c = w->totals; c < w->totals + count; c++) {
        const int64_t changed =
            c->inserted + c->updated + c->deleted + c->overwritten + c->inferred;
        if (c->target)
            TEXT_TABLE_ADD(g, changed > 0 ? TONE_PLAIN : TONE_FAINT, c->target->table,
                           humanize_number(w->a, c->inserted), humanize_number(w->a, c->updated),
                           humanize_number(w->a, c->deleted), humanize_number(w->a, c->overwritten),
                           humanize_number(w->a, c->inferred));
    }
    print_end(stdout);
    text_table_print(g, 2);
}
