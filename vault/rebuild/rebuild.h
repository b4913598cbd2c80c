/* The tables and views that a replay must make anew because the config has changed.
 *
 * Dropping a table locks its readers out until the commit. So its successor is built in a schema of
 * its own while they go on reading, gets its views and what an administrator had set up, and takes
 * its place at the very end. Other views are replaced then too. */
#ifndef DV_VAULT_REBUILD_REBUILD_H
#define DV_VAULT_REBUILD_REBUILD_H

#include "vault/ddl/schema.h"

typedef struct {
    const warehouse *w;
    const schema_review *review;
    const warehouse *building; /* the same, with the successors in the tables' place */
    names private_tables;      /* the targets whose own table is made in this transaction */
    names copied;              /* those of them that a preview works on a copy of */
    names replaced;            /* the quoted tables and views that must go, if they exist */
    const char *build_id;      /* as for carry_over_build_schema */
    names schemas;             /* those that have a build schema */
} rebuild;

/* Inside the replay's transaction. Fails if something is attached to a table that would be dropped,
 * and cannot be carried over. A preview may lock no table to add columns, so it names those targets
 * in `copied`, and they are set aside too. */
bool rebuild_begin(const warehouse *w, arena *a, const schema_review *review, names copied,
                   rebuild *out, dv_error *err);

/* Once the batches are undone: makes those copies, and then fits all tables to the config. */
bool rebuild_tables(const rebuild *r, arena *a, dv_error *err);

/* Just before the commit. A dry run stops short of the first exclusive lock on what users read. */
bool rebuild_finish(rebuild *r, arena *a, bool dry_run, dv_error *err);

#endif
