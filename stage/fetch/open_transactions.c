#include "stage/fetch/open_transactions.h"

#include <poll.h>

enum { POLL_MS = 20 };

/* Any role may read this much. A transaction counts before its first write too, since now() is the
 * time of its start. */
#define OPEN                                                                                       \
    "SELECT pid || ':' || virtualxid FROM pg_locks JOIN pg_stat_activity USING (pid)\n"            \
    " WHERE locktype = 'virtualxid' AND datname = current_database()\n"                            \
    "   AND pid <> pg_backend_pid() AND usesysid IS NOT NULL"

/* The first item is the next transaction id. */
static const char LIST[] =
    "SELECT array_prepend(txid_snapshot_xmax(txid_current_snapshot())::text, ARRAY(" OPEN "))";

/* A prepared transaction has left its process. A standby sees its primary's only by their ids. */
static const char ANY_LEFT[] =
    "SELECT ARRAY(" OPEN
    ") && $1::text[]\n"
    "    OR EXISTS (SELECT 1 FROM pg_prepared_xacts WHERE database = current_database())\n"
    "    OR pg_is_in_recovery()\n"
    "       AND txid_snapshot_xmin(txid_current_snapshot()) < ($1::text[])[1]::bigint";

/* In a transaction of its own, since one transaction sees pg_stat_activity only once. */
static const db_rows *query_afresh(db *conn, arena *a, const char *sql, db_args args, dv_error *err)
{
    if (!db_run(conn, DB_BEGIN_READING, err))
        return NULL;
    const db_rows *rows = db_query(conn, a, sql, args, err);
    if (!rows || !db_run(conn, "ROLLBACK", err))
        return NULL;
    return rows;
}

const char *open_transactions_list(db *conn, arena *a, dv_error *err)
{
    const db_rows *rows = query_afresh(conn, a, LIST, DB_NO_ARGS, err);
    return rows ? db_text(rows, 0, 0) : NULL;
}

bool open_transactions_await(db *conn, arena *a, const char *list, double seconds, bool *ended,
                             dv_error *err)
{
    const double deadline = clock_seconds() + seconds;
    for (;;) {
        const db_rows *left = query_afresh(conn, a, ANY_LEFT, DB_ARGS(list), err);
        if (!left)
            return false;
        *ended = !db_boolean(left, 0, 0);
        if (*ended || clock_seconds() >= deadline)
            return true;
        (void)poll(NULL, 0, POLL_MS);
    }
}
