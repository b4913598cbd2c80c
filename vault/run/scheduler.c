/* Each item of the work list goes through the same steps:
 *
 *   prepare   find the batch that it stands for (next_batch.h), and choose an action
 *   act       stage, load, record or hold the batch, or leave it (next_action.h)
 *   settle    note how its source stands now, report the batch, and tidy its stage
 *
 * A source's batches must load in order. So a batch that is held or fails blocks its source for the
 * rest of the run, while the other sources go on. A late batch blocks nothing: it waits for a
 * replay. Say that source a is loaded up to day 2, and that its file of day 4 has too many rejects:
 *
 *   item   source before   action           batch afterwards
 *   a1     loaded to 2     record           held as late
 *   a3     loaded to 2     stage and load   loaded
 *   b3     empty           stage and load   loaded; it was staged while a3 loaded
 *   a4     loaded to 3     stage and load   held, which blocks a
 *   b4     loaded to 3     stage and load   loaded
 *   a5     blocked         passed over      none; the file stays in the inbox
 *
 * While a batch loads, the next item is prepared, and its files are read and copied on another
 * thread. If the load then blocks that item's source, this work is thrown away. Everything that
 * touches the ledger happens on the calling thread, in the order of the work list. */
#include "vault/run/scheduler.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "vault/load/load.h"
#include "vault/run/fetch_failures.h"
#include "vault/run/next_action.h"
#include "vault/stage_one/passing_batch.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/stage_one/stage_task.h"
#include "vault/stage_one/unstaged_batch.h"

/* A source's cache cannot be swept while one of its batches is being staged. So a long backlog goes
 * without staging ahead once in this many batches. */
enum { SWEEP_EVERY = 16 };

typedef struct {
    source_progress so_far;
    bool needs_tidying; /* at the end of the run */
    names passed;       /* the ids of this run's batches that have only passed through the stage */
    size_t batches_since_sweep;
} source_state;

/* An item that is being worked on. It lives in its own arena. */
typedef struct {
    arena *a;
    const work_item *item;
    source_state *state; /* of its source */
    next_batch found;
    next_action action;
    stage_task *staging; /* NULL unless this run stages the batch */
    step_costs costs;
} active_item;

typedef struct {
    command *c;
    const warehouse *w;
    arena *a;
    work_list list;
    size_t next;        /* the first item that has not been begun */
    active_item *ahead; /* the item that is being staged beside the current load, or NULL */
    run_mode mode;
    instant date;
    source_state *states; /* by source */
    dv_error first_failure;
} scheduler;

static source_state *state_of(const scheduler *sc, const source *s)
{
    return &sc->states[s - sc->w->model->sources];
}

static fetched *fetched_of(const scheduler *sc, const source *s)
{
    return &sc->c->fetches[s - sc->w->model->sources];
}

static const source *source_at(const scheduler *sc, const active_item *t, instant date)
{
    return model_source_at(sc->w->model, t->item->source->name, date);
}

/* What the next batch needs to know of this one, which must outlive its item's arena. */
static const batch *keep_summary(const scheduler *sc, const batch *b)
{
    batch *kept = ARENA_NEW(sc->a, batch, 1);
    *kept = (batch){.id = b->id,
                    .extract_dts = b->extract_dts,
                    .deletes_waiting = b->deletes_waiting,
                    .rows_read = b->rows_read,
                    .rows_filtered = b->rows_filtered,
                    .ends_line = b->ends_line,
                    .last_keys = names_copy(sc->a, b->last_keys),
                    .arrival = b->arrival,
                    .fingerprint_file = arena_copy(sc->a, b->fingerprint_file),
                    .watermark = arena_copy(sc->a, b->watermark),
                    .files = ARENA_NEW(sc->a, batch_file, b->file_count),
                    .file_count = b->file_count};
    kept->header = names_copy(sc->a, b->header);
    kept->labels = names_copy(sc->a, b->labels);
    for (size_t i = 0; i < b->file_count; i++)
        kept->files[i] = (batch_file){.name = arena_copy(sc->a, b->files[i].name),
                                      .sha256 = arena_copy(sc->a, b->files[i].sha256),
                                      .bytes = b->files[i].bytes};
    return kept;
}

/* The next item that is not passed over, or NULL. */
static const work_item *peek(scheduler *sc)
{
    for (; sc->next < sc->list.count; sc->next++) {
        const work_item *item = &sc->list.items[sc->next];
        if (!next_action_passes_over(item, state_of(sc, item->source)->so_far))
            return item;
        if (item->fetches && item->source->kind != SOURCE_STAGE_QUERY)
            warehouse_note(sc->w,
                           arena_printf(sc->a, "Source \"%s\" is not fetched while it is blocked.",
                                        item->source->name));
    }
    return NULL;
}

