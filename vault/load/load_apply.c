#include "vault/load/load_apply.h"

#include <stdlib.h>

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "vault/changes/change_log.h"
#include "vault/ddl/add_columns.h"
#include "vault/ddl/user_objects.h"
#include "vault/diff/diff_driver.h"
#include "vault/guard/delete_guards.h"
#include "vault/load/bulk_keys.h"
#include "vault/load/job.h"
#include "vault/target/target_ops.h"

static const char SAVE_CHANGES[] =
    "INSERT INTO {ledger}.changes\n"
    "SELECT * FROM jsonb_populate_recordset(NULL::{ledger}.changes, $1)";

/* Waiting for someone else's lock is a step of its own, so that it is not taken for slow SQL. */
bool load_apply_lock(load *l, dv_error *err)
{
    const job *j = l->job;
    names locks = {0};
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        names_add(j->a, &locks,
                  arena_printf(j->a, "LOCK %s IN ROW EXCLUSIVE MODE", task_own_table(t)->quoted));
    bool locked = locks.count == 0;
    if (!locked && !warehouse_try(j->w, names_join(j->a, locks, ";"), &locked, err))
        return false;
    for (size_t i = 0; !locked && i < locks.count; i++) {
        const char *name = j->tasks[i].target->table;
        const meter started = meter_start(j->w->conn);
        warehouse_step(j->w, j->batch, "lock", name);
        if (!db_run(j->w->conn, locks.items[i], err))
            return false;
        meter_add(j->a, &l->costs, meter_stop(&started, "lock", name, 0));
    }
    return true;
}

static bool is_derived(const task *t)
{
    return target_ops_of(t->target)->is_derived;
}

static bool apply_task(task *t, dv_error *err)
{
    t->step = "apply";
    if (!target_ops_of(t->target)->apply(t, err) || !change_log_note_diff(t, err))
        return false;
    for (size_t i = 0; i < t->tables.count; i++)
        if (!bulk_keys_build(t, &t->tables.items[i], err))
            return false;
    return true;
}

static bool apply_all(job *j, load *l, dv_error *err)
{
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        if (!t->feed && (!is_derived(t) || l->defers_snapshots))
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
        if (t->feed || is_derived(t) || t->change.inferred > 0)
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
                            "hashed_columns", hashed_columns(j, task_of(j, c->target))));
    char *text = json_dumps(rows, JSON_COMPACT);
    const bool ok = warehouse_defer(j->w, SAVE_CHANGES, DB_ARGS(text), err);
    free(text);
    json_decref(rows);
    return ok;
}

static names touched_targets(arena *a, const model *m, const source *s)
{
    names targets = {0};
    for (size_t i = 0; i < m->target_count; i++)
        if (target_is_touched(a, &m->targets[i], s))
            names_add(a, &targets, m->targets[i].table);
    return targets;
}

/* On a cluster these join a distributed table to one that every node has: facts meet their
 * dimensions, and rejected rows the ledger. Adding a column to a private table needs it too. */
static bool needs_one_connection(const job *j)
{
    bool needs = j->source->order_by != NULL;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        const target_ops *ops = target_ops_of(t->target);
        const bool may_reject = ops->rejects_updates && t->target->payload_count > 0;
        needs |= ops->joins_dimensions || may_reject || add_columns_is_needed(t);
    }
    return needs;
}

bool load_apply_diff(const warehouse *w, arena *a, load *l, dv_error *err)
{
    transaction_require(w->conn);
    batch *b = l->batch;
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    const names targets = touched_targets(a, w->model, s);
    job_ask_ahead(w, a, b, targets);
    column_orders orders;
    if (!ledger_column_orders(w, a, s, &orders, err))
        return false;
    job *j = l->job =
        job_new(w, a, b, layout_build(a, w->model, s, b->header, orders), targets, err);
    if (!j)
        return false;
    if (needs_one_connection(j) && !citus_use_one_connection(w->conn, w->model, err))
        return false;
    if (!load_apply_lock(l, err))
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

bool load_is_held(const load *l)
{
    return l->verdict.hold == HOLD_INPUT || (l->verdict.hold != HOLD_NONE && l->extent == LOAD_ALL);
}

bool load_apply_write(load *l, dv_error *err)
{
    job *j = l->job;
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++)
        t->state.columns = names_union(t->a, t->state.columns, task_own_table(t)->columns);
    delete_guards_hand_on(j, l->batch, l->previous);
    /* The next batch must be compared with the imported rows, and not with this one. */
    if (j->precedes_import)
        l->batch->fingerprint_file = NULL;
    if (!apply_all(j, l, err) || !save_changes(j, l->changes, err))
        return false;
    return job_save_states(j, err);
}

bool load_apply(const warehouse *w, arena *a, load *l, dv_error *err)
{
    if (!load_apply_diff(w, a, l, err))
        return false;
    l->lacks_columns &= !load_is_held(l);
    if (load_is_held(l) || l->lacks_columns)
        return true;
    task *const tasks = l->job->tasks;
    for (task *t = tasks; t < tasks + l->job->task_count; t++) {
        if (add_columns_is_needed(t) && !add_columns_in_private(t, err))
            return false;
        if (t->is_private && bulk_keys_are_worth_dropping(t) && !bulk_keys_drop(t, err))
            return false;
    }
    return load_apply_write(l, err);
}

void load_end(load *l)
{
    job_free(l->job);
    l->job = NULL;
}
