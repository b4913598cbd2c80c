#include "common/db/db.h"

#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/db/db_connect.h"
#include "common/db/db_pipeline.h"

enum { POOLER_ROUNDS = 4, MOST_DEFERRED = 64 };
enum { MAX_CONNECTIONS = 256, COPY_PIECE_BYTES = 256 * 1024, RELAY_BYTES = 128 * 1024 };

struct db {
    PGconn *pg;
    PGcancel *cancel;
    size_t slot;
    db_usage used;
    int64_t silence_limit; /* seconds, or 0 */
    bool fell_silent;
    db_watcher *watcher; /* or NULL */
    bool pooled;
    buffer preamble;           /* ends with a NUL, if there is one */
    bool implicit_transaction; /* the open transaction was begun only for the preamble */
    db_pipeline deferred;      /* go before the next statement */
    db_pipeline asked;         /* go after it */
    db_pipeline answers;       /* to those that went after the last one */
    dv_error doomed;           /* why the transaction can only be rolled back, or DV_OK */
};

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

static bool fail(const db *conn, const PGresult *result, dv_error *err)
{
    if (!interrupt_check(err))
        return false;
    const char *field = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *state = field ? field : "     ";
    const bool lost = PQstatus(conn->pg) != CONNECTION_OK || strncmp(state, "57P0", 4) == 0 ||
                      strncmp(state, "08", 2) == 0;
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!message)
        message = PQerrorMessage(conn->pg);
    error_set(err, lost ? DV_DISCONNECTED : DV_FAILED, "%.*s", (int)strcspn(message, "\n"),
              message);
    strncat(err->sqlstate, field ? field : "", sizeof err->sqlstate - 1);
    if ((field = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL)))
        error_detail(err, "%s", field);
    if ((field = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT)))
        error_hint(err, "%s", field);
    if (text_equal(state, "55P03"))
        error_hint(err, "End the transaction that holds the lock, and give the command again.");
    return false;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

void db_limit_silence(db *conn, int64_t seconds)
{
    conn->silence_limit = seconds;
}

void db_watch(db *conn, db_watcher *watcher)
{
    conn->watcher = watcher;
}

