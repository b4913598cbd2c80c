#include "vault/load/load.h"

#include <stdlib.h>

#include "common/db/citus.h"
#include "vault/ddl/schema_update.h"
#include "vault/ddl/user_objects.h"
#include "vault/guard/delete_guards.h"
#include "vault/load/bulk_keys.h"
#include "vault/load/diff_driver.h"
#include "vault/stage_one/stage_task.h"
#include "vault/stage_one/stage_view.h"
#include "vault/target/target_ops.h"

static const char OVERTAKEN[] =
    "SELECT FROM {ledger}.batches WHERE status = 'loaded' AND load_dts >= $1 LIMIT 1";

static const char SAVE_CHANGES[] =
    "INSERT INTO {ledger}.changes\n"
    "SELECT * FROM jsonb_populate_recordset(NULL::{ledger}.changes, $1)";

/* Waiting for someone else's lock is a step of its own, so that it is not taken for slow SQL. */
static bool lock_targets(const job *j, step_costs *costs, dv_error *err)
{
    names locks = {0};
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        names_add(j->a, &locks,
                  arena_printf(j->a, "LOCK %s IN ROW EXCLUSIVE MODE", t->tables.items[0].quoted));
    bool locked = locks.count == 0;
    if (!locked && !warehouse_try(j->w, names_join(j->a, locks, ";"), &locked, err))
        return false;
    for (size_t i = 0; !locked && i < locks.count; i++) {
        const char *name = j->tasks[i].target->table;
        const meter started = meter_start(j->w->conn);
        warehouse_step(j->w, j->batch, "lock", name);
        if (!db_run(j->w->conn, locks.items[i], err))
            return false;
        meter_add(j->a, costs, meter_stop(&started, "lock", name, 0));
    }
    return true;
}

static bool apply_task(task *t, dv_error *err)
{
    t->step = "apply";
    if (!target_ops_of(t->target)->apply(t, err))
        return false;
    for (size_t i = 0; i < t->tables.count; i++)
        if (!bulk_keys_build(t, &t->tables.items[i], err))
            return false;
    return true;
}

static bool apply_all(job *j, load *l, dv_error *err)
{
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        if (!t->feed && t->target->feed_count > 0)
            continue;
        const meter started = meter_start(j->w->conn);
        warehouse_step(j->w, j->batch, "apply", t->target->table);
        if (!apply_task(t, err)) {
            user_objects_explain(err);
            return error_context(err, "could not load %s", t->target->table);
        }
        meter_add(j->a, &l->costs,
                  meter_stop(&started, "apply", t->target->table,
                             t->feed ? t->change.written : t->change.inserted));
    }
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (t->feed || t->target->feed_count == 0 || t->change.inferred > 0)
            *ARENA_PUSH(j->a, l->changes.items, l->changes.count) = t->change;
    return true;
}

static json_t *hashed_columns(const job *j, const task *t)
{
    json_t *payloads = json_object();
    for (size_t p = 0; t->feed && p < t->target->payload_count; p++) {
        const names slots = layout_payload(j->layout, &t->target->payloads[p])->slots;
        json_t *list = json_array();
        for (size_t i = 0; i < slots.count; i++)
            json_array_append_new(list, slots.items[i] ? json_string(slots.items[i]) : json_null());
        json_object_set_new(payloads, t->target->payloads[p].name, list);
    }
    return payloads;
}

static bool save_changes(const job *j, target_changes changes, dv_error *err)
{
    json_t *rows = json_array();
    for (const target_change *c = changes.items; c < changes.items + changes.count; c++)
        json_array_append_new(
            rows, json_pack("{sI ss sI sI sI sI sI sI so}", "batch_id", (json_int_t)j->batch->id,
                            "target", c->target->table, "inserted", (json_int_t)c->inserted,
                            "updated", (json_int_t)c->updated, "deleted", (json_int_t)c->deleted,
                            "overwritten", (json_int_t)c->overwritten, "inferred",
                            (json_int_t)c->inferred, "written", (json_int_t)c->written,
                            "hashed_columns", hashed_columns(j, job_task(j, c->target))));
    char *text = json_dumps(rows, JSON_COMPACT);
    const bool ok = warehouse_run(j->w, SAVE_CHANGES, DB_ARGS(text), err);
    free(text);
    json_decref(rows);
    return ok && job_save_states(j, err);
}

static names touched_targets(arena *a, const model *m, const source *s)
{
    names targets = {0};
    for (size_t i = 0; i < m->target_count; i++)
        if (target_is_touched(a, &m->targets[i], s))
            names_add(a, &targets, m->targets[i].table);
    return targets;
}

/* Facts meet their dimensions, order_by and non-historized links may have rows to refuse, and a
 * private table may get columns. */
static bool needs_one_connection(const job *j)
{
    bool needs = j->source->order_by != NULL;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        needs |= t->target->kind == TARGET_FACT ||
                 (t->target->kind == TARGET_LINK && t->target->payload_count > 0) ||
                 add_columns_is_needed(t);
    return needs;
}

