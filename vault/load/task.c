/* How a task sends SQL: statements and scratch tables. */
#include "vault/load/task.h"

#include <inttypes.h>

#include "common/db/citus.h"

/* A lookup through an index costs about as much as scanning this many rows. */
enum { ROWS_PER_PROBE = 8 };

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
                   citus_distribute(t->conn, t->a, t->job->w->model, name, spread, err)
               ? send(t, q, "INSERT INTO {scratch}\n{select}", args, err)
               : NULL;
}

static int64_t fill_from_pool(const task *t, sql *q, const char *name, const char *select,
                              const char *spread, db_args args, dv_error *err)
{
    const char *text = sql_render(q, select, err);
    const char *table_name =
        text ? scratch_pool_take(t->job->replay_scratch, text, args, spread, err) : NULL;
    if (!table_name)
        return -1;
    const db_rows *filled = db_query(
        t->conn, t->a, arena_printf(t->a, "INSERT INTO %s\n%s", table_name, text), args, err);
    sql_bind_sql(q, name, table_name);
    return filled ? filled->affected : -1;
}

int64_t task_scratch(task *t, sql *q, const char *name, const char *select, const char *spread,
                     db_args args, dv_error *err)
{
    job *j = t->job;
    const model *m = j->w->model;
    if (j->replay_scratch)
        return fill_from_pool(t, q, name, select, spread, args, err);
    const bool temporary = citus_traits(m)->has_temp_tables && t->conn == j->w->conn;
    const char *table_name =
        temporary
            ? sql_quote_table(t->a, "pg_temp", arena_printf(t->a, "%s_%s", name, text_random(t->a)))
            : sql_quote_table(t->a, m->stage_schema,
                              arena_printf(t->a, "%s%zu", j->scratch_prefix, j->scratch_count++));
    sql *create = sql_new(t->a, q);
    sql_bind_sql(create, "scratch", table_name);
    sql_bind_template(create, "select", select);
    const db_rows *made =
        !citus_traits(m)->has_temp_tables ? fill_spread(t, create, table_name, spread, args, err)
        : temporary
            ? send(t, create, "CREATE TEMP TABLE {scratch} ON COMMIT DROP AS\n{select}", args, err)
            : send(t, create,
                   "CREATE UNLOGGED TABLE {scratch} WITH (autovacuum_enabled = off) AS\n{select}",
                   args, err);
    sql_bind_sql(q, name, table_name);
    return made ? made->affected : -1;
}

bool task_show(const task *t, const char *text, dv_error *err)
{
    return text && show(t, text, DB_NO_ARGS, false, err);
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
                      task_probes(t, rows) && citus_traits(t->job->w->model)->probes_indexes
                          ? "{narrow_column} = ANY (ARRAY({narrow_keys}))"
                          : "true");
}

const char *task_place(const task *t, int64_t line)
{
    return arena_printf(t->a, "line %" PRId64 " of \"%s\"", line & ((INT64_C(1) << 40) - 1),
                        t->job->batch->files[line >> 40].name);
}
