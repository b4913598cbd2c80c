#include "common/ledger/warehouse.h"

static const char STORED_SCHEMAS[] =
    "SELECT target, $1 || schema FROM {ledger}.targets\n"
    "  JOIN pg_tables ON (schemaname, tablename) = (($1 || schema)::name, target::name)";

/* Locks are named by two numbers: the warehouse within its database, and the thing locked. */
static const char TRY_LOCKS[] =
    "SELECT name FROM unnest($2::text[]) name\n"
    " WHERE NOT pg_try_advisory_lock(hashtext($1), hashtext(name))\n"
    " LIMIT 1";

/* Another dvload may rightly take hours. */
static const char WAIT_LOCKS[] =
    "SELECT set_config('lock_timeout', '0', true), pg_advisory_lock(hashtext($1), hashtext(name))\n"
    "  FROM unnest($2::text[]) name";

void warehouse_ask_for_targets(const warehouse *w)
{
    if (w->exists)
        warehouse_ask_ahead(w, STORED_SCHEMAS, DB_ARGS(w->model->schema_prefix));
}

bool warehouse_locate_targets(const warehouse *w, dv_error *err)
{
    const model *m = w->model;
    const db_rows *stored =
        warehouse_query(w, w->a, STORED_SCHEMAS, DB_ARGS(m->schema_prefix), err);
    for (size_t i = 0; stored && i < stored->count; i++)
        model_locate_target(m, db_text(stored, i, 0), db_text(stored, i, 1));
    return stored != NULL;
}

const sql *warehouse_names(arena *a, const model *m)
{
    sql *q = sql_new(a, NULL);
    sql_bind_name(q, "ledger", m->ledger_schema);
    sql_bind_sql(q, "ghost", arena_printf(a, "'\\x%0*d'::bytea", (int)hash_size(m->hash) * 2, 0));
    sql_bind_sql(q, "ghost_dts", "'1900-01-01 00:00:00+00'::timestamptz");
    sql_bind_number(q, "hash_size", (int64_t)hash_size(m->hash));
    sql_bind_sql(q, "open_end", "'9999-12-31 00:00:00+00'::timestamptz");
    return q;
}

warehouse *warehouse_with_model(const warehouse *w, arena *a, const model *m)
{
    warehouse *other = ARENA_NEW(a, warehouse, 1);
    *other = *w;
    other->model = m;
    other->names = warehouse_names(a, m);
    return other;
}

const db_rows *warehouse_query(const warehouse *w, arena *a, const char *template, db_args args,
                               dv_error *err)
{
    return sql_query(w->conn, sql_new(a, w->names), template, args, err);
}

bool warehouse_run(const warehouse *w, const char *template, db_args args, dv_error *err)
{
    arena *a = arena_new();
    const bool ok = warehouse_query(w, a, template, args, err) != NULL;
    arena_free(a);
    return ok;
}

bool warehouse_defer(const warehouse *w, const char *template, db_args args, dv_error *err)
{
    arena *a = arena_new();
    const bool ok = sql_defer(w->conn, sql_new(a, w->names), template, args, err);
    arena_free(a);
    return ok;
}

void warehouse_ask_ahead(const warehouse *w, const char *template, db_args args)
{
    arena *a = arena_new();
    sql_ask_ahead(w->conn, sql_new(a, w->names), template, args);
    arena_free(a);
}

bool warehouse_try(const warehouse *w, const char *statements, bool *done, dv_error *err)
{
    const bool is_nested = db_in_transaction(w->conn);
    arena *a = arena_new();
    const char *text = arena_printf(a, "SET LOCAL lock_timeout = '50ms'; %s", statements);
    if (is_nested)
        text = arena_printf(a,
                            "SAVEPOINT optional; %s;"
                            "SET LOCAL lock_timeout = " WAREHOUSE_LOCK_TIMEOUT "; RELEASE optional",
                            text);
    dv_error failure = {0};
    *done = db_run(w->conn, text, &failure);
    arena_free(a);
    if (*done)
        return true;
    if (failure.code != DV_FAILED) {
        *err = failure;
        return false;
    }
    if (!is_nested)
        return true;
    return db_run(w->conn, "ROLLBACK TO optional; RELEASE optional", err);
}

/* Everyone takes locks in one order, so that nobody waits in a circle. */
static bool lock(const warehouse *w, names locks, dv_error *err)
{
    const db_args args = DB_ARGS(w->model->ledger_schema, db_array_text(w->a, locks));
    const db_rows *busy = db_query(w->conn, w->a, TRY_LOCKS, args, err);
    if (!busy)
        return false;
    if (busy->count == 0)
        return true;
    warehouse_note(w, "Waiting for another dvload to finish.");
    warehouse_step(w, NULL, "lock", NULL);
    return db_query(w->conn, w->a, WAIT_LOCKS, args, err) != NULL;
}

bool warehouse_lock_sources(const warehouse *w, names sources, dv_error *err)
{
    names locks = {0};
    for (size_t i = 0; i < w->model->source_count; i++)
        if (names_have(sources, w->model->sources[i].name))
            names_add(w->a, &locks, w->model->sources[i].name);
    return lock(w, locks, err);
}

bool warehouse_lock_loading(const warehouse *w, dv_error *err)
{
    return lock(w, (names){(const char *[]){" loading"}, 1}, err);
}

bool warehouse_unlock_loading(const warehouse *w, dv_error *err)
{
    return warehouse_run(w, "SELECT pg_advisory_unlock(hashtext($1), hashtext(' loading'))",
                         DB_ARGS(w->model->ledger_schema), err);
}

bool warehouse_lock_everything(const warehouse *w, dv_error *err)
{
    names sources = {0};
    for (size_t i = 0; i < w->model->source_count; i++)
        names_add(w->a, &sources, w->model->sources[i].name);
    return warehouse_lock_loading(w, err) && lock(w, sources, err);
}

bool warehouse_unlock_everything(const warehouse *w, dv_error *err)
{
    return db_run(w->conn, "SELECT pg_advisory_unlock_all()", err);
}

bool warehouse_lock_ledger(const warehouse *w, dv_error *err)
{
    return warehouse_run(w, "SELECT pg_advisory_xact_lock(hashtext($1), hashtext(' ledger'))",
                         DB_ARGS(w->model->ledger_schema), err);
}

void warehouse_step(const warehouse *w, const batch *b, const char *name, const char *table)
{
    if (w->observer->step)
        w->observer->step(w->observer, b, name, table);
}

void warehouse_settled(const warehouse *w, const batch *b, target_changes changes, double seconds)
{
    if (w->observer->settled)
        w->observer->settled(w->observer, b, changes, seconds);
}

void warehouse_note(const warehouse *w, const char *text)
{
    if (w->observer->note)
        w->observer->note(w->observer, text);
}
