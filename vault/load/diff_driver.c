/* A diff may find rows to refuse, or that a refused row hides its key. Then all diffs are done
 * again without those rows or without deletes, which leaves the usual day with one round. */
#include "vault/load/diff_driver.h"

#include <pthread.h>

#include "common/db/citus.h"
#include "vault/target/target_ops.h"

enum { MAX_THREADS = 8, RAW_AT_ONCE = 200000 };

static const char CUT_ROWS[] =
    "SELECT * FROM {staged} r\n"
    " WHERE {place} AND get_bit({lines}::bytea, line_number + ({offsets}::bigint[])[_part + 1]) = 1";

/* The cut's share of the pages, with room for longer rows and for what other workers still sent. */
static const char TAIL_START[] =
    "SELECT greatest(0, pg_relation_size($1) / current_setting('block_size')::integer\n"
    "                   * (1 - 1.2 * $2::float / $3::float) - 200 * $4::integer)::bigint";

/* The stage has no statistics, so the planner takes a hub's few keys for many, and would group all
 * rows in one process. */
static const char FAVOUR_PARALLEL[] = "SET parallel_tuple_cost = 0.02";

/* A key that was read, and is empty, hides none. */
static const char KEY_HIDDEN[] =
    "SELECT FROM {ledger}.rejects, unnest($2::integer[]) k\n"
    " WHERE batch_id = $1 AND keys[k] IS NULL AND NOT keys_sure LIMIT 1";

static const char REFUSED[] =
    "SELECT DISTINCT ON (_line) _line, reason FROM ({refusals}) v\n"
    " ORDER BY _line, reason";

static const char KEEP_REFUSED[] =
    "INSERT INTO {ledger}.rejects (batch_id, part, line_number, reason, keys, keys_sure, staged)\n"
    "SELECT {batch_id}, _part, line_number, v.reason, ARRAY[{keys:r.%}], true, true\n"
    "  FROM {rows} r JOIN {refused} v ON v._line = {line}";

static const char OTHER_ROWS[] =
    "SELECT * FROM {rows} r WHERE NOT EXISTS (SELECT FROM {refused} v WHERE v._line = {line})";

static const char WITHOUT_RAW[] =
    "SELECT line_number FROM {ledger}.rejects\n"
    " WHERE batch_id = $1 AND part = $2 AND raw IS NULL\n"
    " ORDER BY 1 LIMIT $3";

static const char SET_RAW[] =
    "UPDATE {ledger}.rejects r SET raw = v.raw\n"
    "  FROM unnest($3::bigint[], $4::text[]) v(line_number, raw)\n"
    " WHERE batch_id = $1 AND part = $2 AND r.line_number = v.line_number";

typedef struct {
    job *job;
    task **order;
    size_t count;
    atomic_size_t next;
    dv_error *errors; /* one for each task of the job */
} diff_round;

static void diff_one(diff_round *r, task *t, db *conn)
{
    const meter started = meter_start(conn);
    t->conn = conn;
    t->step = "diff";
    (void)target_ops_of(t->target)->diff(t, &r->errors[t - r->job->tasks]);
    t->conn = r->job->w->conn;
    meter_add(t->a, &t->costs, meter_stop(&started, "diff", t->target->table, t->changed));
}

static void *diff_aside(void *argument)
{
    diff_round *r = argument;
    pool *connections = r->job->w->connections;
    for (size_t i = 0; (i = r->next++) < r->count;) {
        dv_error *err = &r->errors[r->order[i] - r->job->tasks];
        db *conn = pool_take(connections, err);
        const bool groups = r->order[i]->target->kind == TARGET_HUB && !r->job->cut;
        if (conn && (!groups || db_run(conn, FAVOUR_PARALLEL, err)))
            diff_one(r, r->order[i], conn);
        pool_give(connections, conn,
                  err->code == DV_OK &&
                      (!groups || db_run(conn, "RESET parallel_tuple_cost", err)));
    }
    return NULL;
}

