#include "vault/diff/diff_driver.h"

#include <sys/param.h>

#include "common/db/citus.h"
#include "common/thread/thread_pool.h"
#include "vault/diff/staged_rows.h"
#include "vault/target/target_ops.h"

enum { MOST_DIFFS_AT_ONCE = 9 };

/* The stage has no statistics, so the planner takes a hub's few keys for many, and would group all
 * rows in one process. */
static const char FAVOUR_PARALLEL[] = "SET parallel_tuple_cost = 0.02";

/* Is there a rejected row whose grain key could not be read? One that was read, and is empty, hides
 * no key. */
static const char KEY_HIDDEN[] =
    "SELECT FROM {ledger}.rejects, unnest($2::integer[]) k\n"
    " WHERE batch_id = $1 AND keys[k] IS NULL AND NOT keys_sure LIMIT 1";

/* One diff that runs on a spare connection. */
typedef struct {
    task *task;
    bool ok;
    dv_error err;
} parallel_diff;

static bool diff_on(task *t, db *conn, dv_error *err)
{
    const meter started = meter_start(conn);
    t->conn = conn;
    t->step = "diff";
    const bool ok = target_ops_of(t->target)->diff(t, err);
    t->conn = t->job->w->conn;
    meter_add(t->a, &t->costs, meter_stop(&started, "diff", t->target->table, t->diff.count));
    return ok;
}

static bool diff_on_spare(task *t, db *spare, dv_error *err)
{
    if (!target_ops_of(t->target)->groups_staged_rows || t->job->changed_rows)
        return diff_on(t, spare, err);
    if (!db_run(spare, FAVOUR_PARALLEL, err) || !diff_on(t, spare, err))
        return false;
    return db_run(spare, "RESET parallel_tuple_cost", err);
}

/* A failure is kept and stops no other diff, so that the error does not depend on their timing. */
static bool run_parallel_diff(void *context, size_t worker, size_t item, dv_error *err)
{
    (void)worker;
    (void)err;
    parallel_diff *diffs = context;
    parallel_diff *d = &diffs[item];
    pool *connections = d->task->job->w->connections;
    db *spare = pool_take(connections, &d->err);
    if (spare) {
        d->ok = diff_on_spare(d->task, spare, &d->err);
        pool_give(connections, spare, d->ok);
    }
    return true;
}

static bool diff_side_by_side(job *j, dv_error *err)
{
    parallel_diff *diffs = ARENA_NEW(j->a, parallel_diff, j->task_count);
    size_t count = 0;
    /* The model's later targets tend to have the longer diffs, so they start first. */
    for (size_t i = j->task_count; i-- > 0;)
        if (j->tasks[i].feed)
            diffs[count++] = (parallel_diff){.task = &j->tasks[i]};
    thread_pool threads = {.threads = MIN(j->w->model->jobs, (size_t)MOST_DIFFS_AT_ONCE)};
    if (!thread_pool_run(&threads, count, run_parallel_diff, diffs, err))
        return false;
    /* The error is that of the model's first target to have one. */
    for (size_t i = count; i-- > 0;)
        if (!diffs[i].ok) {
            *err = diffs[i].err;
            return false;
        }
    return true;
}

static bool diff_all(job *j, dv_error *err)
{
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        t->diff = (diff_result){0};
        t->change = (target_change){.target = t->target};
    }
    warehouse_step(j->w, j->batch, "diff", NULL);
    if (j->uses_spare_connections)
        return diff_side_by_side(j, err);
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (t->feed && !diff_on(t, j->w->conn, err))
            return false;
    return true;
}

static bool find_hidden_keys(job *j, dv_error *err)
{
    if (!j->has_rejects || !j->source->full)
        return true;
    names grain_keys = {0};
    for (size_t i = 0; i < j->source->key_count; i++)
        if (j->source->keys[i].is_grain)
            names_add(j->a, &grain_keys, text_number(j->a, (int64_t)i + 1));
    const db_rows *hidden = warehouse_query(
        j->w, j->a, KEY_HIDDEN,
        DB_ARGS(text_number(j->a, j->batch->id), db_array_text(j->a, grain_keys)), err);
    if (!hidden)
        return false;
    j->deletes_wait = hidden->count > 0;
    return true;
}

/* Steps that ran side by side share the time that they took together. */
static void add_costs(const job *j, double elapsed, step_costs *costs)
{
    double sum = 0;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        sum += t->costs.count > 0 ? t->costs.items[0].seconds : 0;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        if (t->costs.count == 0)
            continue;
        step_cost cost = t->costs.items[0];
        cost.seconds *= sum > elapsed ? elapsed / sum : 1;
        meter_add(j->a, costs, cost);
    }
}

static bool diff_until_settled(job *j, batch *b, dv_error *err)
{
    for (;;) {
        if (!diff_all(j, err))
            return false;
        names rejections = {0};
        bool delays_deletes = false;
        for (const task *t = j->tasks; t < j->tasks + j->task_count; t++) {
            rejections = names_union(j->a, rejections, t->diff.rejections);
            delays_deletes |= t->diff.is_unsure && j->source->full && !j->deletes_wait;
        }
        if (rejections.count == 0 && !delays_deletes)
            return true;
        j->deletes_wait |= delays_deletes;
        if (rejections.count > 0 && !staged_rows_reject(j, b, rejections, err))
            return false;
    }
}

bool diff_driver_compute(job *j, batch *b, const staged_batch *from, step_costs *costs,
                         dv_error *err)
{
    b->deletes_waiting = false;
    j->key_summaries = from->key_summaries;
    j->changed_rows = from->changed;
    j->row_count = from->changed ? from->changed->rows : b->rows_staged;
    j->has_rejects = b->rows_rejected > 0;
    j->uses_spare_connections = !j->hooks && !j->replay_scratch && j->row_count >= BULK_ROWS &&
                                !citus_traits(j->w->model)->works_in_parallel;
    if (j->task_count == 0)
        return true;
    const meter started = meter_start(j->w->conn);
    if (!staged_rows_select(j, from, err) || !find_hidden_keys(j, err))
        return false;
    meter_add(j->a, costs, meter_stop(&started, "check", NULL, j->row_count));
    const double diffs_started = clock_seconds();
    const bool ok = diff_until_settled(j, b, err);
    add_costs(j, clock_seconds() - diffs_started, costs);
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        b->deletes_waiting |= j->deletes_wait && t->diff.is_historic && t->state.live > 0;
    return ok;
}
