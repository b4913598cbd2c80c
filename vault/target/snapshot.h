/* What point-in-time and bridge tables share: one snapshot for each extract date of their sources.
 */
#ifndef DV_VAULT_TARGET_SNAPSHOT_H
#define DV_VAULT_TARGET_SNAPSHOT_H

#include "vault/load/task.h"

/* Adds the target's table with its first two columns, the hash key and snapshot_dts. */
table *snapshot_shape(arena *a, const target *t, tables *out);

/* The columns behind those two: a pair for each satellite of a pit, or each hop of a bridge. */
names snapshot_pointer_columns(const table *own);

/* A bridge's columns for the hub at which a hop starts, its link, and the hub that it leads to. */
typedef struct {
    const char *from;
    const char *link;
    const char *to;
} hop_columns;

hop_columns snapshot_hop_columns(const table *bridge, size_t hop);

/* Binds those as {from_column}, {link_column} and {to_column}, and the link's table and columns as
 * {link}, {from_hk}, {link_hk} and {to_hk}. */
void snapshot_bind_hop(arena *a, sql *q, const bridge_hop *hop, hop_columns columns);

/* One snapshot in the making. */
typedef struct {
    task *task;
    sql *q; /* binds {date} to its extract date */
    const relation
        *counted; /* batch_id, extract_dts, source of the batches of the target's sources */
} snapshot;

/* Gives the SELECT for the snapshot's rows, with all columns of the table. */
typedef bool snapshot_planner(const snapshot *s, query_spec *rows, dv_error *err);

/* Takes the snapshots from this extract date on anew. */
bool snapshot_refresh(task *t, instant from, snapshot_planner *plan, dv_error *err);

/* Brings the stored snapshots of the array {dates} up to date with the job's batch. `s` has no
 * {date}. */
typedef bool snapshot_amender(const snapshot *s, dv_error *err);

/* For the job's batch: takes the snapshot of its date if that is new, and amends those that other
 * batches have left for that date and later ones. `amend` is NULL if the batch cannot change them.
 * If one of those batches loaded without the target, this does as snapshot_refresh does. */
bool snapshot_add_batch(task *t, snapshot_planner *plan, snapshot_amender *amend, dv_error *err);

/* Whether the job's batch has added rows to `read`, or keys that its source had for the first time.
 */
bool snapshot_has_new_rows(const task *t, const target *read);

/* Binds {after} to that time, which may be NULL for the beginning, and {batches} to the ids of the
 * batches from then up to {date}. */
bool snapshot_bind_batches(const snapshot *s, const char *after, dv_error *err);

/* Binds {unending} to the ids of the batches up to {date} that are from none of these sources. */
bool snapshot_bind_unending(const snapshot *s, sql *q, names ending, dv_error *err);

/* Binds {ending} to the ids of the batches of these sources, which can end a relationship. */
bool snapshot_bind_ending(const warehouse *w, arena *a, sql *q, names sources, dv_error *err);

#endif
