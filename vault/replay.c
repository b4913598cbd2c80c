/* adopt the archive -> take late files in -> plan -> preflight -> undo and queue, in one
 * transaction
 * -> load the queue batch by batch, as `run` would after an interruption. */
#include "vault/replay.h"

#include <stdlib.h>

#include "vault/adopt.h"
#include "vault/guards.h"
#include "vault/preflight.h"
#include "vault/runner.h"
#include "vault/schema.h"
#include "vault/shelve.h"
#include "vault/staging.h"
#include "vault/undo.h"

static const char IN_FORCE[] =
    "SELECT batch_id FROM {ledger}.batches WHERE status NOT IN ('skipped', 'replaced')";

typedef struct {
    command base;
    const replay_options *options;
    replay_plan *plan;
    names checked;
    bool adopted;
    bool queued; /* only loading is left */
} replay;

static bool is_start(const replay_options *options)
{
    return text_equal(options->from, "start");
}

/* A number is a batch id, unless it is a date. */
static bool read_from(const replay *r, plan_request *request, dv_error *err)
{
    const warehouse *w = r->base.w;
    const replay_options *options = r->options;
    *request = (plan_request){.reload = options->reload,
                              .from = NO_INSTANT,
                              .takes_open = options->reload && !r->adopted,
                              .without = options->without,
                              .without_count = options->without_count};
    if (!options->from)
        return true;
    request->sources = agenda_sources(w->a, w->model, options->sources);
    if (is_start(options) || (request->from = clock_parse(options->from)) != NO_INSTANT)
        return true;
    char *end = NULL;
    const int64_t id = strtoll(options->from, &end, 10);
    if (*end || id <= 0) {
        error_set(err, DV_USAGE, "cannot read \"--from %s\"", options->from);
        return error_hint(err,
                          "Give a batch id, an extract date such as 2026-01-31, or \"start\".");
    }
    request->at = command_batch(w, w->a, id, err);
    if (!request->at)
        return false;
    if (options->sources.count == 0) {
        request->sources = (names){0};
        names_add(w->a, &request->sources, request->at->source);
    }
    return true;
}

/* With the sources that query their stage, and so on. */
static names with_derived(arena *a, const model *m, names sources)
{
    sources = names_union(a, sources, (names){0});
    for (size_t i = 0; i < sources.count; i++)
        for (const source *s = m->sources; s < m->sources + m->source_count; s++)
            if (names_have(s->after, sources.items[i]))
                names_add_new(a, &sources, s->name);
    return sources;
}

/* A file that corrects or precedes what has been loaded is recorded as `run` would record it. A
 * full extract of the newest date would be run's next batch; here it takes its namesake's place. */
static bool take_in(const replay *r, const source *s, const delivery *d, batches *ledger,
                    dv_error *err)
{
    const warehouse *w = r->base.w;
    const batch *newest = NULL;
    batch *held = NULL;
    for (batch *b = ledger->items; b < ledger->items + ledger->count; b++) {
        if (!text_equal(b->source, s->name))
            continue;
        if (b->status == BATCH_LOADED || b->status == BATCH_ROLLED_BACK)
            newest = !newest || b->extract_dts >= newest->extract_dts ? b : newest;
        else if (b->status == BATCH_HELD && intake_replaces(s, d, b))
            held = b;
    }
    batch *b = intake_batch(w->a, s, d);
    if (!newest || d->waits_for || inbox_being_written(d) ||
        (d->extract_dts >= newest->extract_dts && !plan_namesake(w->model, *ledger, b)))
        return true;
    intake found;
    if (!intake_judge(w, w->a, s, d, &found, err))
        return false;
    if (found.same)
        return true;
    const bool late = d->extract_dts < newest->extract_dts;
    dv_error why;
    error_set(&why, DV_BAD_INPUT, "\"%s\" %s", d->files[0].name,
              late ? "is late" : "was sent again");
    error_hint(&why, "%s merges it in.", guards_replay_command(w->a, b));
    ledger_mark(w->a, b, BATCH_HELD, late ? HOLD_LATE : HOLD_NAMESAKE, &why);
    if (!r->options->dry_run && !shelve_batch(w, w->a, b, held, NULL, err))
        return false;
    for (size_t i = 0; i < b->file_count; i++)
        b->files[i].path = NULL;
    *(held ? held : ARENA_PUSH(w->a, ledger->items, ledger->count)) = *b;
    return true;
}

