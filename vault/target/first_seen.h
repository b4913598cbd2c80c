/* When each source first had a key of a hub or link. The row itself names only the source that
 * loaded first, so the inner table <table>_seen has a row (_hk, record_source, batch_id) for each
 * further one. Pits and bridges read both, and so do not depend on which source that was. */
#ifndef DV_VAULT_TARGET_FIRST_SEEN_H
#define DV_VAULT_TARGET_FIRST_SEEN_H

#include "vault/load/task.h"

/* The inner table, quoted. NULL unless several sources feed the target and a pit or bridge needs
 * its keys. */
const char *first_seen_table(arena *a, const model *m, const target *t);

/* These do nothing for a target without that table. It is the last of the target's tables. */
void first_seen_shape(arena *a, const model *m, const target *t, tables *list);
bool first_seen_diff(task *t, dv_error *err); /* after diff_rows */
bool first_seen_apply(task *t, dv_error *err);

/* SQL for the relation (_hk, record_source, batch_id) of the target's rows and those of `seen`,
 * which may be NULL. */
const char *first_seen_relation(arena *a, const target *t, const char *seen, dv_error *err);

#endif