static active_item *begin_item(scheduler *sc)
{
    arena *a = arena_new();
    active_item *t = ARENA_NEW(a, active_item, 1);
    const work_item *item = &sc->list.items[sc->next++];
    *t = (active_item){.a = a, .item = item, .state = state_of(sc, item->source)};
    t->state->needs_tidying = true;
    return t;
}

static void end_item(active_item *t)
{
    if (!t)
        return;
    stage_task_free(t->staging);
    arena_free(t->a);
}

/* Ends the item that was begun last, so that it is begun again. */
static void put_back(scheduler *sc, active_item *t)
{
    t->state->needs_tidying = true;
    sc->next--;
    end_item(t);
}

/* Writes nothing to the ledger, so the item can still be put back. */
static bool prepare(scheduler *sc, active_item *t, dv_error *err)
{
    const source_progress so_far = t->state->so_far;
    fetched *f = fetched_of(sc, t->item->source);
    const next_batch_setting setting = {.now = sc->date != NO_INSTANT ? sc->date : sc->c->started,
                                        .dated = sc->date != NO_INSTANT,
                                        .newest = so_far.newest,
                                        .before = so_far.before,
                                        .fetched = f};
    /* An older delivery is most often one that has come before, and is not staged. */
    const bool is_newer = !so_far.newest || t->item->date > so_far.newest->extract_dts;
    if (t->item->delivery && !t->item->open && is_newer)
        stage_task_ask_ahead(sc->w, t->a, t->item->source->name, t->item->date);
    if (!next_batch_find(sc->w, t->a, t->item, setting, &t->found, err))
        return false;
    batch *b = t->found.batch;
    if (b && b->id == 0 && f->cost.name)
        meter_add(t->a, &t->costs, f->cost);
    const source *s = source_at(sc, t, b ? b->extract_dts : t->item->date);
    t->action = next_action_choose(s, &t->found, so_far, sc->mode);
    if (!next_action_stages(t->action))
        return true;
    t->staging = stage_task_new(sc->w, t->a, b, so_far.before, err);
    if (!t->staging)
        return false;
    /* Where rows can be lost unseen, the load counts them again, and needs the table's record. */
    if (t->action == ACTION_STAGE_AND_LOAD && !citus_traits(sc->w->model)->loses_rows_unseen)
        passing_batch_allow(t->staging, so_far.before, t->item->followers);
    return true;
}

/* Starts to stage the next item, if that needs nothing of the coming load. An error is not reported
 * here: the item is put back, and meets the error again when its turn comes. */
static void stage_ahead(scheduler *sc)
{
    if (sc->w->model->jobs <= 1)
        return;
    const work_item *item = peek(sc);
    if (!item || item->fetches || state_of(sc, item->source)->batches_since_sweep >= SWEEP_EVERY)
        return;
    dv_error ignored = {0};
    active_item *t = begin_item(sc);
    if (!prepare(sc, t, &ignored) || !t->staging) {
        put_back(sc, t);
        return;
    }
    stage_task_start(t->staging);
    sc->ahead = t;
}

static bool commit_hold(const warehouse *w, arena *a, batch *b, batch *replaced, const verdict *v,
                        dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    bool ok = load_hold(w, a, b, v, err);
    if (ok && replaced)
        ok = stage_task_retire(w, a, replaced, EVENT_REPLACE, err);
    return transaction_end(w->conn, ok, err);
}

static verdict verdict_on_bad_input(const warehouse *w, arena *a, const batch *b,
                                    const dv_error *failure)
{
    dv_error why = *failure;
    if (!*why.hint)
        error_hint(&why, "Deliver a corrected file under the same name, or skip the batch.");
    if (why.cause == CAUSE_WRONG_CHECKSUM)
        return (verdict){.hold = HOLD_CHECKSUM, .why = why};
    return guards_bad_input(w, a, b, &why);
}

