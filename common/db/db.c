/* Sends statements and transactions on a connection, alone or together. */
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/db/db_internal.h"

enum { MOST_DEFERRED = 64 };

bool db_fail(const db *conn, const PGresult *result, dv_error *err)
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

void db_set_preamble(db *conn, const char *statements)
{
    conn->preamble.length = 0;
    buffer_printf(&conn->preamble, "%s%c", statements, '\0');
}

void db_forget_unsent(db *conn)
{
    db_pipeline_clear(&conn->deferred);
    db_pipeline_clear(&conn->asked);
    db_pipeline_clear(&conn->answers);
}

bool db_await_input(db *conn)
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
        while (PQisBusy(conn->pg) && db_await_input(conn))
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
    const bool ok = db_pipeline_run(&sent, conn->pg, db_await_input, conn, &failed);
    conn->used.wait_seconds += clock_seconds() - start;
    for (size_t i = 0; i < sent.count; i++)
        conn->used.bytes_sent += (int64_t)strlen(sent.items[i].sql);
    if (ok) {
        conn->answers = sent;
        return true;
    }
    db_fail(conn, sent.items[failed].result, err);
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
    db_forget_unsent(conn);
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
    db_fail(conn, result, err);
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

bool db_end_implicit_transaction(db *conn, bool ok, dv_error *err)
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
    if (db_end_implicit_transaction(conn, result != NULL, err))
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
        db_forget_unsent(conn);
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
    db_forget_unsent(conn);
    /* PQexec first ends a COPY that is under way. */
    if (PQtransactionStatus(conn->pg) != PQTRANS_IDLE)
        PQclear(PQexec(conn->pg, "ROLLBACK"));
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
        db_fail(conn, result, err);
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
