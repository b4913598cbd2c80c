#include "vault/load/load.h"
#include "vault/ddl/user_objects.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "vault/ddl/schema_update.h"
#include "vault/load/bulk_keys.h"
#include "vault/stage_one/stage_task.h"
#include "vault/stage_one/stage_view.h"

static const char OVERTAKEN[] =
    "SELECT FROM {ledger}.batches WHERE status = 'loaded' AND load_dts >= $1 LIMIT 1";

bool load_hold(const warehouse *w, arena *a, batch *b, const verdict *v, dv_error *err)
{
    transaction_require(w->conn);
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
    *fit = false;
    if (!l->from && !stage_catalog_find(w, a, b, l->fresh, &l->from, err))
        return false;
    if (!l->from)
        return true;
    names required = {0};
    if (!stage_task_required(w, a, b, newest, &required, err))
        return false;
    const bool has_columns = names_without(a, required, b->header).count == 0;
    /* Changed rows are only right against the batch that they were detected from. */
    const bool follows_newest =
        newest && text_equal(l->from->fingerprints_before, newest->fingerprint_file);
    *fit = has_columns && (!l->from->changed || follows_newest);
    return true;
}

/* A batch keeps the load_dts that it was staged with, unless a later one has loaded since. */
static bool choose_load_dts(const warehouse *w, arena *a, const load *l, instant *load_dts,
                            dv_error *err)
{
    *load_dts = l->from->load_dts;
    if (*load_dts != NO_INSTANT && !l->fresh) {
        const db_rows *later =
            warehouse_query(w, a, OVERTAKEN, DB_ARGS(clock_iso(a, *load_dts)), err);
        if (!later)
            return false;
        if (later->count > 0)
            *load_dts = NO_INSTANT;
    }
    if (*load_dts == NO_INSTANT)
        *load_dts = stage_task_next_load_dts(w, l->batch, err);
    return *load_dts != NO_INSTANT;
}

static bool is_restamped(const load *l)
{
    return l->from->load_dts != NO_INSTANT && l->batch->load_dts != l->from->load_dts;
}

/* Only now does the stage show a new load_dts, so that a batch which stays held locks nothing. */
static bool save_loaded(const warehouse *w, arena *a, const load *l, dv_error *err)
{
    batch *b = l->batch;
    if (is_restamped(l) && !stage_view_show(w, a, b, b->load_dts, err))
        return false;
    if (!batch_move(b, EVENT_LOAD, err))
        return false;
    return ledger_save(w, b, err);
}

/* The first statements of each attempt. `recorded` is the batch as the ledger has it. */
static bool start_attempt(const warehouse *w, arena *a, const load *l, const batch *recorded,
                          dv_error *err)
{
    batch *b = l->batch;
    if (!db_defer(w->conn, "SET CONSTRAINTS ALL DEFERRED", DB_NO_ARGS, err))
        return false;
    if (is_restamped(l) && !citus_use_one_connection(w->conn, w->model, err))
        return false;
    /* What stage two rejected when the batch was last tried may load now. */
    b->rows_rejected = b->rows_read - b->rows_staged - b->rows_unchanged - b->rows_filtered;
    if (recorded->rows_rejected == b->rows_rejected)
        return true;
    return warehouse_run(w, "DELETE FROM {ledger}.rejects WHERE batch_id = $1 AND staged",
                         DB_ARGS(text_number(a, b->id)), err);
}

/* Only a diff whose scratch tables are committed outlasts the pause in which keys are dropped. */
static bool drops_keys(const job *j)
{
    for (const task *t = j->tasks; j->uses_spare_connections && t < j->tasks + j->task_count; t++)
        if (bulk_keys_are_worth_dropping(t))
            return true;
    return false;
}

static bool must_alter_tables(const load *l)
{
    return !load_is_held(l) && (l->lacks_columns || drops_keys(l->job));
}

static bool add_columns(const warehouse *w, arena *a, load *l, dv_error *err)
{
    const job *j = l->job;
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
    return true;
}

static bool drop_keys(const warehouse *w, const job *j, dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    bool ok = true;
    for (task *t = j->tasks; ok && t < j->tasks + j->task_count; t++)
        if (bulk_keys_are_worth_dropping(t))
            ok = bulk_keys_drop(t, err);
    return transaction_end(w->conn, ok, err);
}

