/* What db.c, db_session.c and db_copy.c share. Together they implement db.h. */
#ifndef DV_COMMON_DB_DB_INTERNAL_H
#define DV_COMMON_DB_DB_INTERNAL_H

#include "common/db/db_pipeline.h"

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

/* Sets the error from the result, or from the connection if that is NULL. Returns false. */
bool db_fail(const db *conn, const PGresult *result, dv_error *err);

/* Reads what the server sends next. Past the silence limit it cuts the connection, so that no later
 * call can wait either. */
bool db_await_input(db *conn);

/* Ends the transaction that was begun around a statement on its own, if there is one. */
bool db_end_implicit_transaction(db *conn, bool ok, dv_error *err);

/* Drops the statements that are held back, and the answers that nobody has taken. */
void db_forget_unsent(db *conn);

#endif
