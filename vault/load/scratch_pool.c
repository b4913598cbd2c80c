#include "vault/load/scratch_pool.h"

#include "common/db/citus.h"

typedef struct {
    const char *table;
    const char *shape;
    const char *distribution_column;
    bool taken;
} slot;

struct scratch_pool {
    const warehouse *w;
    arena *a;
    slot *slots;
    size_t count;
};

scratch_pool *scratch_pool_new(const warehouse *w, arena *a)
{
    scratch_pool *p = ARENA_NEW(a, scratch_pool, 1);
    *p = (scratch_pool){.w = w, .a = a};
    return p;
}

/* Citus cannot distribute a temporary table. */
static const char *create(scratch_pool *p, arena *a, const char *select, db_args args,
                          const char *distribution_column, dv_error *err)
{
    const model *m = p->w->model;
    const bool is_temporary = citus_traits(m)->has_temp_tables;
    const char *table = sql_quote_table(p->a, is_temporary ? "pg_temp" : m->stage_schema,
                                        arena_printf(a, SCRATCH_PREFIX "%s", text_random(a)));
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "persistence", is_temporary ? "TEMP" : "UNLOGGED");
    sql_bind_sql(q, "table", table);
    sql_bind_sql(q, "select", select);
    if (!sql_run(p->w->conn, q, "CREATE {persistence} TABLE {table} AS {select} WITH NO DATA", args,
                 err) ||
        !citus_distribute(p->w->conn, a, m, table, distribution_column, err))
        return NULL;
    return table;
}

static const char *take(scratch_pool *p, arena *a, const char *select, db_args args,
                        const char *distribution_column, dv_error *err)
{
    const char *shape = db_shape(p->w->conn, a, select, err);
    if (!shape)
        return NULL;
    for (slot *s = p->slots; s < p->slots + p->count; s++)
        if (!s->taken && text_equal(s->shape, shape) &&
            text_equal(s->distribution_column, distribution_column)) {
            s->taken = true;
            return s->table;
        }
    const char *table = create(p, a, select, args, distribution_column, err);
    if (table)
        *ARENA_PUSH(p->a, p->slots, p->count) =
            (slot){table, arena_copy(p->a, shape), arena_copy(p->a, distribution_column), true};
    return table;
}

const char *scratch_pool_take(scratch_pool *p, const char *select, db_args args,
                              const char *distribution_column, dv_error *err)
{
    arena *a = arena_new();
    const char *table = take(p, a, select, args, distribution_column, err);
    arena_free(a);
    return table;
}

static bool run_on_tables(const scratch_pool *p, const char *verb, bool only_taken, dv_error *err)
{
    arena *a = arena_new();
    names tables = {0};
    for (const slot *s = p->slots; s < p->slots + p->count; s++)
        if (s->taken || !only_taken)
            names_add(a, &tables, s->table);
    bool ok = true;
    if (tables.count > 0)
        ok = db_run(p->w->conn, arena_printf(a, "%s %s", verb, names_join(a, tables, ", ")), err);
    arena_free(a);
    return ok;
}

/* A table that this transaction made is truncated in place, which frees its disk space at once. */
bool scratch_pool_release(scratch_pool *p, dv_error *err)
{
    if (!run_on_tables(p, "TRUNCATE", true, err))
        return false;
    for (size_t i = 0; i < p->count; i++)
        p->slots[i].taken = false;
    return true;
}

bool scratch_pool_drop(const scratch_pool *p, dv_error *err)
{
    return run_on_tables(p, "DROP TABLE", false, err);
}
