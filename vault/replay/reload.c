/* Each batch is staged by spare connections into a table of its own, as in a run, while the batch
 * before it loads. The replay's transaction never touches that table: the rows that count are
 * copied into its scratch pool. So the table can be dropped at once, and neither locks nor disk
 * space pile up. The last `keep_batches` tables of each source stay. */
#include "vault/replay/reload.h"

#include <unistd.h>

#include "common/db/transaction.h"
#include "stage/archive/archive.h"
#include "vault/load/load_apply.h"
#include "vault/stage_one/passing_batch.h"
#include "vault/stage_one/stage_query.h"
#include "vault/stage_one/stage_task.h"

/* A step of the plan that is being worked on. It lives in its own arena. */
typedef struct {
    arena *a;
    const batch *planned;
    batch batch; /* without files, if a query on the stage had nothing to give */
    fetched output;
    stage_task *staging;
    size_t later_steps; /* of its source */
    bool stays_staged;
} active_step;

typedef struct {
    const batch *newest; /* loaded */
    active_step *last;   /* that batch's, if this replay loaded it */
    size_t steps_left;   /* that have not been begun */
} source_steps;

typedef struct {
    const warehouse *w;
    arena *a;
    const reload_request *request;
    scratch_pool *scratch;
    source_steps *sources;
    reloaded_batches *out;
} reloader;

static source_steps *steps_of(const reloader *r, const batch *b)
{
    return &r->sources[model_source(r->w->model, b->source) - r->w->model->sources];
}

static void end_staging(const reloader *r, active_step *t)
{
    if (!t->staging)
        return;
    stage_task_free(t->staging);
    if (!t->stays_staged)
        stage_task_drop_table(r->w, t->staging);
    t->staging = NULL;
}

static void end_step(const reloader *r, active_step *t, bool keeps_fingerprints)
{
    if (!t)
        return;
    end_staging(r, t);
    if (t->output.file.path)
        unlink(t->output.file.path);
    if (t->batch.fingerprint_file && !keeps_fingerprints)
        archive_forget(t->a, r->w->model, t->batch.source, t->batch.fingerprint_file);
    arena_free(t->a);
}

static bool prepare_staging(const reloader *r, active_step *t, const batch *before, dv_error *err)
{
    t->staging = stage_task_new(r->w, t->a, &t->batch, before, err);
    if (!t->staging)
        return false;
    stage_task_keep_on_coordinator(t->staging);
    passing_batch_allow(t->staging, before, r->request->command ? t->later_steps : SIZE_MAX);
    t->staging->request.archive = r->request->command || batch_file_is_archived(&t->batch.files[0]);
    return true;
}

static bool run_query(const reloader *r, active_step *t, dv_error *err)
{
    batch *b = &t->batch;
    warehouse_step(r->w, b, "fetch", NULL);
    if (!stage_query_fetch(r->w, t->a, model_source(r->w->model, b->source), r->request->steps,
                           &b->extract_dts, &t->output, err))
        return false;
    /* The server has refused the query, for a missing column. A missing input has no SQLSTATE. */
    if (t->output.fault && *t->output.fault->sqlstate) {
        *err = *t->output.fault;
        err->code = DV_BAD_INPUT;
        return false;
    }
    if (t->output.fault)
        warehouse_note(r->w, arena_printf(t->a, "Source \"%s\" leaves a day out: %s.", b->source,
                                          t->output.fault->message));
    if (!t->output.file.path || t->output.fault)
        return true;
    b->files = delivery_match_copy_files(t->a, &t->output.file, 1);
    b->file_count = 1;
    b->watermark = t->output.watermark;
    return true;
}

static active_step *new_step(const reloader *r, const batch *planned)
{
    arena *a = arena_new();
    active_step *t = ARENA_NEW(a, active_step, 1);
    *t = (active_step){.a = a, .planned = planned, .batch = *planned};
    t->later_steps = --steps_of(r, planned)->steps_left;
    if (planned->file_count > 0)
        t->batch.files = delivery_match_copy_files(a, planned->files, planned->file_count);
    t->batch.fingerprint_file = NULL;
    return t;
}

/* A step that was staged ahead is staged again if the load before it has discarded the fingerprints
 * that it was compared with. */