static void diff_side_by_side(diff_round *r)
{
    pthread_t threads[MAX_THREADS];
    size_t started = 0;
    while (started < MAX_THREADS && started + 1 < r->job->w->model->jobs &&
           started + 1 < r->count && pthread_create(&threads[started], NULL, diff_aside, r) == 0)
        started++;
    diff_aside(r);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

/* The error is the first target's, whichever finished first. */
static bool diff_all(job *j, dv_error *err)
{
    diff_round r = {.job = j,
                    .order = ARENA_NEW(j->a, task *, j->task_count),
                    .errors = ARENA_NEW(j->a, dv_error, j->task_count)};
    /* Later kinds have the longer diffs, so they start first. */
    for (size_t i = j->task_count; i-- > 0;) {
        task_reset(&j->tasks[i]);
        if (j->tasks[i].feed)
            r.order[r.count++] = &j->tasks[i];
    }
    warehouse_step(j->w, j->batch, "diff", NULL);
    if (j->shared)
        diff_side_by_side(&r);
    for (size_t i = 0; i < j->task_count; i++) {
        if (!j->shared && j->tasks[i].feed)
            diff_one(&r, &j->tasks[i], j->w->conn);
        if (r.errors[i].code != DV_OK) {
            *err = r.errors[i];
            return false;
        }
    }
    return true;
}

/* A scratch table for all tasks, made in the name of the first. */
static int64_t common_scratch(job *j, const char *name, const char *select, const char *spread,
                              db_args args, dv_error *err)
{
    task *t = &j->tasks[0];
    db *conn = j->shared ? pool_take(j->w->connections, err) : j->w->conn;
    if (!conn)
        return -1;
    t->conn = conn;
    t->step = "check";
    const int64_t rows = task_scratch(t, j->q, name, select, spread, args, err);
    t->conn = j->w->conn;
    if (j->shared)
        pool_give(j->w->connections, conn, rows >= 0);
    return rows;
}

static const char *cut_offsets(const job *j)
{
    names offsets = {0};
    for (size_t i = 0; i < j->batch->file_count; i++)
        names_add(j->a, &offsets, text_number(j->a, j->cut->part_offsets[i]));
    return db_array_text(j->a, offsets);
}

static int64_t select_cut(job *j, const char *place, dv_error *err)
{
    sql_bind_sql(j->q, "place", place);
    sql_bind_sql(j->q, "lines", "$1");
    sql_bind_sql(j->q, "offsets", "$2");
    return common_scratch(j, "rows", CUT_ROWS, citus_stage_column(j->source),
                          DB_ARGS(db_bytes_text(j->a, j->cut->lines), cut_offsets(j)), err);
}

static int64_t select_cut_at_end(job *j, const staged_batch *from, dv_error *err)
{
    const db_rows *start = db_query(j->w->conn, j->a, TAIL_START,
                                    DB_ARGS(from->table, text_number(j->a, j->cut->rows),
                                            text_number(j->a, j->batch->rows_staged),
                                            text_number(j->a, (int64_t)j->w->model->jobs)),
                                    err);
    return start ? select_cut(j, arena_printf(j->a, "ctid >= '(%s,0)'", db_text(start, 0, 0)), err)
                 : -1;
}

/* A replay's transaction must take no lock on the stage table, so a spare connection reads it. */
static int64_t relay_rows(job *j, const staged_batch *from, dv_error *err)
{
    const warehouse *w = j->w;
    names columns;
    names types;
    if (!table_describe(w, j->a, from->table, &columns, &types, err))
        return -1;
    sql *q = sql_new(j->a, j->q);
    sql_bind_list(q, "columns", columns, types);
    sql_bind_template(q, "select", "TABLE {staged}");
    if (j->cut && j->cut->lines.length > 0) {
        sql_bind_template(q, "select", CUT_ROWS);
        sql_bind_sql(q, "place", "true");
        sql_bind_literal(q, "lines", db_bytes_text(j->a, j->cut->lines));
        sql_bind_literal(q, "offsets", cut_offsets(j));
    }
    const char *rows =
        scratch_pool_take(j->replay_scratch, sql_render(q, "SELECT {columns:NULL::@ AS %}", err),
                          DB_NO_ARGS, citus_stage_column(j->source), err);
    db *side = rows ? pool_take(w->connections, err) : NULL;
    if (!side)
        return -1;
    sql_bind_sql(j->q, "rows", rows);
    const int64_t count =
        db_copy_relay(side, sql_render(q, "COPY ({select}) TO STDOUT (FORMAT binary)", err),
                      w->conn, sql_render(q, "COPY {rows} FROM STDIN (FORMAT binary)", err), err);
    pool_give(w->connections, side, count >= 0);
    return count;
}

/* Binds {rows}, and gives their number or -1. */
static int64_t select_rows(job *j, const staged_batch *from, dv_error *err)
{
    sql_bind_sql(j->q, "rows", from->table);
    sql_bind_sql(j->q, "staged", from->table);
    if (j->replay_scratch)
        return relay_rows(j, from, err);
    if (!j->cut || j->cut->lines.length == 0)
        return j->row_count;
    if (from->changed_are_last && j->batch->rows_staged >= BULK_ROWS) {
        const int64_t rows = select_cut_at_end(j, from, err);
        if (rows < 0 || rows == j->row_count)
            return rows;
    }
    return select_cut(j, "true", err);
}

static bool find_hidden_keys(job *j, dv_error *err)
{
    names owners = {0};
    for (size_t i = 0; i < j->source->key_count; i++)
        if (j->source->keys[i].is_grain)
            names_add(j->a, &owners, text_number(j->a, (int64_t)i + 1));
    if (!j->has_rejects || !j->source->full)
        return true;
    const db_rows *hidden =
        warehouse_query(j->w, j->a, KEY_HIDDEN,
                        DB_ARGS(text_number(j->a, j->batch->id), db_array_text(j->a, owners)), err);
    j->deletes_wait = hidden && hidden->count > 0;
    return hidden != NULL;
}

/* The stage has the values of a refused row; its text as it was delivered is in the file. */
static bool fill_raw(const job *j, batch *b, size_t part, int64_t *filled, dv_error *err)
{
    arena *a = arena_new();
    const char *id = text_number(a, b->id);
    const char *part_text = text_number(a, (int64_t)part);
    const db_rows *rows = warehouse_query(j->w, a, WITHOUT_RAW,
                                          DB_ARGS(id, part_text, text_number(a, RAW_AT_ONCE)), err);
    *filled = rows ? (int64_t)rows->count : 0;
    bool ok = rows != NULL;
    if (*filled > 0) {
        int64_t *lines = ARENA_NEW(a, int64_t, rows->count);
        for (size_t i = 0; i < rows->count; i++)
            lines[i] = db_integer(rows, i, 0);
        batch_file file = b->files[part];
        names raw;
        ok = raw_records_find(a, j->w->model, j->source, &file, b->header, lines, rows->count, &raw,
                              err) &&
             warehouse_run(j->w, SET_RAW,
                           DB_ARGS(id, part_text,
                                   db_array_text(a, (names){rows->cells, rows->count}),
                                   db_array_text(a, raw)),
                           err);
    }
    arena_free(a);
    return ok;
}

static bool refuse_rows(job *j, batch *b, names refusals, dv_error *err)
{
    names keys = {0};
    for (size_t i = 0; i < j->source->key_count; i++)
        names_add(j->a, &keys, j->source->keys[i].name);
    sql_bind_list(j->q, "keys", keys, (names){0});
    sql_bind_sql(j->q, "refusals",
                 arena_printf(j->a, "TABLE %s", names_join(j->a, refusals, " UNION ALL TABLE ")));
    /* From here on the diffs read what this transaction wrote. */
    j->shared = false;
    j->has_rejects = true;
    const int64_t rows = common_scratch(j, "refused", REFUSED, NULL, DB_NO_ARGS, err);
    if (rows < 0 || !task_query(&j->tasks[0], j->q, KEEP_REFUSED, err))
        return false;
    b->rows_rejected += rows;
    b->fingerprint_file = NULL;
    for (size_t part = 0; !j->hooks && part < b->file_count; part++)
        for (int64_t filled = RAW_AT_ONCE; filled == RAW_AT_ONCE;)
            if (!fill_raw(j, b, part, &filled, err))
                return false;
    j->row_count =
        common_scratch(j, "rows", OTHER_ROWS, citus_stage_column(j->source), DB_NO_ARGS, err);
    return j->row_count >= 0;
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

static bool diff_until_clean(job *j, batch *b, dv_error *err)
{
    for (;;) {
        if (!diff_all(j, err))
            return false;
        names refusals = {0};
        bool unsure = false;
        for (const task *t = j->tasks; t < j->tasks + j->task_count; t++) {
            refusals = names_union(j->a, refusals, t->refusals);
            unsure |= t->unsure && j->source->full && !j->deletes_wait;
        }
        if (refusals.count == 0 && !unsure)
            return true;
        j->deletes_wait |= unsure;
        if (refusals.count > 0 && !refuse_rows(j, b, refusals, err))
            return false;
    }
}

bool diff_driver_compute(job *j, batch *b, const staged_batch *from, step_costs *costs,
                         dv_error *err)
{
    b->deletes_waiting = false;
    j->census = from->key_stats;
    j->cut = from->changed;
    j->row_count = from->changed ? from->changed->rows : b->rows_staged;
    j->has_rejects = b->rows_rejected > 0;
    j->shared = !j->hooks && !j->replay_scratch && !citus_traits(j->w->model)->works_in_parallel &&
                j->row_count >= BULK_ROWS;
    if (j->task_count == 0)
        return true;
    const meter started = meter_start(j->w->conn);
    const int64_t rows = select_rows(j, from, err);
    if (rows >= 0 && rows != j->row_count)
        return error_set(err, DV_FAILED, "the stage changed while it was being loaded");
    if (rows < 0 || !find_hidden_keys(j, err))
        return false;
    meter_add(j->a, costs, meter_stop(&started, "check", NULL, j->row_count));
    const double diffs_started = clock_seconds();
    const bool ok = diff_until_clean(j, b, err);
    add_costs(j, clock_seconds() - diffs_started, costs);
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        b->deletes_waiting |= j->deletes_wait && t->historic && t->state.live > 0;
    return ok;
}
