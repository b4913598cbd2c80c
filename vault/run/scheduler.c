/* agenda item -> turn (its batch, and its staging if it needs one) -> published -> loaded ->
 * settled
 *
 * Only the reading and copying of the next turn run beside a load. Everything that touches the
 * ledger happens on this thread, in the agenda's order. */
#include "vault/run/scheduler.h"

#include "stage/archive/archive.h"
#include "vault/load/load.h"
#include "vault/run/fetch_failures.h"
#include "vault/run/next_batch.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/stage_one/stage_task.h"
#include "vault/stage_one/unstaged_batch.h"

/* A rollback of the kept batches finds the state of the one before them. */
static const char STATES[] =
    "(SELECT state FROM {ledger}.batches WHERE source = $1 AND status = 'loaded'\n"
    "  ORDER BY load_dts DESC LIMIT $2::bigint + 1)\n"
    "UNION ALL SELECT state FROM {ledger}.batches WHERE source = $1 AND " LEDGER_OPEN;

/* How a source stands in this run. */
typedef struct {
    const batch *newest; /* loaded */
    const batch *before; /* loaded or staged: what the next batch follows */
    bool blocked;
    bool visited;
    size_t untidy; /* batches since its cache was swept */
} lane;

typedef struct {
    arena *a;
    const work_item *item;
    lane *lane;
    next_batch found;
    bool late;
    stage_task *staging;
    step_costs costs;
} turn;

typedef struct {
    command *c;
    const warehouse *w;
    arena *a;
    work_list list;
    size_t next;
    run_mode mode;
    instant date;
    lane *lanes;
    dv_error failure; /* the first */
} runner;

static lane *lane_of(const runner *r, const source *s)
{
    return &r->lanes[s - r->w->model->sources];
}

static fetched *fetched_of(const runner *r, const source *s)
{
    return &r->c->fetches[s - r->w->model->sources];
}

static bool sweep(const warehouse *w, const source *s, const char *spare, dv_error *err)
{
    arena *a = arena_new();
    const db_rows *states = warehouse_query(
        w, a, STATES, DB_ARGS(s->name, text_number(a, (int64_t)w->model->keep_batches)), err);
    names keep = {0};
    for (size_t i = 0; states && i < states->count; i++)
        if (db_text(states, i, 0))
            names_add(a, &keep, db_text(states, i, 0));
    if (spare)
        names_add(a, &keep, strrchr(spare, '/') + 1);
    if (states)
        archive_sweep(a, w->model, s->name, keep);
    arena_free(a);
    return states != NULL;
}

bool scheduler_tidy(const warehouse *w, const source *s, const char *spare, dv_error *err)
{
    return stage_cleanup_prune(w, s, NULL, err) && sweep(w, s, spare, err);
}

/* What the next batch needs to know of this one, kept after its turn is over. */
static const batch *remember(const runner *r, const batch *b)
{
    batch *kept = ARENA_NEW(r->a, batch, 1);
    *kept = (batch){.id = b->id,
                    .extract_dts = b->extract_dts,
                    .deletes_waiting = b->deletes_waiting,
                    .rows_read = b->rows_read,
                    .ends_line = b->ends_line,
                    .last_keys = names_copy(r->a, b->last_keys),
                    .arrival = b->arrival,
                    .fingerprint_file = arena_copy(r->a, b->fingerprint_file),
                    .watermark = arena_copy(r->a, b->watermark),
                    .files = ARENA_NEW(r->a, batch_file, b->file_count),
                    .file_count = b->file_count};
    kept->header = names_copy(r->a, b->header);
    kept->labels = names_copy(r->a, b->labels);
    for (size_t i = 0; i < b->file_count; i++)
        kept->files[i] = (batch_file){.name = arena_copy(r->a, b->files[i].name),
                                      .sha256 = arena_copy(r->a, b->files[i].sha256),
                                      .bytes = b->files[i].bytes};
    return kept;
}

static void end_turn(turn *t)
{
    if (!t)
        return;
    stage_task_free(t->staging);
    arena_free(t->a);
}

static bool prepare(runner *r, turn *t, dv_error *err)
{
    const work_item *item = t->item;
    fetched *f = fetched_of(r, item->source);
    const next_batch_setting setting = {.now = r->date != NO_INSTANT ? r->date : r->c->started,
                                        .dated = r->date != NO_INSTANT,
                                        .newest = t->lane->newest,
                                        .before = t->lane->before,
                                        .fetched = f};
    if (!next_batch_find(r->w, t->a, item, setting, &t->found, err))
        return false;
    batch *b = t->found.batch;
    if (!b)
        return true;
    if (f->cost.name && b->id == 0)
        meter_add(t->a, &t->costs, f->cost);
    t->late = t->lane->newest && batch_compare(b, t->lane->newest) < 0;
    /* One that has been staged before tries to load as it is. */
    const bool unstaged = b->id == 0 || b->files[0].path;
    return t->late || t->lane->blocked || t->found.fault || t->found.waits_for || !unstaged ||
           (t->staging = stage_task_new(r->w, t->a, b, t->lane->before, err));
}