/* Afterwards the batch is staged or held, and its files are in the archive. */
static bool finish_staging(const scheduler *sc, active_item *t, dv_error *err)
{
    batch *b = t->found.batch;
    batch *replaced = t->found.replaced;
    t->found.replaced = NULL;
    warehouse_step(sc->w, b, "read", NULL);
    const bool is_staged = stage_task_wait(t->staging, err);
    if (!is_staged && err->code != DV_BAD_INPUT)
        return false;
    meter_add_all(t->a, &t->costs, t->staging->result.costs);
    if (is_staged) {
        if (!stage_task_publish(sc->w, t->staging, replaced, err))
            return false;
        if (stage_task_is_hidden(t->staging))
            names_add(sc->a, &t->state->passed, text_number(sc->a, b->id));
    } else {
        const verdict v = verdict_on_bad_input(sc->w, t->a, b, err);
        if (!commit_hold(sc->w, t->a, b, replaced, &v, err))
            return false;
        /* Until its checksum has been found right, each run must look at the delivery again. */
        const bool is_unverified = b->files[0].checksum != NULL;
        if (!is_unverified && !ledger_remember(sc->w, b->source, b->files, b->file_count, err))
            return false;
    }
    stage_task_use_archive(b);
    return true;
}

static bool stage_again(const scheduler *sc, active_item *t, const batch *before, dv_error *err)
{
    stage_task_free(t->staging);
    t->staging = stage_task_new(sc->w, t->a, t->found.batch, before, err);
    if (!t->staging)
        return false;
    return finish_staging(sc, t, err);
}

static bool stage_again_if_lost(const scheduler *sc, active_item *t, dv_error *err)
{
    const staged_batch *found = NULL;
    if (!stage_catalog_find(sc->w, t->a, t->found.batch, false, &found, err))
        return false;
    if (found)
        return true;
    return stage_again(sc, t, t->state->so_far.before, err);
}

/* For a batch that is not loaded in this run: the guards that need no diff. */
static bool check_content(const scheduler *sc, active_item *t, dv_error *err)
{
    batch *b = t->found.batch;
    if (b->status != BATCH_STAGED)
        return true;
    verdict v = {0};
    if (!guards_check_content(sc->w, t->a, b, t->state->so_far.before, NULL, &v, err))
        return false;
    if (v.hold == HOLD_NONE)
        return true;
    return commit_hold(sc->w, t->a, b, NULL, &v, err);
}

/* The stage table may be lost, or made against another batch than the one that has since loaded.
 * Then the batch is staged once more. */
static bool load_staged(scheduler *sc, active_item *t, load *l, dv_error *err)
{
    const batch *newest = t->state->so_far.newest;
    t->state->so_far.before = keep_summary(sc, l->batch);
    /* A batch of an earlier run is likely to be staged again, which could change the order of
     * columns while the next batch is being staged. */
    if (t->staging)
        stage_ahead(sc);
    sc->c->in_doubt = l->batch->id;
    l->fresh = t->staging != NULL;
    if (t->staging && !citus_traits(sc->w->model)->loses_rows_unseen) {
        staged_batch *own = ARENA_NEW(t->a, staged_batch, 1);
        *own = stage_catalog_of(t->a, &t->staging->request, &t->staging->result);
        own->load_dts = t->staging->load_dts;
        l->from = own;
    }
    bool is_usable = false;
    if (!load_batch(sc->w, t->a, l, newest, &is_usable, err))
        return false;
    if (is_usable)
        return true;

    if (!stage_again(sc, t, newest, err))
        return false;
    if (l->batch->status == BATCH_HELD)
        return true;
    l->fresh = true;
    l->from = NULL;
    if (!load_batch(sc->w, t->a, l, newest, &is_usable, err))
        return false;
    if (!is_usable)
        return error_set(err, DV_FAILED, "the stage was emptied while it was being loaded");
    return true;
}

/* The actions for a batch whose turn has come. */
static bool stage_or_load(scheduler *sc, active_item *t, load *l, dv_error *err)
{
    batch *b = t->found.batch;
    if (next_action_stages(t->action)) {
        if (!finish_staging(sc, t, err))
            return false;
        if (b->status == BATCH_HELD)
            return true;
    }
    verdict order;
    if (!guards_check_order(sc->w, t->a, b, t->state->so_far.newest, &order, err))
        return false;
    if (order.hold != HOLD_NONE)
        return commit_hold(sc->w, t->a, b, NULL, &order, err);
    if (t->action == ACTION_STAGE_AND_LOAD || t->action == ACTION_LOAD)
        return load_staged(sc, t, l, err);
    if (t->action == ACTION_KEEP_STAGED && !stage_again_if_lost(sc, t, err))
        return false;
    return check_content(sc, t, err);
}

/* A wait counts as a held batch in three cases: later files wait behind it, only the user can end
 * it, or the file may be complete and only has to settle. */
