#include "common/ledger/warehouse_open.h"

#include "common/db/citus.h"
#include "common/ledger/erasures.h"
#include "common/ledger/ledger_schema.h"
#include "common/ledger/migrate.h"

enum { OLDEST_SERVER = 150000 };

/* No plan may depend on statistics, since a target may have been analysed while empty: rule out
 * the nested loop that rescans it. A lateral lookup has no other plan, and so keeps its loop.
 * A row that a policy hid from dvload would be taken for a new key; row_security makes it an error.
 * What the server lacks is left out. */
static const char SETUP[] =
    "SELECT set_config(name, wanted, false)\n"
    "  FROM (VALUES ('enable_nestloop', 'off'), ('enable_mergejoin', 'off'),\n"
    "               ('enable_hashjoin', 'on'), ('row_security', 'off'),\n"
    "               ('default_transaction_isolation', 'read committed'),\n"
    "               ('statement_timeout', '0'), ('transaction_timeout', '0'),\n"
    "               ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),\n"
    "               ('lock_timeout', {lock_timeout})\n"
    "        UNION ALL\n"
    "        SELECT name, '128MB' FROM unnest(ARRAY['work_mem', 'maintenance_work_mem']) name\n"
    "         WHERE pg_size_bytes(current_setting(name)) < pg_size_bytes('128MB')\n"
    "        UNION ALL\n"
    "        SELECT 'synchronous_commit', 'local' WHERE current_setting('synchronous_commit') = 'off'\n"
    "       ) ours(name, wanted)\n"
    " WHERE current_setting(name, true) IS NOT NULL";

/* The server cannot see a deadlock in which the main connection waits for a spare one. */
static const char SPARE_LOCK_TIMEOUT[] = "'60s'";

static const char SERVER[] =
    "SELECT current_setting('server_version_num'), current_setting('server_encoding'), pg_backend_pid()";

static const char BLOCKERS[] =
    "SELECT DISTINCT pid, coalesce(' (' || nullif(concat_ws(', ', 'role ' || usename,\n"
    "                                            nullif(application_name, '')), '') || ')', '')\n"
    "  FROM unnest(pg_blocking_pids($1)) pid LEFT JOIN pg_stat_activity USING (pid) ORDER BY pid";

typedef struct {
    db_watcher base;
    const warehouse *w;
    const char *process;
    names announced;
} lock_watch;

/* It is only advice, so it gives way where the server has no connection to spare. */
static void name_blockers(db_watcher *self)
{
    lock_watch *watch = (lock_watch *)self;
    const warehouse *w = watch->w;
    db *spare = pool_try(w->connections);
    if (!spare)
        return;
    arena *a = arena_new();
    dv_error ignored = {0};
    const db_rows *blockers = db_query(spare, a, BLOCKERS, DB_ARGS(watch->process), &ignored);
    pool_give(w->connections, spare, blockers != NULL);
    for (size_t i = 0; blockers && i < blockers->count; i++) {
        const char *process = db_text(blockers, i, 0);
        if (names_have(watch->announced, process))
            continue;
        names_add(w->a, &watch->announced, arena_copy(w->a, process));
        warehouse_note(w, arena_printf(a, "Waiting for a lock that server process %s%s holds.",
                                       process, db_text(blockers, i, 1)));
    }
    arena_free(a);
}

/* Tells the user which server processes the main connection waits for. `process` is its own. */
static void lock_watch_start(const warehouse *w, const char *process)
{
    lock_watch *watch = ARENA_NEW(w->a, lock_watch, 1);
    *watch = (lock_watch){.base.still_waiting = name_blockers, .w = w, .process = process};
    db_watch(w->conn, &watch->base);
}

static bool apply_settings(db *conn, const char *lock_timeout, dv_error *err)
{
    arena *a = arena_new();
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "lock_timeout", lock_timeout);
    const bool ok = sql_run(conn, q, SETUP, DB_NO_ARGS, err);
    arena_free(a);
    return ok;
}

static bool set_up_main(warehouse *w, dv_error *err)
{
    db_ask_ahead(w->conn, SERVER, DB_NO_ARGS);
    ledger_ask_if_exists(w);
    if (!apply_settings(w->conn, WAREHOUSE_LOCK_TIMEOUT, err))
        return false;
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
    if (!citus_share_settings(w->conn, w->model, err) || !ledger_exists(w, &w->exists, err))
        return false;
    if (w->exists && !migrate_ledger(w, err))
        return false;
    erasures_ask_ahead(w);
    if (w->exists && !warehouse_locate_targets(w, err))
        return false;
    return erasures_read(w, err);
}

static bool set_up_spare(db *conn, const void *m, dv_error *err)
{
    if (!apply_settings(conn, SPARE_LOCK_TIMEOUT, err))
        return false;
    return citus_share_settings(conn, m, err);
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
    return w->conn && set_up_main(w, err);
}

warehouse *warehouse_open(arena *a, const model *m, const char *url, observer *listener,
                          dv_error *err)
{
    warehouse *w = ARENA_NEW(a, warehouse, 1);
    *w = (warehouse){.a = a,
                     .model = m,
                     .url = url,
                     .observer = listener ? listener : ARENA_NEW(a, observer, 1),
                     .names = warehouse_names(a, m)};
    if (warehouse_reconnect(w, err))
        return w;
    warehouse_close(w);
    return NULL;
}