static bool may_be_late(const work_item *item, const lane *l)
{
    return l->newest && item->date < l->newest->extract_dts;
}

/* It may be gone by the time that its source goes on: standard input, or a name that comes daily.
 */
static bool is_perishable(const work_item *item)
{
    return !item->open && item->delivery &&
           (!item->delivery->dated || !item->delivery->files[0].identity);
}

static const work_item *peek(runner *r)
{
    for (; r->next < r->list.count; r->next++) {
        const work_item *item = &r->list.items[r->next];
        const lane *l = lane_of(r, item->source);
        if (!l->blocked || is_perishable(item) || (may_be_late(item, l) && !item->fetches))
            return item;
        if (item->fetches && item->source->kind != SOURCE_STAGE_QUERY)
            warehouse_note(r->w,
                           arena_printf(r->a, "Source \"%s\" is not fetched while it is blocked.",
                                        item->source->name));
    }
    return NULL;
}

static turn *begin_turn(runner *r)
{
    arena *a = arena_new();
    turn *t = ARENA_NEW(a, turn, 1);
    const work_item *item = &r->list.items[r->next++];
    *t = (turn){.a = a, .item = item, .lane = lane_of(r, item->source)};
    t->lane->visited = true;
    return t;
}

/* NULL if the next item has to wait for this load. It is taken up again in its own time, which is
 * also when any error of it is told. */
static turn *look_ahead(runner *r)
{
    enum { SWEEP_EVERY = 16 };
    const work_item *item = r->w->model->jobs > 1 ? peek(r) : NULL;
    if (!item || item->fetches || lane_of(r, item->source)->untidy >= SWEEP_EVERY)
        return NULL;
    dv_error ignored = {0};
    turn *t = begin_turn(r);
    if (prepare(r, t, &ignored) && t->staging) {
        stage_task_start(t->staging);
        return t;
    }
    r->next--;
    end_turn(t);
    return NULL;
}

static bool hold(const warehouse *w, arena *a, batch *b, batch *replaced, const verdict *v,
                 dv_error *err)
{
    return db_run(w->conn, "BEGIN", err) && load_hold(w, a, b, v, err) &&
           (!replaced || stage_task_retire(w, a, replaced, EVENT_REPLACE, err)) &&
           db_commit(w->conn, err);
}

/* Afterwards the batch is staged, or held. */
static bool publish(runner *r, turn *t, dv_error *err)
{
    batch *b = t->found.batch;
    batch *replaced = t->found.replaced;
    t->found.replaced = NULL;
    warehouse_step(r->w, b, "read", NULL);
    const bool staged_well = stage_task_wait(t->staging, err);
    if (!staged_well && err->code != DV_BAD_INPUT)
        return false;
    for (size_t i = 0; i < t->staging->result.costs.count; i++)
        meter_add(t->a, &t->costs, t->staging->result.costs.items[i]);
    verdict v = {.hold = err->cause == CAUSE_WRONG_CHECKSUM ? HOLD_CHECKSUM : HOLD_INPUT,
                 .why = *err};
    if (!staged_well && !*v.why.hint)
        error_hint(&v.why, "Deliver a corrected file under the same name, or skip the batch.");
    if (staged_well ? !stage_task_publish(r->w, t->staging, replaced, err)
                    : !hold(r->w, t->a, b, replaced, &v, err))
        return false;
    /* Until its checksum has been found right, a delivery is looked at again. */
    if ((staged_well || !b->files[0].checksum) &&
        !ledger_remember(r->w, b->source, b->files, b->file_count, err))
        return false;
    for (size_t i = 0; i < b->file_count; i++)
        b->files[i].path = b->files[i].checksum = NULL;
    return true;
}

static bool stage_again(runner *r, turn *t, const batch *before, dv_error *err)
{
    stage_task_free(t->staging);
    t->staging = stage_task_new(r->w, t->a, t->found.batch, before, err);
    return t->staging && publish(r, t, err);
}

static bool only_stage(runner *r, turn *t, dv_error *err)
{
    batch *b = t->found.batch;
    const staged_batch *found = NULL;
    if (!t->staging && (!stage_catalog_find(r->w, t->a, b, false, &found, err) ||
                        (!found && !stage_again(r, t, t->lane->before, err))))
        return false;
    verdict v = {0};
    return b->status != BATCH_STAGED ||
           (guards_check_content(r->w, t->a, b, t->lane->before, NULL, &v, err) &&
            (v.hold == HOLD_NONE || hold(r->w, t->a, b, NULL, &v, err)));
}