static void leave_waiting(const scheduler *sc, const active_item *t, const char *waits_for)
{
    const work_item *item = t->item;
    const bool blocks = next_action_waiting_blocks(source_at(sc, t, item->date), item,
                                                   t->found.batch, t->state->so_far);
    const bool keeps_back = blocks && item->followers > 0;
    warehouse_note(sc->w,
                   arena_printf(t->a, "Source \"%s\" waits for %s.%s", item->source->name,
                                waits_for, keeps_back ? " Later files wait behind it." : ""));
    const bool needs_user = item->delivery && item->delivery->has_unknown_part;
    if (keeps_back || needs_user || t->found.upload == UPLOAD_UNSETTLED)
        sc->c->held++;
    if (blocks)
        t->state->so_far.is_blocked = true;
}

/* Records that a known batch has come again, so that the next run need not read or query it. */
static bool note_duplicate(const scheduler *sc, const active_item *t, dv_error *err)
{
    const source *s = t->item->source;
    const delivery *d = t->found.delivery;
    batch *same = t->found.same;
    if (!same)
        return true;
    if (t->found.replaced &&
        !stage_task_commit_retire(sc->w, t->a, t->found.replaced, EVENT_REPLACE, err))
        return false;
    if (s->kind == SOURCE_STAGE_QUERY) {
        same->watermark = fetched_of(sc, s)->watermark;
        return ledger_commit(sc->w, same, err);
    }
    if (!d)
        return true;
    return ledger_remember(sc->w, s->name, d->files, d->file_count, err);
}

static bool tidy_source(const scheduler *sc, const active_item *t, dv_error *err)
{
    const source *s = t->item->source;
    if (sc->ahead && sc->ahead->state == t->state) {
        t->state->batches_since_sweep++;
        return stage_cleanup_prune(sc->w, s, sc->ahead->staging->request.table, err);
    }
    t->state->batches_since_sweep = 0;
    t->state->needs_tidying = false;
    return stage_cleanup_tidy(sc->w, s, fetched_of(sc, s)->file.path, err);
}

static bool settle(const scheduler *sc, active_item *t, const load *l, dv_error *err)
{
    const batch *b = t->found.batch;
    source_progress *so_far = &t->state->so_far;
    if (next_action_batch_blocks(source_at(sc, t, t->item->date), b, *so_far))
        so_far->is_blocked = true;
    if (b->status != BATCH_LOADED && b->status != BATCH_STAGED)
        sc->c->held++;
    else if (!so_far->is_blocked)
        so_far->before = keep_summary(sc, b);
    if (b->status == BATCH_LOADED)
        so_far->newest = so_far->before;
    meter_add_all(t->a, &t->costs, l->costs);
    if (!command_settle(sc->c, b, l->changes, t->costs, err))
        return false;
    return tidy_source(sc, t, err);
}

static bool act_on_batch(scheduler *sc, active_item *t, load *l, dv_error *err)
{
    const next_batch *found = &t->found;
    switch (t->action) {
    case ACTION_LEAVE:
        return true;
    case ACTION_HOLD_UNREAD:
        return unstaged_batch_hold(sc->w, t->a, found->batch, found->replaced,
                                   (unread_cause){found->fault, found->waits_for}, err);
    case ACTION_RECORD:
        return unstaged_batch_record(sc->w, t->a, found->batch, found->replaced,
                                     t->state->so_far.newest, err);
    default:
        return stage_or_load(sc, t, l, err);
    }
}

static bool act_and_settle(scheduler *sc, active_item *t, dv_error *err)
{
    if (t->action == ACTION_WAIT) {
        leave_waiting(sc, t, t->found.waits_for);
        return true;
    }
    batch *b = t->found.batch;
    if (!b)
        return note_duplicate(sc, t, err);
    load l = {.batch = b};
    if (act_on_batch(sc, t, &l, err))
        return settle(sc, t, &l, err);
    if (err->code != DV_NOT_READY)
        return false;
    /* A file changed while it was being read. */
    leave_waiting(sc, t, upload_of_changing(t->a, b->files).waits_for);
    return true;
}

/* A delta that was fetched or piped in may be the only copy of its rows. */
static bool is_only_copy(const scheduler *sc, const active_item *t, const batch *b)
{
    return b->id == 0 && !source_at(sc, t, b->extract_dts)->full &&
           !batch_file_is_archived(&b->files[0]) && batch_file_is_one_off(&b->files[0]);
}

