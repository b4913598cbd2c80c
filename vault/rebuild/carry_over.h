/* What an administrator has set up on tables and views that dvload must drop and make again:
 * owners, privileges, policies, indexes, constraints, triggers, options, comments, and views on
 * them.
 *
 * It is read from the catalog before the drop, as statements that set it up again. Whatever else
 * depends on those relations is refused by name. Only the drop keeps a reader waiting. */
#ifndef DV_VAULT_REBUILD_CARRY_OVER_H
#define DV_VAULT_REBUILD_CARRY_OVER_H

#include "common/ledger/warehouse.h"

/* Relations are always quoted and qualified. */
typedef struct {
    const char *schema; /* not quoted */
    const char *quoted;
    bool is_view;
} carried_relation;

typedef struct {
    names asked;
    carried_relation *relations; /* those that exist, each after what it depends on */
    size_t count;
    const db_rows *statements;
    const db_rows *spellings;
} carried_objects;

/* Fails if something cannot be carried over. */
bool carry_over_read(const warehouse *w, arena *a, names relations, carried_objects *out,
                     dv_error *err);

/* All of its relations, to be locked before carry_over_drop. */
names carry_over_names(arena *a, const carried_objects *c);

/* Fails if what was read has changed since. */
bool carry_over_drop(const warehouse *w, arena *a, const carried_objects *c, dv_error *err);

/* The schema in which successors wait for their place in `schema`. Each `build_id` has its own. */
const char *carry_over_build_schema(arena *a, const model *m, const char *build_id,
                                    const char *schema);

/* Once the successors of the relations that were asked for exist: in their place, or, if `build_id`
 * is not NULL, in its schemas. Users' views are made there too. Fails, and names it, if something
 * does not fit a successor. What a table without a successor had goes with it. */
bool carry_over_restore(const warehouse *w, arena *a, const carried_objects *c,
                        const char *build_id, dv_error *err);

/* The WITH clause, or "", without which CREATE OR REPLACE VIEW would clear the view's options. */
const char *carry_over_view_options(const warehouse *w, arena *a, const char *view, dv_error *err);

#endif
