/* Transactions on the warehouse. This module alone begins and ends them.
 *
 * The function that begins a transaction owns it, and ends it on every path:
 *
 *     if (!transaction_begin(conn, m, TRANSACTION_WRITE, err))
 *         return false;
 *     const bool ok = write_something(conn, err);
 *     return transaction_end(conn, ok, err);
 *
 * A function that it calls neither commits nor rolls back. One that is only right inside a
 * transaction says so with transaction_require. */
#ifndef DV_COMMON_DB_TRANSACTION_H
#define DV_COMMON_DB_TRANSACTION_H

#include "common/db/db.h"
#include "common/model/model.h"

typedef enum {
    TRANSACTION_WRITE,
    TRANSACTION_DDL,       /* may also create and alter tables and views */
    TRANSACTION_SNAPSHOT,  /* all statements see the same data; may write temporary tables */
    TRANSACTION_READ_ONLY, /* the same, and writes nothing */
} transaction_mode;

/* None may be open. After a failure none is. */
bool transaction_begin(db *conn, const model *m, transaction_mode mode, dv_error *err);

/* Commits if `ok`, and otherwise rolls back and leaves `err` as it is. True if it committed. */
bool transaction_end(db *conn, bool ok, dv_error *err);

/* The same, but the COMMIT travels with the deferred statements. If one of them waits for a lock,
 * the transaction may commit after dvload was killed. So this is for work where that does no harm.
 */
bool transaction_end_at_once(db *conn, bool ok, dv_error *err);

/* Ends a transaction whose work is not to be kept, as a preview's. It also works after a signal. */
void transaction_roll_back(db *conn);

/* Aborts unless a transaction is open, which would be a bug in the caller. */
void transaction_require(const db *conn);

#endif
