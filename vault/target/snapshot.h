/* Point-in-time and bridge tables: one snapshot for each extract date of their sources. */
#ifndef DV_VAULT_TARGET_SNAPSHOT_H
#define DV_VAULT_TARGET_SNAPSHOT_H

#include "vault/load/task.h"

/* Takes the snapshots from this extract date on anew. */
bool snapshot_refresh(task *t, instant from, dv_error *err);

/* The effectivity satellites of a link, and the sources that feed them. */
typedef struct {
    const target **satellites;
    size_t count;
    names sources;
} effectivities;

effectivities snapshot_effectivities(arena *a, const model *m, const target *link);

#endif
