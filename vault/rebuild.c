#include "vault/rebuild.h"

#include "common/model_move.h"
#include "vault/freeze.h"
#include "vault/kind.h"
#include "vault/locks.h"
#include "vault/satellite.h"

/* A table that is moved into a schema does not get that schema's default privileges by itself. */
static const char DEFAULT_GRANTS[] =
    "SELECT string_agg(format('GRANT %s ON %s TO %s%s', privilege_type, $2::text,\n"
    "                         coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),\n"
    "                         CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END), ';')\n"
    "  FROM pg_default_acl, aclexplode(defaclacl)\n"
    " WHERE defaclrole = to_regrole(quote_ident(current_user)) AND defaclobjtype = 'r'\n"
    "   AND defaclnamespace = to_regnamespace(quote_ident($1))";

/* Rolling back to the savepoint lets the locks go again. A busy table is left to the real drop. */
static bool try_drop(const rebuild *r, arena *a, dv_error *err)
{
    dv_error failure = {0};
    (void)db_run(
        r->w->conn,
        arena_printf(a, "SAVEPOINT try_drop; SET LOCAL lock_timeout = '50ms'; %s", r->drop),
        &failure);
    if (failure.code != DV_OK && !text_equal(failure.sqlstate, "55P03")) {
        *err = failure;
        return schema_explain_failure(err);
    }
    return db_run(r->w->conn, "ROLLBACK TO try_drop; RELEASE try_drop", err);
}

/* Moves the target aside if any of its tables must go, and adds those to `dropped`. */
static bool set_aside(const warehouse *w, arena *a, const target_review *review, const char *schema,
                      target *moved, names *dropped, dv_error *err)
{
    inner_tables inner;
    if (review->fit != FIT_CONFLICT)
        return true;
    if (!schema_inner_tables(w, a, review, &inner, err))
        return false;
    if (!review->reshaped && inner.unfit.count == 0)
        return true;
    moved->inner_schema = schema;
    *dropped = names_union(a, *dropped, names_union(a, inner.fit, inner.unfit));
    if (review->reshaped) {
        moved->schema = schema;
        names_add(a, dropped, review->tables.items[0].quoted);
    }
    return true;
}

static bool count_columns(const warehouse *w, arena *a, const target_review *review, size_t *count,
                          dv_error *err)
{
    names columns;
    names types;
    if (!table_describe(w, a, review->tables.items[0].quoted, &columns, &types, err))
        return false;
    *count = columns.count;
    return true;
}

bool rebuild_begin(const warehouse *w, arena *a, const schema_review *review, rebuild *out,
                   dv_error *err)
{
    const movable_model moved = model_move(a, w->model);
    const char *schema =
        arena_printf(a, "%s_rebuild_%.8s", w->model->ledger_schema, text_random(a));
    *out = (rebuild){.w = w,
                     .review = review,
                     .building = warehouse_with_model(w, a, moved.model),
                     .column_counts = ARENA_NEW(a, size_t, review->count)};
    names dropped = {0};
    for (size_t i = 0; i < review->count; i++) {
        const target_review *r = &review->items[i];
        if (!set_aside(w, a, r, schema, &moved.targets[i], &dropped, err) ||
            !count_columns(w, a, r, &out->column_counts[i], err))
            return false;
        if (r->fit == FIT_NEW || r->reshaped)
            names_add(a, &out->new_tables, r->target->table);
    }
    if (dropped.count == 0)
        return true;
    out->schema = schema;
    out->dropped = dropped;
    out->drop =
        arena_printf(a, "%sDROP TABLE IF EXISTS %s", schema_drop_views_sql(a, w->model, review),
                     names_join(a, dropped, ", "));
    return try_drop(out, a, err) &&
           db_run(w->conn, arena_printf(a, "CREATE SCHEMA %s", sql_quote(a, schema)), err);
}

static bool move_in(const warehouse *w, arena *a, const table *built, const table *wanted,
                    dv_error *err)
{
    if (text_equal(built->schema, wanted->schema))
        return true;
    if (!db_run(w->conn,
                arena_printf(a, "ALTER TABLE %s SET SCHEMA %s", built->quoted,
                             sql_quote(a, wanted->schema)),
                err))
        return false;
    const db_rows *grants =
        db_query(w->conn, a, DEFAULT_GRANTS, DB_ARGS(wanted->schema, wanted->quoted), err);
    return grants && (!db_text(grants, 0, 0) || db_run(w->conn, db_text(grants, 0, 0), err));
}

static bool freeze_successors(const rebuild *r, arena *a, dv_error *err)
{
    const model *building = r->building->model;
    for (size_t i = 0; i < building->target_count; i++) {
        const tables built = kind_tables(a, building, &building->targets[i], (names){0});
        for (const table *t = built.items; t < built.items + built.count; t++)
            if (text_equal(t->schema, r->schema) && !freeze_table(r->w, a, t, err))
                return false;
    }
    return true;
}

static bool swap(const rebuild *r, arena *a, names views, dv_error *err)
{
    const warehouse *w = r->w;
    const model *building = r->building->model;
    if (!freeze_successors(r, a, err) ||
        !locks_take_after_snapshots(w, a, names_union(a, views, r->dropped), err))
        return false;
    if (!db_run(w->conn, r->drop, err))
        return schema_explain_failure(err);
    for (size_t i = 0; i < r->review->count; i++) {
        const tables built = kind_tables(a, building, &building->targets[i], (names){0});
        for (size_t t = 0; t < built.count; t++)
            if (!move_in(w, a, &built.items[t], &r->review->items[i].tables.items[t], err))
                return false;
    }
    return db_run(w->conn, arena_printf(a, "DROP SCHEMA %s", sql_quote(a, r->schema)), err);
}

bool rebuild_finish(const rebuild *r, arena *a, dv_error *err)
{
    bool *outdated = ARENA_NEW(a, bool, r->review->count);
    names views = {0};
    for (size_t i = 0; i < r->review->count; i++) {
        const target_review *review = &r->review->items[i];
        size_t columns = 0;
        if (!count_columns(r->w, a, review, &columns, err))
            return false;
        outdated[i] =
            columns != r->column_counts[i] || schema_outdates_views(r->w->model, r->review, review);
        if (outdated[i])
            views = names_union(a, views, satellite_view_names(a, review->target));
    }
    if (r->schema ? !swap(r, a, views, err) : !locks_take(r->w, a, views, err))
        return false;
    for (size_t i = 0; i < r->review->count; i++)
        if (outdated[i] && !schema_build_views(r->w, a, &r->review->items[i], err))
            return false;
    return true;
}
