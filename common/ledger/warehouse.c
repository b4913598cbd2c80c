#include "common/ledger/warehouse.h"

#include "common/db/citus.h"
#include "common/db/lock_watch.h"
#include "common/ledger/ledger_schema.h"
#include "common/ledger/migrate.h"

enum { OLDEST_SERVER = 150000 };

/* No plan may depend on statistics, since a target may have been analysed while empty: rule out
 * the nested loop that rescans it. A lateral lookup has no other plan, and so keeps its loop. */
static const char SETUP[] =
    "SET enable_nestloop = off; SET enable_mergejoin = off; SET enable_hashjoin = on;"
    /* A row that a policy hid from dvload would be taken for a new key. This makes it an error. */
    "SET row_security = off;"
    "SET default_transaction_isolation = 'read committed';"
    "SET statement_timeout = 0; SET lock_timeout = " WAREHOUSE_LOCK_TIMEOUT
    ";"
    "SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0;"
    "SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'transaction_timeout';"
    "SELECT set_config(name, greatest(setting::bigint, 131072)::text, false) FROM pg_settings"
    " WHERE name IN ('work_mem', 'maintenance_work_mem');"
    "SELECT set_config(name, 'local', false) FROM pg_settings"
    " WHERE name = 'synchronous_commit' AND setting = 'off'";

/* The server cannot see a deadlock in which the main connection waits for one of these. */
static const char SIDE_SETUP[] = "SET lock_timeout = '60s'";

static const char SERVER[] =
    "SELECT current_setting('server_version_num'), current_setting('server_encoding'), pg_backend_pid()";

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

bool warehouse_locate_targets(const warehouse *w, dv_error *err)
{
    const model *m = w->model;
    const db_rows *stored =
        warehouse_query(w, w->a, STORED_SCHEMAS, DB_ARGS(m->schema_prefix), err);
    for (size_t i = 0; stored && i < stored->count; i++)
        model_locate_target(m, db_text(stored, i, 0), db_text(stored, i, 1));
    return stored != NULL;
}

static bool check_server(warehouse *w, dv_error *err)
{
    const db_rows *server = db_query(w->conn, w->a, SERVER, DB_NO_ARGS, err);
    if (!server)
        return false;
    if (db_integer(server, 0, 0) < OLDEST_SERVER)
        return error_set(err, DV_FAILED, "cannot use a PostgreSQL older than version 15");
    if (!text_equal(db_text(server, 0, 1), "UTF8")) {
        error_set(err, DV_FAILED, "cannot use a database whose encoding is %s",
                  db_text(server, 0, 1));
        return error_hint(err, "Create one with ENCODING 'UTF8' TEMPLATE template0.");
    }
    if (!citus_check_extension(w->conn, w->a, w->model, err))
        return false;
    lock_watch_start(w, db_text(server, 0, 2));
    if (!db_run(w->conn, SETUP, err) || !citus_share_settings(w->conn, w->model, err) ||
        !ledger_exists(w, &w->exists, err))
        return false;
    return !w->exists || (migrate_ledger(w, err) && warehouse_locate_targets(w, err));
}

static bool set_up_spare(db *conn, const void *m, dv_error *err)
{
    arena *a = arena_new();
    const bool ok = db_run(conn, arena_printf(a, "%s; %s", SETUP, SIDE_SETUP), err);
    arena_free(a);
    return ok && citus_share_settings(conn, m, err);
}

static const sql *bind_names(arena *a, const model *m)
{
    sql *q = sql_new(a, NULL);
    sql_bind_name(q, "ledger", m->ledger_schema);
    sql_bind_sql(q, "ghost", arena_printf(a, "'\\x%0*d'::bytea", (int)hash_size(m->hash) * 2, 0));
    sql_bind_sql(q, "ghost_dts", "'1900-01-01 00:00:00+00'::timestamptz");
    sql_bind_number(q, "hash_size", (int64_t)hash_size(m->hash));
    sql_bind_sql(q, "open_end", "'9999-12-31 00:00:00+00'::timestamptz");
    return q;
}

warehouse *warehouse_open(arena *a, const model *m, const char *url, observer *listener,
                          dv_error *err)
{
    warehouse *w = ARENA_NEW(a, warehouse, 1);
    *w = (warehouse){.a = a,
                     .model = m,
                     .url = url,
                     .observer = listener ? listener : ARENA_NEW(a, observer, 1),
                     .names = bind_names(a, m)};
    if (warehouse_reconnect(w, err))
        return w;
    warehouse_close(w);
    return NULL;
}

warehouse *warehouse_with_model(const warehouse *w, arena *a, const model *m)
{
    warehouse *other = ARENA_NEW(a, warehouse, 1);
    *other = *w;
    other->model = m;
    other->names = bind_names(a, m);
    return other;
}

void warehouse_close(warehouse *w)
{
    if (!w)
        return;
    pool_free(w->connections);
    db_close(w->conn);
    w->connections = NULL;
    w->conn = NULL;
}

bool warehouse_reconnect(warehouse *w, dv_error *err)
{
    warehouse_close(w);
    w->connections = pool_new(w->url, set_up_spare, w->model);
    w->conn = db_open(w->url, err);
    return w->conn && check_server(w, err);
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

bool warehouse_try(const warehouse *w, const char *statements, bool *done, dv_error *err)
{
    arena *a = arena_new();
    dv_error failure = {0};
    *done = db_run(w->conn,
                   arena_printf(a,
                                "SAVEPOINT short_cut; SET LOCAL lock_timeout = '50ms'; %s;"
                                "SET LOCAL lock_timeout = " WAREHOUSE_LOCK_TIMEOUT
                                "; RELEASE short_cut",
                                statements),
                   &failure);
    arena_free(a);
    if (!*done && failure.code != DV_FAILED) {
        *err = failure;
        return false;
    }
    return *done || db_run(w->conn, "ROLLBACK TO short_cut; RELEASE short_cut", err);
}

/* Everyone takes locks in one order, so that nobody waits in a circle. */
static bool lock(const warehouse *w, names locks, dv_error *err)
{
    const db_args args = DB_ARGS(w->model->ledger_schema, db_array_text(w->a, locks));
    const db_rows *refused = db_query(w->conn, w->a, TRY_LOCKS, args, err);
    if (!refused || refused->count == 0)
        return refused != NULL;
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
