/* Reads stored rows back: a table's values as canonical text, and a large result a page at a time.
 */
#ifndef DV_VAULT_VERIFY_READBACK_H
#define DV_VAULT_VERIFY_READBACK_H

#include "common/ledger/warehouse.h"

/* A target's own table as the catalog has it. */
typedef struct {
    names columns; /* none if it does not exist */
    names types;
} stored_table;

bool readback_describe(const warehouse *w, arena *a, const target *t, stored_table *out,
                       dv_error *err);

/* Binds {table} and {hk} to the target's table and hash key. */
sql *readback_bind(arena *a, const sql *parent, const target *t);

/* Of a column that the table has. */
value_type readback_type(const stored_table *stored, const char *column);

/* SQL for the canonical text of each of these columns of the row `s`. A NULL name, or one that the
 * table lacks, gives NULL. */
names readback_texts(arena *a, const stored_table *stored, names columns);

/* Embed it in a struct of your own. The page lasts for the call. */
typedef struct row_taker row_taker;
struct row_taker {
    bool (*take)(row_taker *self, const db_rows *page, size_t row, dv_error *err);
};

/* Hands each row of a SELECT to the taker, through a cursor. Call it inside a transaction. */
bool readback_rows(db *conn, const sql *q, const char *select, row_taker *taker, dv_error *err);

/* The same in two steps. At the commit the server keeps the rows, in a temporary file if they are
 * many, and they are fetched afterwards, with no lock or snapshot held. */
bool readback_hold(db *conn, const sql *q, const char *select, dv_error *err);
bool readback_fetch(db *conn, row_taker *taker, dv_error *err);

#endif