bool db_fell_silent(const db *conn)
{
    return conn->fell_silent;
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

void db_set_preamble(db *conn, const char *statements)
{
    conn->preamble.length = 0;
    buffer_printf(&conn->preamble, "%s%c", statements, '\0');
}

static void forget_unsent(db *conn)
{
    db_pipeline_clear(&conn->deferred);
    db_pipeline_clear(&conn->asked);
    db_pipeline_clear(&conn->answers);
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
    forget_unsent(conn);
    buffer_free(&conn->preamble);
    free(conn);
}

/* Reads what the server sends next. Past the limit it cuts the connection, so that no later call
 * can wait either. */
static bool await_input(db *conn)
{
    enum { POLL_MS = 1000, POLLS_FOR_EACH_CALL = 2 };
    const double deadline = clock_seconds() + (double)conn->silence_limit;
    struct pollfd server = {.fd = PQsocket(conn->pg), .events = POLLIN};
    for (unsigned polls = 1; server.fd >= 0 && poll(&server, 1, POLL_MS) <= 0; polls++) {
        /* The server ignores a cancellation that reaches it between two statements. */
        char ignored[256];
        if (PQpipelineStatus(conn->pg) != PQ_PIPELINE_OFF && !interrupt_check(&(dv_error){0}))
            PQcancel(conn->cancel, ignored, sizeof ignored);
        if (conn->watcher && polls % POLLS_FOR_EACH_CALL == 0)
            conn->watcher->still_waiting(conn->watcher);
        if (conn->silence_limit > 0 && clock_seconds() >= deadline) {
            conn->fell_silent = true;
            (void)shutdown(server.fd, SHUT_RDWR);
        }
    }
    return PQconsumeInput(conn->pg) == 1;
}

static int send_statement(const db *conn, const char *sql, db_args args)
{
    if (args.count == 0 && !args.lengths)
        return PQsendQuery(conn->pg, sql);
    /* The formats follow the lengths. */
    const int *formats = args.lengths ? args.lengths + args.count : NULL;
    return PQsendQueryParams(conn->pg, sql, (int)args.count, NULL, args.values, args.lengths,
                             formats, args.lengths != NULL);
}

/* As PQexec, which can neither be given a limit nor be watched. */
static PGresult *send_and_await(db *conn, const char *sql, db_args args)
{
    const int sent = send_statement(conn, sql, args);
    PGresult *last = NULL;
    while (sent && PQresultStatus(last) != PGRES_COPY_OUT &&
           PQresultStatus(last) != PGRES_COPY_IN) {
        while (PQisBusy(conn->pg) && await_input(conn))
            ;
        PGresult *next = PQgetResult(conn->pg);
        if (!next)
            break;
        PQclear(last);
        last = next;
        if (PQstatus(conn->pg) != CONNECTION_OK)
            break;
    }
    return last;
}

/* Sends the deferred statements and what has been added to them, and keeps the answers. The caller
 * may recover from a failure of the one at `own`, as by a savepoint, but knows of no other. */
static bool send_pipeline(db *conn, size_t own, dv_error *err)
{
    const bool in_transaction = own > 0 || PQtransactionStatus(conn->pg) != PQTRANS_IDLE;
    db_pipeline sent = conn->deferred;
    conn->deferred = (db_pipeline){0};
    const double start = clock_seconds();
    size_t failed = 0;
    const bool ok = db_pipeline_run(&sent, conn->pg, await_input, conn, &failed);
    conn->used.wait_seconds += clock_seconds() - start;
    for (size_t i = 0; i < sent.count; i++)
        conn->used.bytes_sent += (int64_t)strlen(sent.items[i].sql);
    if (ok) {
        conn->answers = sent;
        return true;
    }
    fail(conn, sent.items[failed].result, err);
    if (in_transaction && failed != own)
        conn->doomed = *err;
    db_pipeline_clear(&sent);
    return false;
}

static bool may_send(const db *conn, dv_error *err)
{
    if (!interrupt_check(err))
        return false;
    if (conn->doomed.code == DV_OK)
        return true;
    *err = conn->doomed;
    return false;
}

/* Before whatever cannot travel in a pipeline. */
static bool catch_up(db *conn, dv_error *err)
{
    db_pipeline_clear(&conn->answers);
    if (!may_send(conn, err))
        return false;
    const bool ok = conn->deferred.count == 0 || send_pipeline(conn, conn->deferred.count, err);
    forget_unsent(conn);
    return ok;
}

static PGresult *exchange_in_pipeline(db *conn, const char *sql, db_args args, dv_error *err)
{
    const size_t own = conn->deferred.count;
    db_pipeline_clear(&conn->answers);
    db_pipeline_add(&conn->deferred, sql, args);
    db_pipeline_add_questions(&conn->deferred, &conn->asked);
    db_pipeline_clear(&conn->asked);
    if (!send_pipeline(conn, own, err))
        return NULL;
    PGresult *result = conn->answers.items[own].result;
    conn->answers.items[own].result = NULL;
    for (size_t i = 0; i < own; i++) {
        PQclear(conn->answers.items[i].result);
        conn->answers.items[i].result = NULL;
    }
    return result;
}

/* NULL unless the statement succeeded. */
static PGresult *exchange(db *conn, const char *sql, db_args args, dv_error *err)
{
    if (!may_send(conn, err))
        return NULL;
    PGresult *answer = db_pipeline_take(&conn->answers, sql, args);
    if (answer)
        return answer;
    const bool has_company = conn->deferred.count > 0 || conn->asked.count > 0;
    if (has_company && !args.lengths && db_pipeline_accepts(sql))
        return exchange_in_pipeline(conn, sql, args, err);
    if (!catch_up(conn, err))
        return NULL;
    const double start = clock_seconds();
    PGresult *result = send_and_await(conn, sql, args);
    conn->used.wait_seconds += clock_seconds() - start;
    conn->used.bytes_sent += (int64_t)strlen(sql);
    const ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE)
        return result;
    fail(conn, result, err);
    PQclear(result);
    return NULL;
}

