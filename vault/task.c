/* How a task sends SQL: statements, scratch tables and bulk inserts. */
#include "vault/task.h"

#include <inttypes.h>

#include "common/placement.h"

enum {
    BULK_ROWS = 10000,
    /* A lookup through an index costs about as much as scanning this many rows. */
    ROWS_PER_PROBE = 8,
    RELAY_BYTES = 128 * 1024,
};

void task_reset(task *t)
{
    t->q = sql_new(t->a, t->job->q);
    sql_bind_sql(t->q, "table", t->tables.items[0].quoted);
    sql_bind_name(t->q, "hk", t->target->hash_key);
    t->change = (target_change){.target = t->target};
    t->changed = t->absent = t->noted = 0;
    t->direct = t->unsure = false;
    t->refusals = (names){0};
}

/* A measured statement runs twice: once for its plan, undone, and once for its result. */
static bool show(const task *t, const char *text, db_args args, bool has_plan, dv_error *err)
{
    const job *j = t->job;
    if (!j->hooks || !j->hooks->statement)
        return true;
    const db_rows *plan = NULL;
    if (has_plan && j->plans != PLANS_NONE) {
        const char *explain =
            arena_printf(t->a, "EXPLAIN (FORMAT json%s) %s",
                         j->plans == PLANS_MEASURED ? ", ANALYZE, BUFFERS" : "", text);
        if (!db_run(t->conn, "SAVEPOINT plan", err) ||
            !(plan = db_query(t->conn, t->a, explain, args, err)) ||
            !db_run(t->conn, "ROLLBACK TO plan; RELEASE plan", err))
            return false;
    }
    j->hooks->statement(j->hooks, t->step, t->target->table, text,
                        plan ? db_text(plan, 0, 0) : NULL);
    return true;
}

static const db_rows *send(const task *t, const sql *q, const char *template, db_args args,
                           dv_error *err)
{
    const char *text = sql_render(q, template, err);
    return text && show(t, text, args, true, err) ? db_query(t->conn, t->a, text, args, err) : NULL;
}

const db_rows *task_query(task *t, const sql *q, const char *template, dv_error *err)
{
    return send(t, q, template, DB_NO_ARGS, err);
}

/* CREATE TABLE AS would pull every row to the coordinator. */
static const db_rows *fill_spread(const task *t, const sql *q, const char *name, const char *spread,
                                  db_args args, dv_error *err)
{
    return sql_run(t->conn, q, "CREATE UNLOGGED TABLE {scratch} AS {select} WITH NO DATA", args,
                   err) &&
                   placement_spread(t->conn, t->a, t->job->w->model, name, spread, err)
               ? send(t, q, "INSERT INTO {scratch}\n{select}", args, err)
               : NULL;
}

int64_t task_scratch(task *t, sql *q, const char *name, const char *select, const char *spread,
                     db_args args, dv_error *err)
{
    job *j = t->job;
    const model *m = j->w->model;
    const bool temporary = !m->distributed && t->conn == j->w->conn;
    const char *table_name =
        temporary
            ? sql_quote_table(t->a, "pg_temp", arena_printf(t->a, "%s_%s", name, text_random(t->a)))
            : sql_quote_table(t->a, m->stage_schema,
                              arena_printf(t->a, "%s%zu", j->scratch_prefix, j->scratch_count++));
    sql *create = sql_new(t->a, q);
    sql_bind_sql(create, "scratch", table_name);
    sql_bind_template(create, "select", select);
    const db_rows *made =
        m->distributed ? fill_spread(t, create, table_name, spread, args, err)
        : temporary
            ? send(t, create, "CREATE TEMP TABLE {scratch} ON COMMIT DROP AS\n{select}", args, err)
            : send(t, create,
                   "CREATE UNLOGGED TABLE {scratch} WITH (autovacuum_enabled = off) AS\n{select}",
                   args, err);
    sql_bind_sql(q, name, table_name);
    return made ? made->affected : -1;
}

/* One server process selects while another stores, and COPY fills whole pages at a time, which
 * INSERT does not. */
static int64_t relay(const task *t, const sql *q, dv_error *err)
{
    pool *connections = t->job->w->connections;
    const char *out = sql_render(q, "COPY ({select}) TO STDOUT (FORMAT binary)", err);
    const char *in = sql_render(q, "COPY {into} ({columns}) FROM STDIN (FORMAT binary)", err);
    db *side = out && in ? pool_take(connections, err) : NULL;
    buffer rows = {0};
    int64_t total = -1;
    bool ok = side && db_copy_start(side, out, err) && db_copy_start(t->conn, in, err);
    for (; ok && total < 0; rows.length = 0)
        ok = db_copy_read(side, &rows, RELAY_BYTES, &total, err) &&
             db_copy_write(t->conn, rows.data, rows.length, err);
    ok = ok && db_copy_end(t->conn, total, err);
    buffer_free(&rows);
    pool_give(connections, side, ok);
    return ok ? total : -1;
}

int64_t task_insert(task *t, const sql *q, insertion what, dv_error *err)
{
    const job *j = t->job;
    if (what.about == 0)
        return 0;
    sql *insert = sql_new(t->a, q);
    sql_bind_sql(insert, "into", what.into->quoted);
    sql_bind_template(insert, "columns", what.columns);
    sql_bind_template(insert, "select", what.select);

    const bool bulk = what.about >= BULK_ROWS && !j->w->model->distributed;
    bool keyless = false;
    if (bulk && t->state.written == 0 && what.into->key.count > 0) {
        /* A reader or a user's foreign key keeps the keys in place. */
        const char *drop = table_drop_keys_sql(t->a, what.into, err);
        if (!drop || !show(t, drop, DB_NO_ARGS, false, err) ||
            !warehouse_try(j->w, drop, &keyless, err))
            return -1;
    }
    /* In key order an index is filled page by page. Citus would sort on the coordinator. */
    sql_bind_sql(insert, "sorted", keyless || j->w->model->distributed ? "" : "ORDER BY 1");
    int64_t rows = -1;
    if (bulk && j->shared && what.committed) {
        rows = relay(t, insert, err);
    } else {
        const db_rows *done =
            task_query(t, insert, "INSERT INTO {into} ({columns})\n{select}", err);
        rows = done ? done->affected : -1;
    }
    if (rows < 0 || !keyless)
        return rows;
    const char *add = table_add_keys_sql(t->a, what.into, err);
    return add && show(t, add, DB_NO_ARGS, false, err) && db_run(t->conn, add, err) ? rows : -1;
}

bool task_probes(const task *t, int64_t rows)
{
    return rows * ROWS_PER_PROBE < t->state.written;
}

void task_bind_narrow(const task *t, sql *q, const char *column, const char *keys, int64_t rows)
{
    sql_bind_template(q, "narrow_column", column);
    sql_bind_template(q, "narrow_keys", keys);
    sql_bind_template(q, "narrow",
                      task_probes(t, rows) && !t->job->w->model->distributed
                          ? "{narrow_column} = ANY (ARRAY({narrow_keys}))"
                          : "true");
}

const char *task_place(const task *t, int64_t line)
{
    return arena_printf(t->a, "line %" PRId64 " of \"%s\"", line & ((INT64_C(1) << 40) - 1),
                        t->job->batch->files[line >> 40].name);
}
