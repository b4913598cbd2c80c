/* COPY to and from the server, and from one connection to another. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/db/db_internal.h"

enum { COPY_PIECE_BYTES = 256 * 1024, RELAY_BYTES = 128 * 1024 };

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
            ok = db_fail(conn, result, err);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
            PQclear(result);
            return ok;
        }
    }
    return db_end_implicit_transaction(conn, ok, err);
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
    return db_fail(conn, NULL, err);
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
        return db_fail(conn, NULL, err);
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
               db_await_input(conn))
            ;
        if (length > 0)
            buffer_add(out, row, (size_t)length);
        PQfreemem(row);
    } while (length > 0 && out->length < enough);
    conn->used.wait_seconds += clock_seconds() - start;
    if (length == -1)
        return copy_outcome(conn, total, err);
    if (length <= 0)
        return db_fail(conn, NULL, err);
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
