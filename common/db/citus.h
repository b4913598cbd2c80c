/* Where a table's rows live. On one node these do nothing; on Citus they distribute the table. */
#ifndef DV_COMMON_DB_CITUS_H
#define DV_COMMON_DB_CITUS_H

#include "common/db/db.h"
#include "common/model/model.h"

/* Spreads a table by a column that is never NULL. Tables spread by columns of one type are
 * co-located. Without a column, every node gets the whole table. `table` is quoted and qualified.
 */
bool citus_distribute(db *conn, arena *a, const model *m, const char *table, const char *column,
                      dv_error *err);

/* On a new connection, once it has its settings: the workers get those that decide what a time
 * means and how long a statement may take, in place of their own and the role's. */
bool citus_share_settings(db *conn, const model *m, dv_error *err);

/* Early in a transaction: one connection to each worker, which still work at the same time. Citus
 * needs that to create a view, and to join a spread table to one that every node has after writing
 * both. */
bool citus_use_one_connection(db *conn, const model *m, dv_error *err);

/* BEGIN, and that. */
bool citus_begin_on_one_connection(db *conn, const model *m, dv_error *err);

/* Outside a transaction. A worker that crashed during a commit shows that batch's rows only once
 * Citus has finished its prepared transaction, so this waits for that. */
bool citus_finish_commits(db *conn, const model *m, dv_error *err);

/* The column that a source's staged rows are spread by: its first owner key, if it has one. */
const char *citus_stage_column(const source *s);

#endif
