#include "common/db/transaction.h"

#include <assert.h>

#include "common/db/citus.h"

static const char *const BEGINNINGS[] = {
    [TRANSACTION_WRITE] = "BEGIN",
    [TRANSACTION_DDL] = "BEGIN",
    [TRANSACTION_SNAPSHOT] = "BEGIN ISOLATION LEVEL REPEATABLE READ",
    [TRANSACTION_READ_ONLY] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
};

bool transaction_begin(db *conn, const model *m, transaction_mode mode, dv_error *err)
{
    assert(!db_has_open_transaction(conn));
    bool ok = db_begin(conn, BEGINNINGS[mode], err);
    if (ok && mode == TRANSACTION_DDL)
        ok = citus_use_one_connection(conn, m, err);
    if (!ok)
        db_rollback(conn);
    return ok;
}

static bool end(db *conn, bool ok, db_commit_timing timing, dv_error *err)
{
    if (ok && db_commit(conn, timing, err))
        return true;
    db_rollback(conn);
    return false;
}

bool transaction_end(db *conn, bool ok, dv_error *err)
{
    return end(conn, ok, DB_COMMIT_AFTER_ANSWERS, err);
}

bool transaction_end_at_once(db *conn, bool ok, dv_error *err)
{
    return end(conn, ok, DB_COMMIT_AT_ONCE, err);
}

void transaction_roll_back(db *conn)
{
    db_rollback(conn);
}

void transaction_require(const db *conn)
{
    assert(db_in_transaction(conn));
}
