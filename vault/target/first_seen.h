/* When each source first had a key of a hub or link. The row itself names only the source that
 * loaded first, so an auxiliary table has a row (_hk, record_source, batch_id) for each further
 * one, with its name and not its label. Pits and bridges read both, and so do not depend on which
 * source that was. */
#ifndef DV_VAULT_TARGET_FIRST_SEEN_H
#define DV_VAULT_TARGET_FIRST_SEEN_H

#include "vault/load/task.h"

#define FIRST_SEEN_SUFFIX "seen"

/* The auxiliary table, quoted. NULL unless several sources feed the target and a pit or bridge
 * needs its keys. */
const char *first_seen_table(arena *a, const model *m, const target *t);

/* These three do nothing for a target without that table. */
void first_seen_shape(arena *a, const model *m, const target *t, tables *list);

/* After diff_rows: a scratch table with the _hk of the stored keys that the batch's source has for
 * the first time, or NULL. */
bool first_seen_diff(const task *t, const relation **newly_seen, dv_error *err);
bool first_seen_apply(task *t, const relation *newly_seen, dv_error *err);

/* Selects (_hk, batch_id) from the target and from `seen`, which may be NULL. */
query_spec first_seen_select(arena *a, const target *t, const char *seen);

#endif