static bool read_ledger(const replay *r, const plan_request *request, batches *ledger,
                        dv_error *err)
{
    const warehouse *w = r->base.w;
    for (size_t i = 0; i < request->without_count; i++)
        if (!command_batch(w, w->a, request->without[i], err))
            return false;
    if (!ledger_find(w, w->a, IN_FORCE, DB_NO_ARGS, ledger, err))
        return false;
    if (!request->takes_open)
        return true;
    const instant from = request->at ? request->at->extract_dts : request->from;
    const deliveries *unseen =
        intake_unseen(w, w->a, inbox_new(w->a, w->model), request->sources, err);
    for (size_t i = 0; unseen && i < request->sources.count; i++)
        for (const delivery *d = unseen[i].items; d < unseen[i].items + unseen[i].count; d++)
            if (d->extract_dts >= from &&
                !take_in(r, model_source(w->model, request->sources.items[i]), d, ledger, err))
                return false;
    return unseen != NULL;
}

static bool save_undone(const warehouse *w, arena *a, batch b, const dv_error *why, dv_error *err)
{
    ledger_mark(a, &b, BATCH_ROLLED_BACK, HOLD_NONE, why);
    b.state = NULL;
    return ledger_save(w, &b, err);
}

static bool undo_and_queue(replay *r, arena *a, batches parked, dv_error *err)
{
    const warehouse *w = r->base.w;
    const replay_plan *plan = r->plan;
    const meter started = meter_start(w->conn);
    warehouse_step(w, plan->undone.items, "undo", NULL);
    bool ok = db_run(w->conn, "BEGIN", err) && undo_batches(w, a, plan->undone, UNDO_REAL, err);
    for (size_t i = 0; ok && i < plan->dropped.count; i++) {
        batch dropped = plan->dropped.items[i];
        ok = staging_retire(w, a, &dropped, dropped.status, err);
    }
    for (size_t i = 0; ok && i < plan->reloaded.count; i++)
        ok = save_undone(w, a, plan->reloaded.items[i], NULL, err);
    for (batch *b = parked.items; ok && b < parked.items + parked.count; b++) {
        dv_error why;
        error_set(&why, DV_BAD_INPUT, "\"%s\" was rolled back", b->files[0].name);
        error_hint(&why, "%s loads it again; \"dvload skip %s\" sets it aside.%s",
                   guards_replay_command(a, b), text_number(a, b->id),
                   model_source(w->model, b->source)->kind == SOURCE_FILES
                       ? " A corrected file with its name and date takes its place."
                       : "");
        b->replay_order = 0;
        ledger_mark(a, b, BATCH_ROLLED_BACK, HOLD_NONE, &why);
        ok = save_undone(w, a, *b, &why, err);
    }
    if (!ok || !db_commit(w->conn, err))
        return false;
    r->queued = true;
    meter_add(w->a, &r->base.unbilled, meter_stop(&started, "undo", NULL, 0));
    for (size_t i = 0; i < plan->dropped.count; i++)
        warehouse_settled(w, &plan->dropped.items[i], (target_changes){0}, 0);
    for (size_t i = 0; i < parked.count; i++)
        warehouse_settled(w, &parked.items[i], (target_changes){0}, 0);
    return journal_sync(w, true, err);
}