static bool mark_failed(const scheduler *sc, const active_item *t, batch *recorded,
                        dv_error *failure, dv_error *err)
{
    if (!*failure->hint)
        error_hint(
            failure,
            "Remove the cause and run again, or set the batch aside with \"dvload skip %s\".",
            text_number(t->a, recorded->id));
    if (!batch_move(recorded, EVENT_FAIL, err))
        return false;
    batch_explain(t->a, recorded, failure);
    if (!ledger_commit(sc->w, recorded, err))
        return false;
    return command_settle(sc->c, recorded, (target_changes){0}, t->costs, err);
}

/* Records an item's failure and blocks its source, so that the run can go on with the others. False
 * if it cannot, as after a signal or a lost connection; `failure` is then the run's error. */
static bool contain_failure(scheduler *sc, const active_item *t, dv_error *failure)
{
    if (failure->code != DV_FAILED && failure->code != DV_USAGE)
        return false;
    batch *b = t->found.batch;
    const char *source_name = t->item->source->name;
    dv_error ignored = {0};
    if (b && is_only_copy(sc, t, b))
        (void)unstaged_batch_record(sc->w, t->a, b, t->found.replaced, NULL, &ignored);
    batch *recorded = b && b->id > 0 ? ledger_get(sc->w, t->a, b->id, &ignored) : NULL;
    if (recorded && batch_allows(recorded, EVENT_FAIL) &&
        !mark_failed(sc, t, recorded, failure, &ignored))
        return false;
    if (b)
        error_context(failure, "could not load \"%s\"", b->files[0].name);
    if (!recorded && !fetch_failures_record(sc->w, t->a, source_name, failure, &ignored))
        return false;
    if (sc->first_failure.code == DV_OK)
        sc->first_failure = *failure;
    else
        warehouse_note(sc->w, arena_printf(t->a, "Source \"%s\" failed too: %s.", source_name,
                                           failure->message));
    t->state->so_far.is_blocked = true;
    return true;
}

/* Works on the item that was staged ahead, or else on the next one of the list. */
static bool work_on_next(scheduler *sc, dv_error *err)
{
    active_item *t = sc->ahead;
    sc->ahead = NULL;
    *err = (dv_error){0};
    if (t && t->state->so_far.is_blocked) {
        put_back(sc, t);
        return true;
    }
    bool ok = true;
    if (!t) {
        t = begin_item(sc);
        ok = prepare(sc, t, err);
    }
    if (ok)
        ok = act_and_settle(sc, t, err);
    if (!ok)
        ok = contain_failure(sc, t, err);
    end_item(t);
    return ok;
}

static bool start_sources(scheduler *sc, dv_error *err)
{
    names sources = {0};
    for (size_t i = 0; i < sc->list.count; i++) {
        const source *s = sc->list.items[i].source;
        source_state *state = state_of(sc, s);
        if (!state->needs_tidying)
            names_add(sc->a, &sources, s->name);
        state->needs_tidying = true;
    }
    batches newest = {0};
    if (sources.count > 0 && !ledger_newest(sc->w, sc->a, sources, &newest, err))
        return false;
    for (const batch *b = newest.items; b < newest.items + newest.count; b++)
        state_of(sc, model_source(sc->w->model, b->source))->so_far =
            (source_progress){.newest = b, .before = b};
    const names stopped = sc->c->stopped.sources;
    for (size_t i = 0; i < stopped.count; i++) {
        source_state *state = state_of(sc, model_source(sc->w->model, stopped.items[i]));
        state->so_far.is_blocked = state->so_far.is_stopped = true;
    }
    return true;
}

static bool end_source(const scheduler *sc, const source *s, dv_error *err)
{
    const source_state *state = state_of(sc, s);
    if (!passing_batch_stage_kept(sc->w, s, state->passed, err))
        return false;
    if (!state->needs_tidying)
        return true;
    return stage_cleanup_tidy(sc->w, s, fetched_of(sc, s)->file.path, err);
}

bool scheduler_work(command *c, arena *a, work_list list, run_mode mode, instant date,
                    dv_error *err)
{
    const model *m = c->w->model;
    scheduler sc = {.c = c,
                    .w = c->w,
                    .a = a,
                    .list = list,
                    .mode = mode,
                    .date = date,
                    .states = ARENA_NEW(a, source_state, m->source_count)};
    if (!start_sources(&sc, err))
        return false;
    while (sc.ahead || peek(&sc)) {
        if (!work_on_next(&sc, err)) {
            end_item(sc.ahead);
            return false;
        }
    }
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        if (!end_source(&sc, s, err))
            return false;
    if (list.searched.count > 0 && !fetch_failures_forget_earlier(sc.w, a, list.searched, err))
        return false;
    *err = sc.first_failure;
    return err->code == DV_OK;
}
