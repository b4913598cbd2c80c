#include "vault/ddl/schema_update.h"

#include "common/db/transaction.h"
#include "common/ledger/locks.h"
#include "vault/ddl/user_objects.h"
#include "vault/load/bulk_keys.h"
#include "vault/rebuild/widen.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/target/satellite_views.h"

static const char RECORD_SCHEMA[] = "UPDATE {ledger}.targets SET schema = $2 WHERE target = $1";

static const char PUBLICATIONS[] =
    "SELECT coalesce(string_agg(pubname, ', ' ORDER BY pubname), 'none') FROM pg_publication_tables\n"
    " WHERE (schemaname, tablename) = ($1, $2)";

static bool is_misplaced(const target *t)
{
    return !text_equal(t->schema, t->configured_schema);
}

static names table_and_views(arena *a, const target *t)
{
    names relations = satellite_view_names(a, t);
    names_add(a, &relations, sql_quote_table(a, t->schema, t->table));
    return relations;
}

static const char *publications(const warehouse *w, arena *a, const char *schema, const target *t,
                                dv_error *err)
{
    const db_rows *found = db_query(w->conn, a, PUBLICATIONS, DB_ARGS(schema, t->table), err);
    return found ? db_text(found, 0, 0) : NULL;
}

/* A publication of a schema would lose the table, or start to send its personal data. */
static bool check_publications(const warehouse *w, arena *a, const target *t, const char *before,
                               dv_error *err)
{
    const char *after = publications(w, a, t->configured_schema, t, err);
    if (!after || text_equal(before, after))
        return after != NULL;
    error_set(err, DV_FAILED, "cannot move %s to schema \"%s\": that changes who publishes it",
              t->table, t->configured_schema);
    error_detail(err, "Its publications are %s, and would be %s. Nothing was changed.", before,
                 after);
    return error_hint(
        err, "Take the two schemas out of those publications for the move, or put both in.");
}

static bool move_target(const warehouse *w, arena *a, const target *t, dv_error *err)
{
    const char *published = publications(w, a, t->schema, t, err);
    if (!published)
        return false;
    const names relations = table_and_views(a, t);
    sql *q = sql_new(a, NULL);
    sql_bind_name(q, "schema", t->configured_schema);
    for (size_t i = 0; i < relations.count; i++) {
        sql_bind_sql(q, "kind", i + 1 < relations.count ? "VIEW" : "TABLE");
        sql_bind_sql(q, "relation", relations.items[i]);
        if (!sql_run(w->conn, q, "ALTER {kind} IF EXISTS {relation} SET SCHEMA {schema}",
                     DB_NO_ARGS, err))
            return error_context(err, "could not move %s to schema \"%s\"", t->table,
                                 t->configured_schema);
    }
    if (!check_publications(w, a, t, published, err))
        return false;
    return warehouse_run(w, RECORD_SCHEMA, DB_ARGS(t->table, model_schema_key(w->model, t)), err);
}

bool schema_update_move_targets(const warehouse *w, arena *a, dv_error *err)
{
    const model *m = w->model;
    names relations = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (is_misplaced(t))
            relations = names_union(a, relations, table_and_views(a, t));
    if (relations.count == 0)
        return true;
    if (!transaction_begin(w->conn, m, TRANSACTION_DDL, err))
        return false;
    bool ok = locks_take(w, a, relations, err);
    for (const target *t = m->targets; ok && t < m->targets + m->target_count; t++)
        if (is_misplaced(t))
            ok = move_target(w, a, t, err);
    if (!transaction_end(w->conn, ok, err))
        return false;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (is_misplaced(t))
            warehouse_note(w, arena_printf(a, "Moved %s, with its grants, from schema %s to %s.",
                                           t->table, t->schema, t->configured_schema));
    return warehouse_locate_targets(w, err);
}

void schema_update_list_moves(arena *a, const model *m, names *notes)
{
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (is_misplaced(t))
            names_add(a, notes,
                      arena_printf(a,
                                   "The next run moves %s, with its grants, from schema %s to %s.",
                                   t->table, t->schema, t->configured_schema));
}

bool schema_update_prepare(const warehouse *w, arena *a, needed_columns needs,
                           schema_review *review, dv_error *err)
{
    if (review->to_distribute && !stage_cleanup_drop_all(w, a, err))
        return false;
    if (!bulk_keys_restore(w, a, err))
        return false;
    bool changed = false;
    if (!add_columns_and_commit(w, a, review, needs, &changed, err))
        return false;
    if (review->settled && !changed)
        return true;
    if (!schema_review_make(w, a, review, err))
        return false;
    if (!widen_is_due(review))
        return true;
    if (!widen_and_commit(w, a, review, err))
        return false;
    return schema_review_make(w, a, review, err);
}

static bool update(const warehouse *w, arena *a, needed_columns needs, dv_error *err)
{
    schema_review review;
    user_objects_ask_for_foreign_keys(w, a, REWRITES_OF_LOAD);
    if (!schema_review_make(w, a, &review, err) || !schema_allow(&review, err) ||
        !user_objects_check_foreign_keys(w, a, REWRITES_OF_LOAD, err))
        return false;
    if (!review.settled &&
        (!schema_update_move_targets(w, a, err) || !schema_review_make(w, a, &review, err)))
        return false;
    if (!schema_update_prepare(w, a, needs, &review, err))
        return false;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    const bool ok = schema_sync(w, a, &review, err);
    if (!transaction_end(w->conn, ok, err))
        return false;
    return user_objects_guard_views(w, a, err);
}

bool schema_update(const warehouse *w, needed_columns needs, dv_error *err)
{
    arena *a = arena_new();
    const bool ok = update(w, a, needs, err);
    arena_free(a);
    return ok;
}