static bool finish_staging(const reloader *r, active_step *t, dv_error *err)
{
    const batch *newest = steps_of(r, &t->batch)->newest;
    warehouse_step(r->w, &t->batch, "read", NULL);
    if (t->staging) {
        if (!stage_task_wait(t->staging, err))
            return false;
        if (!t->staging->result.changed ||
            text_equal(t->staging->request.fingerprints_before, newest->fingerprint_file))
            return true;
        if (t->staging->result.state)
            archive_forget(t->a, r->w->model, t->batch.source, t->staging->result.state);
        end_staging(r, t);
    }
    if (!prepare_staging(r, t, newest, err))
        return false;
    return stage_task_wait(t->staging, err);
}

/* Starts to stage the next step beside the load of this one. */
static bool stage_ahead(const reloader *r, const active_step *t, active_step **ahead, dv_error *err)
{
    const batches steps = r->request->steps;
    const batch *next = t->planned + 1;
    if (r->w->model->jobs == 1 || next == steps.items + steps.count || next->file_count == 0)
        return true;
    *ahead = new_step(r, next);
    const source_steps *l = steps_of(r, next);
    if (!prepare_staging(r, *ahead, l == steps_of(r, &t->batch) ? &t->batch : l->newest, err))
        return false;
    stage_task_start((*ahead)->staging);
    return true;
}

static bool record(const reloader *r, active_step *t, const load *l, dv_error *err)
{
    const stage_task *s = t->staging;
    batch *b = &t->batch;
    if (!batch_move(b, EVENT_LOAD, err) || !ledger_save(r->w, b, err))
        return false;
    reloaded_batch *done = ARENA_PUSH(r->a, r->out->items, r->out->count);
    done->batch_id = b->id;
    for (size_t i = 0; i < l->changes.count; i++)
        *ARENA_PUSH(r->a, done->changes.items, done->changes.count) = l->changes.items[i];
    if (!r->request->command)
        return true;
    if (t->later_steps < r->w->model->keep_batches) {
        if (!stage_catalog_record(r->w, t->a, b, &s->request, &s->result, b->load_dts, err))
            return false;
        done->stays_staged = t->stays_staged = true;
    }
    return command_record_costs(r->request->command, b, l->costs, &done->seconds, err);
}

static bool load_step(const reloader *r, active_step *t, guard_set *guards, dv_error *err)
{
    const stage_task *s = t->staging;
    const staged_batch from = stage_catalog_of(t->a, &s->request, &s->result);
    load l = {.batch = &t->batch,
              .previous = steps_of(r, &t->batch)->newest,
              .from = &from,
              .replay_scratch = r->scratch,
              .private_tables = r->request->private_tables,
              .defers_snapshots = r->request->defers_snapshots};
    meter_add_all(t->a, &l.costs, s->result.costs);
    const bool applied = load_apply(r->w, t->a, &l, err);
    if (applied && l.lacks_columns)
        r->out->lacks_columns = add_columns_needs_of_job(r->request->needs, l.job);
    load_end(&l);
    if (!applied)
        return false;
    if (l.lacks_columns)
        return error_set(err, DV_FAILED, "a table lacks one of its columns");
    *guards = l.verdict.guards;
    if (l.verdict.hold != HOLD_NONE) {
        *err = l.verdict.why;
        return false;
    }
    if (!scratch_pool_release(r->scratch, err))
        return false;
    return record(r, t, &l, err);
}

static bool run_step(const reloader *r, active_step *t, active_step **ahead, guard_set *guards,
                     dv_error *err)
{
    batch *b = &t->batch;
    if (b->file_count == 0 && !run_query(r, t, err))
        return false;
    if (b->file_count == 0)
        return true;
    if (!finish_staging(r, t, err) || !stage_task_save(r->w, t->staging, err))
        return false;
    if (b->load_dts == NO_INSTANT)
        b->load_dts = stage_task_next_load_dts(r->w, b, err);
    if (b->load_dts == NO_INSTANT || !stage_ahead(r, t, ahead, err))
        return false;
    return load_step(r, t, guards, err);
}

/* A dry run's late files, and a query's new results, have no number that a user could give. */
static bool is_recorded(const batch *planned)
{
    return planned->id > 0 && batch_file_is_archived(&planned->files[0]);
}