/* Makes the job, computes its change sets and asks the guards. */
static bool diff_and_judge(const warehouse *w, arena *a, load *l, dv_error *err)
{
    batch *b = l->batch;
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    column_orders orders;
    if (!ledger_column_orders(w, a, s, &orders, err))
        return false;
    job *j = l->job = job_new(w, a, b, layout_build(a, w->model, s, b->header, orders),
                              touched_targets(a, w->model, s), err);
    if (!j || (needs_one_connection(j) && !citus_use_one_connection(w->conn, w->model, err)) ||
        !lock_targets(j, &l->costs, err))
        return false;
    j->hooks = l->hooks;
    j->replay_scratch = l->replay_scratch;
    j->plans = l->plans;
    if (!diff_driver_compute(j, b, l->from, &l->costs, err)) {
        l->verdict = (verdict){.hold = HOLD_INPUT, .why = *err};
        return err->code == DV_BAD_INPUT;
    }
    l->lacks_columns = false;
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        t->is_private = names_have(l->private_tables, t->target->table);
        l->lacks_columns |= add_columns_is_needed(t) && !t->is_private;
    }
    return guards_check_content(w, a, b, l->previous, j, &l->verdict, err);
}

static bool is_held(const load *l)
{
    return l->verdict.hold == HOLD_INPUT || (l->verdict.hold != HOLD_NONE && l->extent == LOAD_ALL);
}

static bool write_changes(load *l, dv_error *err)
{
    job *j = l->job;
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++)
        t->state.columns = names_union(t->a, t->state.columns, t->tables.items[0].columns);
    delete_guards_hand_on(j, l->batch, l->previous);
    return apply_all(j, l, err) && save_changes(j, l->changes, err);
}

bool load_apply(const warehouse *w, arena *a, load *l, dv_error *err)
{
    if (!diff_and_judge(w, a, l, err))
        return false;
    l->lacks_columns &= !is_held(l);
    if (is_held(l) || l->lacks_columns)
        return true;
    task *const tasks = l->job->tasks;
    for (task *t = tasks; t < tasks + l->job->task_count; t++) {
        if (add_columns_is_needed(t) && !add_columns_in_private(t, err))
            return false;
        if (t->is_private && bulk_keys_are_worth_dropping(t) && !bulk_keys_drop(t, err))
            return false;
    }
    return write_changes(l, err);
}

void load_end(load *l)
{
    job_free(l->job);
    l->job = NULL;
}

bool load_hold(const warehouse *w, arena *a, batch *b, const verdict *given, dv_error *err)
{
    verdict qualified = *given;
    const verdict *v = &qualified;
    guards_qualify_hint(a, model_source_at(w->model, b->source, b->extract_dts), b, &qualified);
    const bool is_recorded = b->status == BATCH_HELD && b->hold == v->hold &&
                             text_equal(b->reason, v->why.message) &&
                             text_equal(b->hint ? b->hint : "", v->why.hint);
    if (is_recorded && (v->guards == 0 || v->guards == b->shown))
        return true;
    if (!batch_hold(a, b, v->hold, &v->why, err))
        return false;
    b->shown |= v->guards;
    return ledger_save(w, b, err);
}

static bool check_fit(const warehouse *w, arena *a, load *l, const batch *newest, bool *fit,
                      dv_error *err)
{
    const batch *b = l->batch;
    names required = {0};
    if (!stage_catalog_find(w, a, b, l->fresh, &l->from, err) ||
        (l->from && !stage_task_required(w, a, b, newest, &required, err)))
        return false;
    *fit = l->from && names_without(a, required, b->header).count == 0 &&
           (!l->from->changed ||
            (newest && text_equal(l->from->base_state, newest->fingerprint_file)));
    return true;
}

/* A batch keeps the load_dts that it was staged with, unless a later one has loaded since. */
static bool stamp(const warehouse *w, arena *a, const load *l, instant *load_dts, dv_error *err)
{
    const batch *b = l->batch;
    *load_dts = l->from->load_dts;
    const db_rows *later = warehouse_query(w, a, OVERTAKEN, DB_ARGS(clock_iso(a, *load_dts)), err);
    if (later && later->count > 0)
        *load_dts = stage_task_next_load_dts(w, b, err);
    return later && *load_dts != NO_INSTANT;
}

static bool is_restamped(const load *l)
{
    return l->batch->load_dts != l->from->load_dts;
}

/* Only now does the stage show a new load_dts, so that a batch which stays held locks nothing. */
static bool save_loaded(const warehouse *w, arena *a, const load *l, dv_error *err)
{
    batch *b = l->batch;
    if (is_restamped(l) && !stage_view_show(w, a, b, b->load_dts, err))
        return false;
    return batch_move(b, EVENT_LOAD, err) && ledger_save(w, b, err);
}

