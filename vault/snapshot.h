/* Point-in-time and bridge tables: one snapshot for each extract date of their sources. */
#ifndef DV_VAULT_SNAPSHOT_H
#define DV_VAULT_SNAPSHOT_H

#include "vault/task.h"

/* Takes the snapshots from this extract date on anew. */
bool snapshot_refresh(task *t, instant from, dv_error *err);

#endif