/* A worker that has crashed since the staged rows were counted has lost its part of them. */
static bool check_stage_again(const warehouse *w, arena *a, const batch *b, dv_error *err)
{
    if (!citus_traits(w->model)->loses_rows_unseen)
        return true;
    const staged_batch *still = NULL;
    if (!stage_catalog_find(w, a, b, false, &still, err))
        return false;
    if (!still)
        return error_set(err, DV_DISCONNECTED, "a worker lost staged rows");
    return true;
}

static bool write_unless_held(const warehouse *w, arena *a, load *l, dv_error *err)
{
    if (!load_is_held(l) && !load_apply_write(l, err))
        return false;
    return check_stage_again(w, a, l->batch, err);
}

static bool record_outcome(const warehouse *w, arena *a, load *l, dv_error *err)
{
    if (!load_is_held(l))
        return save_loaded(w, a, l, err);
    if (l->verdict.hold == HOLD_INPUT)
        l->verdict = guards_bad_input(w, a, l->batch, &l->verdict.why);
    return load_hold(w, a, l->batch, &l->verdict, err);
}

/* One transaction. It diffs the batch, unless `l` still has the job of an earlier attempt. If
 * `must_alter` is given and comes out true, it was rolled back after the diff. */
static bool attempt(const warehouse *w, arena *a, load *l, const batch *recorded, bool *must_alter,
                    dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    bool ok = start_attempt(w, a, l, recorded, err);
    if (ok)
        ok = l->job ? load_apply_lock(l, err) : load_apply_diff(w, a, l, err);
    if (ok && must_alter && must_alter_tables(l)) {
        *must_alter = true;
        transaction_roll_back(w->conn);
        return true;
    }
    if (!ok || !write_unless_held(w, a, l, err)) {
        transaction_roll_back(w->conn);
        return false;
    }
    const meter started = meter_start(w->conn);
    warehouse_step(w, l->batch, "commit", NULL);
    ok = transaction_end(w->conn, record_outcome(w, a, l, err), err);
    meter_add(a, &l->costs, meter_stop(&started, "commit", NULL, 0));
    if (!ok && text_equal(err->sqlstate, "23503"))
        user_objects_explain(err);
    return ok;
}

static bool attempt_once_or_twice(const warehouse *w, arena *a, load *l, const batch *recorded,
                                  dv_error *err)
{
    const batch untried = *l->batch;
    bool must_alter = false;
    if (!attempt(w, a, l, recorded, &must_alter, err))
        return false;
    if (!must_alter)
        return true;
    if (l->lacks_columns && !add_columns(w, a, l, err))
        return false;
    if (drops_keys(l->job) && !drop_keys(w, l->job, err))
        return false;
    /* Scratch tables that were not committed are gone, and the diff is done again. */
    if (!l->job->uses_spare_connections) {
        load_end(l);
        *l->batch = untried;
    }
    return attempt(w, a, l, recorded, NULL, err);
}

static void restore_keys(const job *j)
{
    bool is_needed = false;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        is_needed |= t->has_dropped_keys;
    /* What this cannot do, the next command does. */
    dv_error ignored = {0};
    if (is_needed)
        (void)bulk_keys_restore(j->w, j->a, &ignored);
}

bool load_batch(const warehouse *w, arena *a, load *l, const batch *newest, bool *fit,
                dv_error *err)
{
    batch *recorded = l->batch;
    batch working = *recorded;
    const meter started = meter_start(w->conn);
    warehouse_step(w, recorded, "check", NULL);
    if (!check_fit(w, a, l, newest, fit, err))
        return false;
    if (!*fit)
        return true;
    if (!choose_load_dts(w, a, l, &working.load_dts, err))
        return false;
    /* The count of staged rows has shown that every worker is up. */
    if (!citus_finish_commits(w->conn, w->model, err))
        return false;
    meter_add(a, &l->costs, meter_stop(&started, "check", NULL, 0));
    l->batch = &working;
    l->previous = newest;
    const bool ok = attempt_once_or_twice(w, a, l, recorded, err);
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