/* A guard's own hint is for a batch that is recorded as held, which this one will not be. */
static void advise(const reloader *r, const active_step *t, guard_set guards, dv_error *err)
{
    arena *a = t->a;
    const batch *b = &t->batch;
    const char *id = text_number(a, b->id);
    const char *leave_out =
        is_recorded(t->planned)
            ? arena_printf(
                  a, " To take the batch out of the history, replay with \"--without %s\".", id)
            : "";
    if (guards == 0)
        error_hint(err, "%s%s", arena_copy(a, err->hint), leave_out);
    else if (t->planned->hold == HOLD_LATE && r->request->command)
        error_hint(err,
                   "Deliver a corrected file, or give \"dvload accept %s\" and replay again.%s", id,
                   leave_out);
    else
        error_hint(
            err, "Mend the cause, or allow it with %s under [source %s until %s].%s",
            guards_off_line(a, model_source_at(r->w->model, b->source, b->extract_dts), guards),
            b->source, clock_brief(a, b->extract_dts), leave_out);
}

static bool explain(const reloader *r, const active_step *t, guard_set guards, dv_error *err)
{
    const batch *b = &t->batch;
    const char *name = is_recorded(t->planned)
                           ? arena_printf(t->a, "batch %s", text_number(t->a, b->id))
                           : arena_printf(t->a, "the new batch of source \"%s\" for %s", b->source,
                                          clock_brief(t->a, b->extract_dts));
    if (err->code == DV_FAILED || err->code == DV_USAGE)
        return error_context(err, "could not load %s, so nothing was changed", name);
    if (err->code != DV_BAD_INPUT)
        return false;
    advise(r, t, guards, err);
    return error_context(err, "%s would be held, so nothing was changed", name);
}

/* Ends the source's step before this one. Its fingerprints stay if this batch stays in the stage,
 * since a rollback of this batch needs them. */
static void make_newest(const reloader *r, active_step *t)
{
    source_steps *l = steps_of(r, &t->batch);
    if (t->batch.file_count == 0) {
        end_step(r, t, false);
        return;
    }
    end_staging(r, t);
    end_step(r, l->last, t->stays_staged);
    l->last = t;
    l->newest = &t->batch;
}

static bool run_steps(const reloader *r, dv_error *err)
{
    const batches steps = r->request->steps;
    active_step *ahead = NULL;
    for (const batch *step = steps.items; step < steps.items + steps.count; step++) {
        active_step *t = ahead ? ahead : new_step(r, step);
        guard_set guards = 0;
        ahead = NULL;
        if (!run_step(r, t, &ahead, &guards, err)) {
            explain(r, t, guards, err);
            r->out->stopped_by = guards;
            r->out->stopped_at = step;
            end_step(r, ahead, false);
            end_step(r, t, false);
            return false;
        }
        make_newest(r, t);
    }
    return true;
}

static bool start_sources(const reloader *r, dv_error *err)
{
    const batches steps = r->request->steps;
    names sources = {0};
    for (const batch *step = steps.items; step < steps.items + steps.count; step++)
        if (steps_of(r, step)->steps_left++ == 0)
            names_add(r->a, &sources, step->source);
    batches newest;
    if (!ledger_newest(r->w, r->a, sources, &newest, err))
        return false;
    for (const batch *b = newest.items; b < newest.items + newest.count; b++)
        steps_of(r, b)->newest = b;
    return true;
}

bool reload_batches(const warehouse *w, arena *a, const reload_request *request,
                    reloaded_batches *out, dv_error *err)
{
    transaction_require(w->conn);
    *out = (reloaded_batches){0};
    const reloader r = {.w = w,
                        .a = a,
                        .request = request,
                        .scratch = scratch_pool_new(w, a),
                        .sources = ARENA_NEW(a, source_steps, w->model->source_count),
                        .out = out};
    bool ok = start_sources(&r, err);
    if (ok)
        ok = run_steps(&r, err);
    if (ok)
        ok = scratch_pool_drop(r.scratch, err);
    for (size_t i = 0; i < w->model->source_count; i++)
        end_step(&r, r.sources[i].last, ok && request->command);
    return ok;
}