static bool exchange_quietly(db *conn, const char *sql, dv_error *err)
{
    PGresult *result = exchange(conn, sql, DB_NO_ARGS, err);
    const bool ok = result != NULL;
    PQclear(result);
    return ok;
}

/* Begins a transaction and sends the preamble. Takes the BEGIN off `*sql`, if it starts
 * with one. */
static bool begin_with_preamble(db *conn, const char **sql, dv_error *err)
{
    conn->implicit_transaction = strncmp(*sql, "BEGIN", strlen("BEGIN")) != 0;
    const size_t length = conn->implicit_transaction ? 0 : strcspn(*sql, ";");
    arena *a = arena_new();
    const char *begin = conn->implicit_transaction ? "BEGIN" : arena_copy_bytes(a, *sql, length);
    const bool ok =
        exchange_quietly(conn, begin, err) && exchange_quietly(conn, conn->preamble.data, err);
    arena_free(a);
    *sql += length;
    return ok;
}

/* Ends the transaction that was begun around a statement on its own, if there is one. */
static bool end_implicit_transaction(db *conn, bool ok, dv_error *err)
{
    if (!conn->implicit_transaction)
        return ok;
    conn->implicit_transaction = false;
    if (ok && exchange_quietly(conn, "COMMIT", err))
        return true;
    db_rollback(conn);
    return false;
}

/* NULL unless the statement succeeded. */
static PGresult *execute(db *conn, const char *sql, db_args args, dv_error *err)
{
    const bool begins = conn->preamble.data && PQtransactionStatus(conn->pg) == PQTRANS_IDLE;
    PGresult *result = NULL;
    if (!begins || begin_with_preamble(conn, &sql, err))
        result = exchange(conn, sql, args, err);
    const ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
        return result; /* copy_outcome ends the transaction */
    if (end_implicit_transaction(conn, result != NULL, err))
        return result;
    PQclear(result);
    return NULL;
}

const db_rows *db_query(db *conn, arena *a, const char *sql, db_args args, dv_error *err)
{
    PGresult *result = execute(conn, sql, args, err);
    if (!result)
        return NULL;
    db_rows *rows = ARENA_NEW(a, db_rows, 1);
    rows->count = (size_t)PQntuples(result);
    rows->affected = strtoll(PQcmdTuples(result), NULL, 10);
    for (int c = 0; c < PQnfields(result); c++)
        names_add(a, &rows->columns, arena_copy(a, PQfname(result, c)));
    const char **cell = rows->cells = ARENA_NEW(a, const char *, rows->count * rows->columns.count);
    for (int r = 0; r < PQntuples(result); r++)
        for (int c = 0; c < PQnfields(result); c++)
            *cell++ = PQgetisnull(result, r, c)
                          ? NULL
                          : arena_copy_bytes(a, PQgetvalue(result, r, c),
                                             (size_t)PQgetlength(result, r, c));
    PQclear(result);
    return rows;
}

const db_rows *db_query_binary(db *conn, arena *a, const char *sql, const span *values,
                               size_t count, dv_error *err)
{
    const char **data = ARENA_NEW(a, const char *, count);
    int *lengths = ARENA_NEW(a, int, 2 * count + 1);
    for (size_t i = 0; i < count; i++) {
        data[i] = values[i].data;
        lengths[i] = (int)values[i].length;
        lengths[count + i] = 1;
    }
    return db_query(conn, a, sql, (db_args){data, count, lengths}, err);
}

static bool execute_quietly(db *conn, const char *sql, db_args args, dv_error *err)
{
    PGresult *result = execute(conn, sql, args, err);
    const bool ok = result != NULL;
    PQclear(result);
    return ok;
}