/* What stage two refused when the batch was last tried may load now. */
static bool begin_load(const warehouse *w, arena *a, const load *l, const batch *recorded,
                       dv_error *err)
{
    batch *b = l->batch;
    b->rows_rejected = b->rows_read - b->rows_staged - b->rows_unchanged;
    if (!db_run(w->conn, "BEGIN; SET CONSTRAINTS ALL DEFERRED", err) ||
        (is_restamped(l) && !citus_use_one_connection(w->conn, w->model, err)))
        return false;
    return recorded->rows_rejected == b->rows_rejected ||
           warehouse_run(w, "DELETE FROM {ledger}.rejects WHERE batch_id = $1 AND staged",
                         DB_ARGS(text_number(a, b->id)), err);
}

/* Only change sets that are committed outlast the pause in which keys are dropped. */
static bool drops_keys(const job *j)
{
    for (const task *t = j->tasks; j->shared && t < j->tasks + j->task_count; t++)
        if (bulk_keys_are_worth_dropping(t))
            return true;
    return false;
}

/* Between two transactions: all that takes an exclusive lock. */
static bool prepare_tables(const warehouse *w, arena *a, load *l, dv_error *err)
{
    const job *j = l->job;
    if (l->lacks_columns) {
        const meter started = meter_start(w->conn);
        needed_columns needs = add_columns_needs_new(a, w->model);
        add_columns_needs_of_job(&needs, j);
        const task *first = j->tasks;
        while (!add_columns_is_needed(first))
            first++;
        warehouse_step(w, l->batch, "lock", first->target->table);
        if (!schema_update(w, needs, err))
            return false;
        meter_add(a, &l->costs, meter_stop(&started, "lock", first->target->table, 0));
    }
    if (!drops_keys(j))
        return true;
    if (!db_run(w->conn, "BEGIN", err))
        return false;
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (bulk_keys_are_worth_dropping(t) && !bulk_keys_drop(t, err))
            return false;
    return db_commit(w->conn, err);
}

/* Leaves a transaction open in which the change sets can be written, unless the batch is held. No
 * table is altered before the guards have passed. */
static bool diff_and_prepare(const warehouse *w, arena *a, load *l, const batch *recorded,
                             dv_error *err)
{
    const batch untried = *l->batch;
    if (!begin_load(w, a, l, recorded, err) || !diff_and_judge(w, a, l, err))
        return false;
    if (is_held(l) || (!l->lacks_columns && !drops_keys(l->job)))
        return true;
    db_rollback(w->conn);
    if (!prepare_tables(w, a, l, err))
        return false;
    if (l->job->shared)
        return begin_load(w, a, l, recorded, err) && lock_targets(l->job, &l->costs, err);
    load_end(l);
    *l->batch = untried;
    return begin_load(w, a, l, recorded, err) && diff_and_judge(w, a, l, err);
}

static bool load_in_transaction(const warehouse *w, arena *a, load *l, const batch *recorded,
                                dv_error *err)
{
    batch *b = l->batch;
    if (!diff_and_prepare(w, a, l, recorded, err) || (!is_held(l) && !write_changes(l, err)))
        return false;
    /* A worker that has crashed since the count has lost its part of the stage. */
    const staged_batch *still = l->from;
    if (citus_traits(w->model)->loses_rows_unseen &&
        !stage_catalog_find(w, a, b, false, &still, err))
        return false;
    if (!still)
        return error_set(err, DV_DISCONNECTED, "a worker lost staged rows");
    const meter started = meter_start(w->conn);
    warehouse_step(w, b, "commit", NULL);
    const bool ok =
        (is_held(l) ? load_hold(w, a, b, &l->verdict, err) : save_loaded(w, a, l, err)) &&
        db_commit(w->conn, err);
    meter_add(a, &l->costs, meter_stop(&started, "commit", NULL, 0));
    return ok;
}

/* What this cannot do, the next command does. */
static void restore_keys(const job *j)
{
    bool is_needed = false;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        is_needed |= t->has_dropped_keys;
    dv_error ignored = {0};
    if (is_needed && !bulk_keys_restore(j->w, j->a, &ignored))
        db_rollback(j->w->conn);
}

bool load_batch(const warehouse *w, arena *a, load *l, const batch *newest, bool *fit,
                dv_error *err)
{
    batch *recorded = l->batch;
    batch working = *recorded;
    const meter started = meter_start(w->conn);
    warehouse_step(w, recorded, "check", NULL);
    if (!check_fit(w, a, l, newest, fit, err) || (*fit && !stamp(w, a, l, &working.load_dts, err)))
        return false;
    if (!*fit)
        return true;
    /* The count of staged rows has shown that every worker is up. */
    if (!citus_finish_commits(w->conn, w->model, err))
        return false;
    meter_add(a, &l->costs, meter_stop(&started, "check", NULL, 0));
    l->batch = &working;
    l->previous = newest;
    const bool ok = load_in_transaction(w, a, l, recorded, err);
    db_rollback(w->conn);
    if (l->job)
        restore_keys(l->job);
    load_end(l);
    l->batch = recorded;
    if (ok) {
        working.load_dts = working.status == BATCH_LOADED ? working.load_dts : NO_INSTANT;
        *recorded = working;
    }
    return ok;
}