static bool load_turn(runner *r, turn *t, load *l, dv_error *err)
{
    batch *b = t->found.batch;
    bool fit = false;
    r->c->in_doubt = b->id;
    l->fresh = t->staging != NULL;
    if (!load_batch(r->w, t->a, l, t->lane->newest, &fit, err) ||
        (!fit && !stage_again(r, t, t->lane->newest, err)))
        return false;
    if (fit || b->status == BATCH_HELD)
        return true;
    l->fresh = true;
    return load_batch(r->w, t->a, l, t->lane->newest, &fit, err) &&
           (fit || error_set(err, DV_FAILED, "the stage was emptied while it was being loaded"));
}

/* Without the guard on stalls, later deliveries pass an incomplete one, which will then be late. */
static bool lets_others_pass(const runner *r, const turn *t)
{
    const source *s = model_source_at(r->w->model, t->item->source->name, t->item->date);
    const batch *b = t->found.batch;
    const delivery *d = t->item->delivery;
    const bool incomplete = b ? batch_is_incomplete(b) : d && d->waits_for;
    return incomplete && s->guards_off & GUARD(HOLD_STALLED);
}

/* A file that has not settled may be whole, and so may one behind a file that is being written.
 * Then not all that has arrived is loaded. */
static void leave_waiting(runner *r, const turn *t, const char *waits_for)
{
    const bool blocks = !may_be_late(t->item, t->lane) && !lets_others_pass(r, t);
    const bool keeps_back = blocks && t->item->is_followed;
    warehouse_note(r->w, arena_printf(t->a, "Source \"%s\" waits for %s.%s", t->item->source->name,
                                      waits_for, keeps_back ? " Later files wait behind it." : ""));
    const bool needs_user = t->item->delivery && t->item->delivery->has_unknown_part;
    r->c->held += keeps_back || needs_user || t->found.upload == UPLOAD_UNSETTLED;
    t->lane->blocked |= blocks;
}

/* A delivery that is not a batch yet, or needs to be none. */
static bool pass(runner *r, const turn *t, const char *waits_for, dv_error *err)
{
    const source *s = t->item->source;
    const delivery *d = t->found.delivery;
    batch *same = t->found.same;
    if (same && t->found.replaced &&
        !(db_run(r->w->conn, "BEGIN", err) &&
          stage_task_retire(r->w, t->a, t->found.replaced, EVENT_REPLACE, err) &&
          db_commit(r->w->conn, err)))
        return false;
    if (waits_for) {
        leave_waiting(r, t, waits_for);
    } else if (same && s->kind == SOURCE_STAGE_QUERY) {
        same->watermark = fetched_of(r, s)->watermark;
        return ledger_commit(r->w, same, err);
    }
    return waits_for || !same || !d || ledger_remember(r->w, s->name, d->files, d->file_count, err);
}

/* Takes the batch as far as it can go. `*ahead` may become the next turn. */
static bool advance(runner *r, turn *t, load *l, turn **ahead, dv_error *err)
{
    batch *b = t->found.batch;
    if (b->status == BATCH_ROLLED_BACK)
        return true;
    if (t->found.fault || t->found.waits_for)
        return unstaged_batch_hold(r->w, t->a, &t->found, err);
    /* Only the inbox can say that the rest has come. */
    if (batch_is_incomplete(b) && !t->found.delivery)
        return true;
    if (t->late || t->lane->blocked)
        return unstaged_batch_record(r->w, t->a, b, t->found.replaced, t->lane->newest, err);
    /* Only its delivery has the checksum that it must meet. */
    if (!t->staging && model_source_at(r->w->model, b->source, b->extract_dts)->checksum_file &&
        b->hold == HOLD_CHECKSUM)
        return true;
    if (t->staging && !publish(r, t, err))
        return false;
    if (t->staging && b->status == BATCH_HELD)
        return true;
    verdict order;
    if (!guards_check_order(r->w, t->a, b, t->lane->newest, &order, err))
        return false;
    if (order.hold != HOLD_NONE)
        return hold(r->w, t->a, b, NULL, &order, err);
    if (r->mode == RUN_STAGE_ONLY)
        return only_stage(r, t, err);
    t->lane->before = remember(r, b);
    /* Staging again would reorder columns under a batch that is being staged. */
    if (t->staging)
        *ahead = look_ahead(r);
    return load_turn(r, t, l, err);
}

