/* Opens, interrupts and closes a connection, and gives its session dvload's settings. */
#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/db/db_connect.h"
#include "common/db/db_internal.h"

enum { POOLER_ROUNDS = 4, MAX_CONNECTIONS = 256 };

/* The signal handler can take no lock, so db_close waits until it has finished. */
static _Atomic(PGcancel *) cancels[MAX_CONNECTIONS];
static atomic_int cancelling;
static atomic_bool slot_taken[MAX_CONNECTIONS];

/* What a role or a database could set to change the meaning of our SQL. What an older server lacks
 * is left out. With client_connection_check_interval and the keepalives, the server drops
 * the statement and the locks of a dvload that was killed, or whose host is gone. */
#define APPLY_SETTINGS(locally, zone)                                                              \
    "SELECT pg_catalog.set_config(name, wanted, " locally                                          \
    ")\n"                                                                                          \
    "  FROM (VALUES\n"                                                                             \
    "       ('DateStyle', 'ISO, YMD'), ('TimeZone', '" zone                                        \
    "'), ('IntervalStyle', 'postgres'),\n"                                                         \
    "       ('bytea_output', 'hex'), ('extra_float_digits', '1'), ('array_nulls', 'on'),\n"        \
    "       ('standard_conforming_strings', 'on'), ('quote_all_identifiers', 'off'),\n"            \
    "       ('transform_null_equals', 'off'), ('search_path', 'pg_catalog, pg_temp'),\n"           \
    "       ('exit_on_error', 'off'), ('client_min_messages', 'error'), ('jit', 'off'),\n"         \
    "       ('tcp_keepalives_idle', '" DB_KEEPALIVE_IDLE                                           \
    "'),\n"                                                                                        \
    "       ('tcp_keepalives_interval', '" DB_KEEPALIVE_INTERVAL                                   \
    "'),\n"                                                                                        \
    "       ('tcp_keepalives_count', '" DB_KEEPALIVE_COUNT                                         \
    "'),\n"                                                                                        \
    "       ('tcp_user_timeout', '" DB_UNANSWERED_MS                                               \
    "'),\n"                                                                                        \
    "       ('client_connection_check_interval',\n"                                                \
    "        CASE WHEN pg_catalog.version() ILIKE '%linux%' THEN '1000' ELSE '0' END)\n"           \
    "       ) ours(name, wanted)\n"                                                                \
    " WHERE pg_catalog.current_setting(name, true) IS NOT NULL"

static const char SESSION[] = APPLY_SETTINGS("false", "UTC");

/* A pooler gives its client a process id of its own making. */
static const char SESSION_UNLESS_POOLED[] =
    APPLY_SETTINGS("false", "UTC") " AND pg_catalog.pg_backend_pid() = $1";

/* A server knows this spelling of UTC without its time zone files. */
const char DB_BEGIN_READING[] =
    "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;\n" APPLY_SETTINGS("true", "UTC0");

void db_interrupt(void)
{
    interrupt_request();
    atomic_fetch_add(&cancelling, 1);
    for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
        char ignored[256];
        PGcancel *cancel = atomic_load(&cancels[i]);
        if (cancel)
            PQcancel(cancel, ignored, sizeof ignored);
    }
    atomic_fetch_sub(&cancelling, 1);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static db *open_bare(db_address address, dv_error *err)
{
    PGconn *pg = db_connect(address, err);
    if (!pg)
        return NULL;
    db *conn = memory_new(1, sizeof *conn);
    conn->pg = pg;
    /* A pooler whose connections are all taken lets us in, and holds the first statement. */
    conn->silence_limit = db_connect_timeout(pg);
    PQsetNoticeProcessor(pg, ignore_notice, NULL);
    conn->cancel = PQgetCancel(pg);
    while (conn->slot < MAX_CONNECTIONS && atomic_exchange(&slot_taken[conn->slot], true))
        conn->slot++;
    if (conn->slot < MAX_CONNECTIONS)
        atomic_store(&cancels[conn->slot], conn->cancel);
    return conn;
}

