/* Makes the rows of a table that this transaction created visible to every snapshot. Otherwise a
 * reader whose snapshot is older than the commit would find the table, but none of its rows. */
#ifndef DV_VAULT_REBUILD_FREEZE_H
#define DV_VAULT_REBUILD_FREEZE_H

#include "vault/ddl/table.h"

/* Writes the table once more. On Citus it does nothing, since workers take snapshots of
 * their own. */
bool freeze_table(const warehouse *w, arena *a, const table *t, dv_error *err);

#endif
