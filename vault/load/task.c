#include "vault/load/task.h"

#include <inttypes.h>

#include "common/db/citus.h"

/* A lookup through an index costs about as much as scanning this many rows. */
enum { ROWS_PER_PROBE = 8 };

/* LIMIT keeps the planner from turning this into a join that reads all stored rows. */
static const char LOOKUP_BY_PROBE[] =
    "SELECT v.*, {columns}\n"
    "  FROM {keys} v\n"
    "  LEFT JOIN LATERAL (SELECT * FROM {stored} x WHERE x._hk = v._hk LIMIT 1) c ON true";

static const char LOOKUP_BY_SCAN[] =
    "SELECT v.*, {columns}\n"
    "  FROM {keys} v LEFT JOIN {stored} c ON c._hk = v._hk";

task *task_of(const job *j, const target *t)
{
    for (size_t i = 0; i < j->task_count; i++)
        if (j->tasks[i].target == t)
            return &j->tasks[i];
    return NULL;
}

const table *task_own_table(const task *t)
{
    return &t->tables.items[0];
}

const table *task_auxiliary_table(const task *t, const char *suffix)
{
    const char *quoted = table_auxiliary_name(t->a, t->job->w->model, t->target, suffix);
    for (size_t i = 0; i < t->tables.count; i++)
        if (text_equal(t->tables.items[i].quoted, quoted))
            return &t->tables.items[i];
    return NULL;
}

static const db_rows *query_plan(const task *t, plan_mode mode, const char *text, db_args args,
                                 dv_error *err)
{
    const char *options = mode == PLANS_MEASURED ? ", ANALYZE, BUFFERS" : "";
    return db_query(t->conn, t->a, arena_printf(t->a, "EXPLAIN (FORMAT json%s) %s", options, text),
                    args, err);
}

/* Citus measures no INSERT that moves rows between servers, and nothing that uses the coordinator's
 * copy of a table. Those get their estimate. A fault of the statement's own shows when it runs. */
static const db_rows *query_best_plan(const task *t, const char *text, db_args args, dv_error *err)
{
    const job *j = t->job;
    if (j->plans != PLANS_MEASURED || citus_traits(j->w->model)->measures_any_plan)
        return query_plan(t, j->plans, text, args, err);
    dv_error refusal = {0};
    const db_rows *measured = query_plan(t, PLANS_MEASURED, text, args, &refusal);
    if (measured)
        return measured;
    if (!db_run(t->conn, "ROLLBACK TO plan", err))
        return NULL;
    return query_plan(t, PLANS_ESTIMATED, text, args, err);
}

/* A measured statement runs twice: here for its plan, undone, and then for its result. */
static const char *explain(const task *t, const char *text, db_args args, dv_error *err)
{
    if (!db_run(t->conn, "SAVEPOINT plan", err))
        return NULL;
    const db_rows *plan = query_best_plan(t, text, args, err);
    if (!plan || !db_run(t->conn, "ROLLBACK TO plan; RELEASE plan", err))
        return NULL;
    return db_text(plan, 0, 0);
}

static bool show(const task *t, const char *text, db_args args, bool has_plan, dv_error *err)
{
    const job *j = t->job;
    if (!j->hooks || !j->hooks->statement)
        return true;
    const char *plan = NULL;
    if (has_plan && j->plans != PLANS_NONE) {
        plan = explain(t, text, args, err);
        if (!plan)
            return false;
    }
    j->hooks->statement(j->hooks, t->step, t->target->table, text, plan);
    return true;
}

bool task_show(const task *t, const char *text, dv_error *err)
{
    return show(t, text, DB_NO_ARGS, false, err);
}

static const db_rows *send(const task *t, const char *text, db_args args, dv_error *err)
{
    if (!show(t, text, args, true, err))
        return NULL;
    return db_query(t->conn, t->a, text, args, err);
}

const db_rows *task_query(const task *t, query_spec query, dv_error *err)
{
    const char *text = query_render(t->a, query, err);
    return text ? send(t, text, DB_NO_ARGS, err) : NULL;
}

/* A scratch table in the making. */
typedef struct {
    const char *name;
    const char *select; /* finished SQL */
    const char *distribution_column;
    db_args args;
    bool is_counted; /* the caller knows `rows`, so nobody waits for the statement */
    int64_t rows;
} scratch_spec;

/* `verb` is the start of the statement, up to its SELECT. */
static const relation *fill(const task *t, const scratch_spec *s, const char *quoted,
                            const char *verb, dv_error *err)
{
    const char *text = arena_printf(t->a, "%s\n%s", verb, s->select);
    if (!s->is_counted) {
        const db_rows *done = send(t, text, s->args, err);
        return done ? relation_of_table(t->a, s->name, quoted, done->affected) : NULL;
    }
    if (!show(t, text, s->args, true, err) || !db_defer(t->conn, text, s->args, err))
        return NULL;
    return relation_of_table(t->a, s->name, quoted, s->rows);
}