static bool adopt(replay *r, arena *a, bool rebuilds, dv_error *err)
{
    const warehouse *w = r->base.w;
    adoption found;
    if (!adopt_plan(w, w->a, rebuilds, &found, err))
        return false;
    *r->plan = found.plan;
    if (r->options->dry_run)
        return true;
    r->adopted = preflight_archive(w, w->a, found.plan.reloaded, &r->checked, err) &&
                 command_record_start(&r->base, err) && adopt_apply(w, a, &found, err);
    return r->adopted;
}

static bool prepare(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    const replay_options *options = r->options;
    journal_standing standing = JOURNAL_OURS;
    schema_review review;
    if (!journal_compare(w, a, &standing, err) || !schema_look(w, a, &review, err) ||
        (!(options->reload && is_start(options)) && !schema_allow(&review, err)))
        return false;
    const bool adopts = standing == JOURNAL_AHEAD && options->reload;
    if (adopts ? !adopt(r, a, review.blocked, err) : !journal_check(w, a, err))
        return false;
    if (adopts && options->dry_run)
        return true;

    plan_request request;
    batches ledger;
    batches parked;
    if ((!options->dry_run && !command_record_start(&r->base, err)) || !read_from(r, &request, err))
        return false;
    request.sources = with_derived(w->a, w->model, request.sources);
    if (!read_ledger(r, &request, &ledger, err) ||
        !plan_make(w->a, w->model, ledger, &request, r->plan, &parked, err))
        return false;
    return options->dry_run || (preflight_archive(w, w->a, r->plan->reloaded, &r->checked, err) &&
                                preflight_inputs(w, a, ledger, r->plan, review.blocked, err) &&
                                undo_and_queue(r, a, parked, err));
}

/* Queries on the stage whose batches were dropped run again on the new inputs. */
static bool derive_again(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    run_options options = {0};
    for (const batch *b = r->plan->dropped.items;
         b < r->plan->dropped.items + r->plan->dropped.count; b++)
        if (b->status == BATCH_REPLACED && model_source(w->model, b->source)->after.count > 0)
            names_add_new(a, &options.sources, b->source);
    agenda list;
    return options.sources.count == 0 || r->base.held > 0 ||
           (agenda_make(w, a, &options, NULL, r->base.started, &list, err) &&
            runner_work(&r->base, a, list, RUN_BOTH, NO_INSTANT, err));
}

static bool attempt(command *c, arena *a, dv_error *err)
{
    replay *r = (replay *)c;
    const warehouse *w = c->w;
    if (r->options->dry_run)
        return prepare(r, a, err);
    if (r->queued ? !command_begin(c, a, true, (names){0}, err)
                  : !command_lock(c, a, true, (names){0}, err) || !prepare(r, a, err))
        return false;
    batches queue;
    agenda list = {0};
    if (!agenda_queue(w, a, &queue, err))
        return false;
    for (batch *b = queue.items; b < queue.items + queue.count; b++)
        if (model_source(w->model, b->source))
            *ARENA_PUSH(a, list.items, list.count) = (agenda_item){
                .source = model_source(w->model, b->source), .date = b->extract_dts, .open = b};
    names tidied = {0};
    for (size_t i = 0; i < r->plan->undone.count; i++)
        names_add_new(a, &tidied, r->plan->undone.items[i].source);
    for (size_t i = 0; i < tidied.count; i++)
        if (model_source(w->model, tidied.items[i]) &&
            !runner_tidy(w, model_source(w->model, tidied.items[i]), NULL, err))
            return false;
    return runner_work(c, a, list, RUN_LOAD_ONLY, NO_INSTANT, err) && derive_again(r, a, err);
}

bool replay_batches(warehouse *w, const replay_options *options, replay_plan *plan, size_t *held,
                    dv_error *err)
{
    *plan = (replay_plan){0};
    replay r = {
        .base = {.w = w, .name = options->reload ? "replay" : "rollback", .attempt = attempt},
        .options = options,
        .plan = plan};
    const bool ok = command_carry_out(&r.base, err);
    *held = r.base.held;
    return ok;
}