static const db_rows *query_while_connecting(db *conn, arena *a, const char *sql, db_args args,
                                             dv_error *err)
{
    const db_rows *rows = db_query(conn, a, sql, args, err);
    if (!rows && conn->fell_silent) {
        error_set(err, DV_DISCONNECTED,
                  "could not connect to the database: no answer within %" PRId64 " s",
                  conn->silence_limit);
        error_hint(err,
                   "If a pooler is in between, it may have no connection free. dvload needs two.");
    }
    return rows;
}

/* 0 on failure. */
static int64_t server_process(db *conn, arena *a, dv_error *err)
{
    const db_rows *rows =
        query_while_connecting(conn, a, "SELECT pg_catalog.pg_backend_pid()", DB_NO_ARGS, err);
    return rows ? db_integer(rows, 0, 0) : 0;
}

static bool refuse_pooler(dv_error *err)
{
    error_set(err, DV_USAGE, "cannot work through a pooler in transaction or statement mode");
    error_detail(err, "dvload holds locks and settings for a whole session.");
    return error_hint(err,
                      "Connect to PostgreSQL itself, or set pool_mode = session in PgBouncer.");
}

/* Outside session mode, a pooler that lends the oldest idle process gives us another one for our
 * next statement, and one that lends the newest gives ours to the other client. The rounds make it
 * unlikely that a busy pool hides both. */
static bool compare_processes(db *conn, db *other, arena *a, dv_error *err)
{
    const int64_t ours = server_process(conn, a, err);
    if (ours == 0)
        return false;
    db *const order[] = {conn, other, conn};
    for (size_t i = 0; i < POOLER_ROUNDS * COUNT_OF(order); i++) {
        db *asked = order[i % COUNT_OF(order)];
        const int64_t process = server_process(asked, a, err);
        if (process == 0)
            return false;
        if ((process == ours) != (asked == conn))
            return refuse_pooler(err);
    }
    return true;
}

static bool check_pooler(db *conn, arena *a, db_address address, dv_error *err)
{
    db *other = open_bare(address, err);
    const bool ok = other && compare_processes(conn, other, a, err);
    db_close(other);
    return ok;
}

static bool start_session(db *conn, arena *a, db_address address, bool checks_pooler, dv_error *err)
{
    const db_rows *applied = query_while_connecting(
        conn, a, SESSION_UNLESS_POOLED, DB_ARGS(text_number(a, PQbackendPID(conn->pg))), err);
    if (!applied)
        return false;
    conn->pooled = applied->count == 0;
    if (!conn->pooled)
        return true;
    if (checks_pooler && !check_pooler(conn, a, address, err))
        return false;
    return db_run(conn, SESSION, err);
}

static db *open_session(db_address address, bool checks_pooler, dv_error *err)
{
    db *conn = open_bare(address, err);
    if (!conn)
        return NULL;
    arena *a = arena_new();
    const bool ok = start_session(conn, a, address, checks_pooler, err);
    arena_free(a);
    conn->silence_limit = 0;
    if (ok)
        return conn;
    db_close(conn);
    return NULL;
}

db *db_open(const char *url, dv_error *err)
{
    return open_session((db_address){.url = url, .seconds = DB_CONNECT_SECONDS}, true, err);
}

db *db_open_another(const char *url, int64_t connect_seconds, dv_error *err)
{
    return open_session((db_address){.url = url, .seconds = connect_seconds}, false, err);
}

db *db_open_source(const char *url, int64_t silence_seconds, dv_error *err)
{
    const bool sooner = silence_seconds > 0 && silence_seconds < DB_CONNECT_SECONDS;
    const db_address address = {
        .url = url, .seconds = sooner ? silence_seconds : DB_CONNECT_SECONDS, .secret = true};
    db *conn = open_bare(address, err);
    if (conn)
        conn->silence_limit = silence_seconds;
    return conn;
}

void db_close(db *conn)
{
    if (!conn)
        return;
    if (conn->slot < MAX_CONNECTIONS) {
        atomic_store(&cancels[conn->slot], NULL);
        atomic_store(&slot_taken[conn->slot], false);
    }
    while (atomic_load(&cancelling) > 0)
        sched_yield();
    PQfreeCancel(conn->cancel);
    PQfinish(conn->pg);
    db_forget_unsent(conn);
    buffer_free(&conn->preamble);
    free(conn);
}

bool db_is_pooled(const db *conn)
{
    return conn->pooled;
}

int db_server_version(const db *conn)
{
    return PQserverVersion(conn->pg);
}
