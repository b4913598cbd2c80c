#include "vault/preview/preview.h"

#include <unistd.h>

#include "common/db/transaction.h"
#include "common/ledger/ledger_schema.h"
#include "vault/ddl/add_columns.h"
#include "vault/load/load_apply.h"
#include "vault/rebuild/rebuild.h"
#include "vault/run/archive_guard.h"
#include "vault/run/command.h"
#include "vault/run/next_batch.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/stage_one/stage_task.h"

typedef struct {
    warehouse *w;
    arena *a;
    const preview_options *options;
    preview_result *out;
    batch *batch;
    const batch *newest;
    fetched fetched;
    stopped_sources stopped;
} previewer;

static bool choose(previewer *t, names sources, dv_error *err)
{
    const warehouse *w = t->w;
    const instant now = clock_now();
    work_list list;
    if (!work_list_make(w, t->a, sources, RUN_BOTH, NULL, now, &list, err))
        return false;
    for (const work_item *item = list.items; !t->batch && item < list.items + list.count; item++) {
        const bool is_wanted = t->options->batch_id > 0
                                   ? item->open && item->open->id == t->options->batch_id
                                   : names_have(sources, item->source->name) &&
                                         !(item->open && item->open->hold == HOLD_LATE);
        batches newest;
        next_batch found;
        if (!is_wanted ||
            (item->fetches && !item->open && item->source->kind == SOURCE_STAGE_QUERY))
            continue;
        if (!ledger_newest(w, t->a, (names){(const char *[]){item->source->name}, 1}, &newest, err))
            return false;
        t->newest = newest.items;
        if (t->fetched.file.path)
            unlink(t->fetched.file.path);
        t->fetched = (fetched){0};
        /* Fetched output is tried even if it has not changed: its cost may be the question. */
        const next_batch_setting setting = {
            .now = now, .newest = t->newest, .fetched = &t->fetched};
        const work_item as_recorded = {
            .source = item->source, .date = item->date, .open = item->open};
        if (!next_batch_find(w, t->a, t->options->batch_id > 0 ? &as_recorded : item, setting,
                             &found, err))
            return false;
        t->batch = found.waits_for && !item->open ? NULL : found.batch;
    }
    if (t->fetched.cost.name)
        meter_add(t->a, &t->out->costs, t->fetched.cost);
    return true;
}

static stage_task *stage_to(previewer *t, stage_depth depth, dv_error *err)
{
    stage_task *s = stage_task_new(t->w, t->a, t->batch, t->newest, err);
    if (!s)
        return NULL;
    s->request.archive = false;
    s->request.depth = depth;
    const double started = clock_seconds();
    warehouse_step(t->w, t->batch, "read", NULL);
    (void)stage_task_wait(s, err);
    t->out->depth_seconds[depth] = clock_seconds() - started;
    return s;
}

/* Fits the tables to the config and to the staged batch, on copies where that would lock them. */
static bool fit_tables(const previewer *t, rebuild *out, dv_error *err)
{
    const warehouse *w = t->w;
    schema_review *review = ARENA_NEW(t->a, schema_review, 1);
    needed_columns needs = add_columns_needs_new(t->a, w->model);
    names copied;
    if (!schema_review_make(w, t->a, review, err))
        return false;
    if (!add_columns_needs_of_batch(&needs, w, t->batch, err) ||
        !add_columns_find(w, t->a, review, needs, &copied, err))
        return false;
    if (!rebuild_begin(w, t->a, review, copied, out, err))
        return false;
    return rebuild_tables(out, t->a, err);
}

static bool apply_to_fitted_tables(const previewer *t, load *l, dv_error *err)
{
    rebuild fitted;
    if (!fit_tables(t, &fitted, err))
        return false;
    if (!db_run(t->w->conn, "SET CONSTRAINTS ALL DEFERRED", err))
        return false;
    l->private_tables = fitted.private_tables;
    if (!load_apply(fitted.building, t->a, l, err))
        return false;
    if (l->lacks_columns)
        return error_set(err, DV_FAILED, "a table lacks one of its columns");
    for (target_change *c = l->changes.items; c < l->changes.items + l->changes.count; c++)
        c->target = model_target(t->w->model, c->target->table);
    if (l->verdict.hold == HOLD_INPUT || !l->hooks->applied)
        return true;
    return l->hooks->applied(l->hooks, fitted.building, l->batch, err);
}

/* Inside the transaction. `order` gets the verdict on the batch's place; a late one is
 * not applied. */
