/* Where a table's rows live. On one node these do nothing; on Citus they distribute the table. */
#ifndef DV_COMMON_PLACEMENT_H
#define DV_COMMON_PLACEMENT_H

#include "common/db.h"
#include "common/model.h"

/* Spreads a table by a column that is never NULL. Tables spread by columns of one type are
 * co-located. Without a column, every node gets the whole table. `table` is quoted and qualified.
 */
bool placement_spread(db *conn, arena *a, const model *m, const char *table, const char *column,
                      dv_error *err);

/* The column that a source's staged rows are spread by: its first owner key, if it has one. */
const char *placement_stage_column(const source *s);

#endif