static const relation *scratch_from_pool(const task *t, const scratch_spec *s, dv_error *err)
{
    const char *quoted =
        scratch_pool_take(t->job->replay_scratch, s->select, s->args, s->distribution_column, err);
    return quoted ? fill(t, s, quoted, arena_printf(t->a, "INSERT INTO %s", quoted), err) : NULL;
}

static const relation *scratch_temporary(const task *t, const scratch_spec *s, dv_error *err)
{
    const char *quoted =
        sql_quote_table(t->a, "pg_temp", arena_printf(t->a, "%s_%s", s->name, text_random(t->a)));
    return fill(t, s, quoted, arena_printf(t->a, "CREATE TEMP TABLE %s ON COMMIT DROP AS", quoted),
                err);
}

/* job_free drops the tables of these names. */
static const char *next_scratch_table(const task *t)
{
    job *j = t->job;
    return sql_quote_table(t->a, j->w->model->stage_schema,
                           arena_printf(t->a, "%s%zu", j->scratch_prefix, j->scratch_count++));
}

static const relation *scratch_unlogged(const task *t, const scratch_spec *s, dv_error *err)
{
    const char *quoted = next_scratch_table(t);
    const char *create =
        arena_printf(t->a, "CREATE UNLOGGED TABLE %s WITH (autovacuum_enabled = off) AS", quoted);
    return fill(t, s, quoted, create, err);
}

/* CREATE TABLE AS would pull every row to the coordinator. */
static const relation *scratch_distributed(const task *t, const scratch_spec *s, dv_error *err)
{
    const char *quoted = next_scratch_table(t);
    const char *create =
        arena_printf(t->a, "CREATE UNLOGGED TABLE %s AS %s WITH NO DATA", quoted, s->select);
    if (!db_query(t->conn, t->a, create, s->args, err) ||
        !citus_distribute(t->conn, t->a, t->job->w->model, quoted, s->distribution_column, err))
        return NULL;
    return fill(t, s, quoted, arena_printf(t->a, "INSERT INTO %s", quoted), err);
}

static const relation *make_scratch(const task *t, scratch_spec s, query_spec select, dv_error *err)
{
    const job *j = t->job;
    s.select = query_render(t->a, select, err);
    if (!s.select)
        return NULL;
    if (j->replay_scratch)
        return scratch_from_pool(t, &s, err);
    if (!citus_traits(j->w->model)->has_temp_tables)
        return scratch_distributed(t, &s, err);
    /* The main connection could not read a spare one's temporary table. */
    if (t->conn != j->w->conn)
        return scratch_unlogged(t, &s, err);
    return scratch_temporary(t, &s, err);
}

const relation *task_scratch(const task *t, const char *name, query_spec select,
                             const char *distribution_column, db_args args, dv_error *err)
{
    const scratch_spec s = {.name = name, .distribution_column = distribution_column, .args = args};
    return make_scratch(t, s, select, err);
}

const relation *task_scratch_counted(const task *t, const char *name, query_spec select,
                                     db_args args, int64_t rows, dv_error *err)
{
    const scratch_spec s = {.name = name,
                            .distribution_column = t->distribution_column,
                            .args = args,
                            .is_counted = true,
                            .rows = rows};
    return make_scratch(t, s, select, err);
}

bool task_probes(const task *t, int64_t rows)
{
    return rows * ROWS_PER_PROBE < t->state.written;
}

const relation *task_lookup(const task *t, const char *name, const relation *keys,
                            const relation *stored, const char *columns, dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "columns", columns);
    const char *template = task_probes(t, t->job->row_count) ? LOOKUP_BY_PROBE : LOOKUP_BY_SCAN;
    return relation_define(t->a, name,
                           QUERY(q, template, relation_alias(t->a, "keys", keys),
                                 relation_alias(t->a, "stored", stored)),
                           err);
}

bool task_bind_narrow(const task *t, sql *q, const char *condition, const relation *keys,
                      int64_t rows, dv_error *err)
{
    const char *narrow = "true";
    if (task_probes(t, rows) && citus_traits(t->job->w->model)->probes_indexes) {
        sql_bind_sql(q, keys->name, keys->reference);
        narrow = sql_render(q, condition, err);
    }
    sql_bind_sql(q, "narrow", narrow);
    return narrow != NULL;
}

const char *task_place(const task *t, int64_t line)
{
    return arena_printf(t->a, "line %" PRId64 " of \"%s\"", line & ((INT64_C(1) << 40) - 1),
                        t->job->batch->files[line >> 40].name);
}