static bool take_turn(runner *r, turn *t, turn **ahead, dv_error *err)
{
    batch *b = t->found.batch;
    if (!b)
        return pass(r, t, t->found.waits_for, err);
    load l = {.batch = b};
    if (!advance(r, t, &l, ahead, err))
        return err->code == DV_NOT_READY &&
               pass(r, t, upload_of_changing(t->a, b->files).waits_for, err);
    for (size_t i = 0; i < l.costs.count; i++)
        meter_add(t->a, &t->costs, l.costs.items[i]);
    const bool stuck = b->status != BATCH_LOADED && b->status != BATCH_STAGED;
    r->c->held += stuck;
    t->lane->blocked |= stuck && !t->late && !lets_others_pass(r, t);
    if (!stuck && !t->lane->blocked)
        t->lane->before = remember(r, b);
    if (b->status == BATCH_LOADED)
        t->lane->newest = t->lane->before;
    if (!command_settle(r->c, b, l.changes, t->costs, err))
        return false;

    const source *s = t->item->source;
    if (*ahead && (*ahead)->lane == t->lane) {
        t->lane->untidy++;
        return stage_cleanup_prune(r->w, s, (*ahead)->staging->request.table, err);
    }
    t->lane->untidy = 0;
    t->lane->visited = false;
    return scheduler_tidy(r->w, s, fetched_of(r, s)->file.path, err);
}

/* Whether the run can go on with other sources. */
static bool survive(runner *r, const turn *t, dv_error *err)
{
    batch *b = t->found.batch;
    db_rollback(r->w->conn);
    if (err->code != DV_FAILED && err->code != DV_USAGE)
        return false;
    dv_error later = {0};
    /* What was fetched or piped in may be the only copy. */
    if (b && b->id == 0 && !model_source_at(r->w->model, b->source, b->extract_dts)->full &&
        b->files[0].path && !b->files[0].identity)
        (void)unstaged_batch_record(r->w, t->a, b, t->found.replaced, NULL, &later);
    db_rollback(r->w->conn);
    batch *known = b && b->id > 0 ? ledger_get(r->w, t->a, b->id, &later) : NULL;
    if (known && batch_allows(known, EVENT_FAIL)) {
        if (!*err->hint)
            error_hint(
                err,
                "Remove the cause and run again, or set the batch aside with \"dvload skip %s\".",
                text_number(t->a, known->id));
        if (!batch_move(known, EVENT_FAIL, &later))
            return false;
        batch_explain(t->a, known, err);
        if (!ledger_commit(r->w, known, &later) ||
            !command_settle(r->c, known, (target_changes){0}, t->costs, &later))
            return false;
    }
    if (b)
        error_context(err, "could not load \"%s\"", b->files[0].name);
    if (!known && !fetch_failures_record(r->w, t->a, t->item->source->name, err, &later))
        return false;
    if (r->failure.code == DV_OK)
        r->failure = *err;
    else
        warehouse_note(r->w, arena_printf(t->a, "Source \"%s\" failed too: %s.",
                                          t->item->source->name, err->message));
    t->lane->blocked = true;
    return true;
}

static bool find_newest(runner *r, dv_error *err)
{
    names sources = {0};
    for (size_t i = 0; i < r->list.count; i++) {
        lane *l = lane_of(r, r->list.items[i].source);
        if (!l->visited)
            names_add(r->a, &sources, r->list.items[i].source->name);
        l->visited = true;
    }
    batches newest = {0};
    if (sources.count > 0 && !ledger_newest(r->w, r->a, sources, &newest, err))
        return false;
    for (const batch *b = newest.items; b < newest.items + newest.count; b++) {
        lane *l = lane_of(r, model_source(r->w->model, b->source));
        l->newest = l->before = b;
    }
    return true;
}

static bool take_turns(runner *r, dv_error *err)
{
    bool ok = true;
    turn *ahead = NULL;
    while (ok && (ahead || peek(r))) {
        turn *t = ahead ? ahead : begin_turn(r);
        const bool prepared = ahead != NULL;
        ahead = NULL;
        *err = (dv_error){0};
        const bool called_off = prepared && t->lane->blocked;
        ok = called_off || ((prepared || prepare(r, t, err)) && take_turn(r, t, &ahead, err)) ||
             survive(r, t, err);
        t->lane->visited |= called_off;
        r->next -= called_off;
        end_turn(t);
    }
    end_turn(ahead);
    return ok;
}

bool scheduler_work(command *c, arena *a, work_list list, run_mode mode, instant date,
                    dv_error *err)
{
    const model *m = c->w->model;
    runner r = {.c = c,
                .w = c->w,
                .a = a,
                .list = list,
                .mode = mode,
                .date = date,
                .lanes = ARENA_NEW(a, lane, m->source_count)};
    if (!find_newest(&r, err) || !take_turns(&r, err))
        return false;
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        if (lane_of(&r, s)->visited && !scheduler_tidy(r.w, s, fetched_of(&r, s)->file.path, err))
            return false;
    if (list.surveyed.count > 0 && !fetch_failures_forget_earlier(r.w, a, list.surveyed, err))
        return false;
    *err = r.failure;
    return r.failure.code == DV_OK;
}