bool db_run(db *conn, const char *sql, dv_error *err)
{
    return execute_quietly(conn, sql, DB_NO_ARGS, err);
}

bool db_run_bare(db *conn, const char *sql, dv_error *err)
{
    return exchange_quietly(conn, sql, err);
}

/* A preamble must be a text of its own, so a connection that has one sends each statement alone. */
static bool can_travel_along(const db *conn, const char *sql)
{
    return !conn->preamble.data && db_pipeline_accepts(sql);
}

static bool defer(db *conn, const char *sql, db_args args, dv_error *err)
{
    if (!may_send(conn, err))
        return false;
    db_pipeline_clear(&conn->answers);
    db_pipeline_add(&conn->deferred, sql, args);
    return true;
}

bool db_defer(db *conn, const char *sql, db_args args, dv_error *err)
{
    if (db_has_open_transaction(conn) && can_travel_along(conn, sql) &&
        conn->deferred.count < MOST_DEFERRED)
        return defer(conn, sql, args, err);
    return execute_quietly(conn, sql, args, err);
}

void db_ask_ahead(db *conn, const char *sql, db_args args)
{
    if (can_travel_along(conn, sql))
        db_pipeline_add(&conn->asked, sql, args);
}

bool db_begin(db *conn, const char *sql, dv_error *err)
{
    if (can_travel_along(conn, sql))
        return defer(conn, sql, DB_NO_ARGS, err);
    return db_run(conn, sql, err);
}

bool db_commit(db *conn, db_commit_timing timing, dv_error *err)
{
    const bool is_empty =
        conn->deferred.count == 1 && PQtransactionStatus(conn->pg) == PQTRANS_IDLE;
    if (is_empty) {
        forget_unsent(conn);
        return may_send(conn, err);
    }
    if (timing == DB_COMMIT_AFTER_ANSWERS && !catch_up(conn, err))
        return false;
    PGresult *result = execute(conn, "COMMIT", DB_NO_ARGS, err);
    if (!result)
        return false;
    const bool committed = strcmp(PQcmdStatus(result), "COMMIT") == 0;
    PQclear(result);
    if (!committed)
        return error_set(err, DV_FAILED, "the server rolled the transaction back");
    return true;
}

void db_run_last(db *conn, const char *sql)
{
    dv_error ignored = {0};
    (void)catch_up(conn, &ignored);
    PQclear(PQexec(conn->pg, sql));
}

bool db_in_transaction(const db *conn)
{
    return conn->deferred.count > 0 || conn->doomed.code != DV_OK ||
           PQtransactionStatus(conn->pg) != PQTRANS_IDLE;
}

bool db_has_open_transaction(const db *conn)
{
    return db_in_transaction(conn) && PQtransactionStatus(conn->pg) != PQTRANS_UNKNOWN;
}

void db_rollback(db *conn)
{
    if (!conn)
        return;
    conn->implicit_transaction = false;
    conn->doomed.code = DV_OK;
    forget_unsent(conn);
    /* PQexec first ends a COPY that is under way. */
    if (PQtransactionStatus(conn->pg) != PQTRANS_IDLE)
        PQclear(PQexec(conn->pg, "ROLLBACK"));
}

bool db_copy_start(db *conn, const char *sql, dv_error *err)
{
    return db_run(conn, sql, err);
}

/* Drains the results of a COPY that has ended. */
static bool copy_outcome(db *conn, int64_t *rows, dv_error *err)
{
    bool ok = true;
    for (PGresult *result = NULL; (result = PQgetResult(conn->pg)); PQclear(result)) {
        const ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COMMAND_OK)
            *rows = strtoll(PQcmdTuples(result), NULL, 10);
        else if (ok)
            ok = fail(conn, result, err);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
            PQclear(result);
            return ok;
        }
    }
    return end_implicit_transaction(conn, ok, err);
}

