/* The tables and views that a replay must make anew because the config has changed.
 *
 * Dropping a table locks its readers out until the commit. So its successor is built in a schema of
 * its own while they go on reading, and takes its place at the very end. Views are replaced then
 * too. */
#ifndef DV_VAULT_REBUILD_H
#define DV_VAULT_REBUILD_H

#include "vault/schema.h"

typedef struct {
    const warehouse *w;
    const schema_review *review;
    const warehouse *building; /* the same, with the successors in the tables' place */
    names new_tables;          /* the targets whose own table is made in this transaction */
    const char *schema;        /* of the successors; NULL if there are none */
    const char *drop;          /* the statements that drop what they replace */
    names dropped;             /* those tables, quoted */
    size_t *column_counts;     /* of each target's table, at the start */
} rebuild;

/* Inside the replay's transaction. Fails if something of the user's depends on a table that would
 * be dropped. */
bool rebuild_begin(const warehouse *w, arena *a, const schema_review *review, rebuild *out,
                   dv_error *err);

/* Just before the commit. */
bool rebuild_finish(const rebuild *r, arena *a, dv_error *err);

#endif