static bool record_and_apply(const previewer *t, stage_task *s, load *l, verdict *order,
                             dv_error *err)
{
    warehouse *w = t->w;
    batch *b = t->batch;
    if (!ledger_create(w, err) || !stage_task_record(w, s, &b->load_dts, err))
        return false;
    if (!guards_check_order(w, t->a, b, t->newest, order, err) ||
        !stage_catalog_find(w, t->a, b, true, &l->from, err))
        return false;
    if (order->hold == HOLD_LATE)
        return true;
    return apply_to_fitted_tables(t, l, err);
}

static bool apply(previewer *t, stage_task *s, dv_error *err)
{
    warehouse *w = t->w;
    batch *b = t->batch;
    const int64_t id = b->id;
    preview_hooks quiet = {0};
    preview_hooks *hooks = t->options->hooks ? t->options->hooks : &quiet;
    load l = {.batch = b,
              .previous = t->newest,
              .extent = LOAD_DESPITE_COUNTS,
              .hooks = hooks,
              .plans = t->options->plans};
    verdict order = {0};
    meter_add_all(t->a, &t->out->costs, s->result.costs);
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    bool ok = record_and_apply(t, s, &l, &order, err);
    transaction_roll_back(w->conn);
    load_end(&l);
    const verdict *v = order.hold != HOLD_NONE ? &order : &l.verdict;
    if (ok && v->hold != HOLD_NONE)
        ok = batch_hold(t->a, b, v->hold, &v->why, err);
    b->id = id;
    b->load_dts = NO_INSTANT;
    meter_add_all(t->a, &t->out->costs, l.costs);
    t->out->changes = l.changes;
    return ok;
}

/* At a shallower depth than STAGE_COPY the batch is only timed. */
static bool run_to_depth(previewer *t, stage_depth depth, dv_error *err)
{
    stage_task *s = stage_to(t, depth, err);
    if (!s)
        return false;
    bool ok = s->ok;
    if (depth == STAGE_COPY) {
        if (ok)
            ok = apply(t, s, err);
        stage_task_drop_table(t->w, s);
    }
    stage_task_free(s);
    return ok;
}

static bool stage_and_apply(previewer *t, dv_error *err)
{
    bool ok = true;
    for (stage_depth depth = t->options->time_depths ? STAGE_READ : STAGE_COPY;
         ok && depth <= STAGE_COPY; depth++)
        ok = run_to_depth(t, depth, err);
    if (ok || err->code != DV_BAD_INPUT)
        return ok;
    const dv_error why = *err;
    if (!batch_move(t->batch, EVENT_STAGE, err))
        return false;
    return batch_hold(t->a, t->batch, HOLD_INPUT, &why, err);
}

static bool preview_chosen(previewer *t, dv_error *err)
{
    warehouse *w = t->w;
    const bool existed = w->exists;
    bool made_schema = false;
    if (!stage_cleanup_borrow_schema(w, t->a, &made_schema, err))
        return false;
    const bool ok = stage_and_apply(t, err);
    w->exists = existed;
    if (made_schema)
        stage_cleanup_return_schema(w, t->a);
    return ok;
}

/* Fails where a run would fail before its first batch. Takes the stopped ones from `sources`. */
static bool lock_and_check(previewer *t, names *sources, dv_error *err)
{
    command locker = {.w = t->w};
    if (!command_lock(&locker, t->a, true, *sources, err))
        return false;
    meter_add_all(t->a, &t->out->costs, locker.unrecorded_costs);
    if (!archive_guard_check(t->w, t->a, err) || !command_find_stopped(&locker, NULL, err))
        return false;
    t->stopped = locker.stopped;
    const names others = names_without(t->a, *sources, t->stopped.sources);
    if (others.count == 0)
        return stopped_sources_allow(&t->stopped, *sources, err);
    *sources = others;
    return true;
}

bool preview_run(warehouse *w, arena *a, const preview_options *options, preview_result *out,
                 dv_error *err)
{
    *out = (preview_result){0};
    previewer t = {.w = w, .a = a, .options = options, .out = out};
    names sources = {0};
    if (options->source)
        names_add(a, &sources, options->source->name);
    sources = work_list_sources(a, w->model, sources);
    if (!lock_and_check(&t, &sources, err))
        return false;
    bool ok = choose(&t, sources, err);
    if (ok && t.batch)
        ok = preview_chosen(&t, err);
    else if (ok && !options->source)
        ok = stopped_sources_allow(&t.stopped, (names){0}, err);
    out->batch = t.batch;
    if (t.fetched.file.path)
        unlink(t.fetched.file.path);
    return ok;
}