bool db_copy_write(db *conn, const char *bytes, size_t length, dv_error *err)
{
    if (!interrupt_check(err))
        return false;
    const double start = clock_seconds();
    bool ok = true;
    /* libpq moves its whole buffer down after each partial send, so keep that buffer small. */
    for (size_t at = 0; ok && at < length; at += COPY_PIECE_BYTES) {
        const size_t piece = length - at < COPY_PIECE_BYTES ? length - at : COPY_PIECE_BYTES;
        ok = PQputCopyData(conn->pg, bytes + at, (int)piece) == 1;
    }
    conn->used.wait_seconds += clock_seconds() - start;
    conn->used.bytes_sent += (int64_t)length;
    if (ok)
        return true;
    /* The server's own error says more than libpq's, if there is one. */
    int64_t ignored = 0;
    if (!copy_outcome(conn, &ignored, err))
        return false;
    return fail(conn, NULL, err);
}

bool db_copy_end(db *conn, int64_t rows, dv_error *err)
{
    const double start = clock_seconds();
    int64_t stored = -1;
    const bool sent = PQputCopyEnd(conn->pg, NULL) == 1;
    const bool ok = copy_outcome(conn, &stored, err);
    conn->used.wait_seconds += clock_seconds() - start;
    if (!ok)
        return false;
    if (!sent)
        return fail(conn, NULL, err);
    if (stored != rows)
        return error_set(err, DV_FAILED, "the server stored %" PRId64 " of %" PRId64 " rows",
                         stored, rows);
    return true;
}

bool db_copy_read(db *conn, buffer *out, size_t enough, int64_t *total, dv_error *err)
{
    const double start = clock_seconds();
    int length = 0;
    *total = -1;
    do {
        char *row = NULL;
        while ((length = PQgetCopyData(conn->pg, &row, conn->silence_limit > 0)) == 0 &&
               await_input(conn))
            ;
        if (length > 0)
            buffer_add(out, row, (size_t)length);
        PQfreemem(row);
    } while (length > 0 && out->length < enough);
    conn->used.wait_seconds += clock_seconds() - start;
    if (length == -1)
        return copy_outcome(conn, total, err);
    if (length <= 0)
        return fail(conn, NULL, err);
    return interrupt_check(err);
}

int64_t db_copy_relay(db *from, const char *copy_to, db *to, const char *copy_from, dv_error *err)
{
    buffer rows = {0};
    int64_t total = -1;
    /* The receiver may wait for a lock, and a sender whose rows nobody reads would give us up. */
    bool ok = db_copy_start(to, copy_from, err) && db_copy_start(from, copy_to, err);
    for (; ok && total < 0; rows.length = 0)
        ok = db_copy_read(from, &rows, RELAY_BYTES, &total, err) &&
             db_copy_write(to, rows.data, rows.length, err);
    buffer_free(&rows);
    if (!ok || !db_copy_end(to, total, err))
        return -1;
    return total;
}

const char *db_shape(db *conn, arena *a, const char *sql, dv_error *err)
{
    if (!catch_up(conn, err))
        return NULL;
    PGresult *result = PQprepare(conn->pg, "", sql, 0, NULL);
    if (PQresultStatus(result) == PGRES_COMMAND_OK) {
        PQclear(result);
        result = PQdescribePrepared(conn->pg, "");
    }
    const bool ok = PQresultStatus(result) == PGRES_COMMAND_OK;
    if (!ok)
        fail(conn, result, err);
    buffer shape = {0};
    for (int c = 0; ok && c < PQnfields(result); c++)
        buffer_printf(&shape, "%s\t%u\t%d\n", PQfname(result, c), PQftype(result, c),
                      PQfmod(result, c));
    PQclear(result);
    return ok ? buffer_finish(&shape, a) : NULL;
}

db_usage db_used(const db *conn)
{
    return conn->used;
}

bool db_is_pooled(const db *conn)
{
    return conn->pooled;
}

int db_server_version(const db *conn)
{
    return PQserverVersion(conn->pg);
}
