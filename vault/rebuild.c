#include "vault/rebuild.h"

#include "common/model_move.h"
#include "vault/kind.h"

/* Transactions of this database that have a snapshot. One that waits for a lock may wait for us. */
static const char SNAPSHOTS[] =
    "SELECT pg_stat_clear_snapshot();\n"
    "SELECT pid || ' ' || virtualxid, pid FROM pg_locks JOIN pg_stat_activity USING (pid)\n"
    " WHERE locktype = 'virtualxid' AND datname = current_database() AND pid <> pg_backend_pid()\n"
    "   AND backend_xmin IS NOT NULL AND usesysid IS NOT NULL AND pg_blocking_pids(pid) = '{}'";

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
    out->drop =
        arena_printf(a, "%sDROP TABLE IF EXISTS %s", schema_drop_views_sql(a, w->model, review),
                     names_join(a, dropped, ", "));
    return try_drop(out, a, err) &&
           db_run(w->conn, arena_printf(a, "CREATE SCHEMA %s", sql_quote(a, schema)), err);
}

/* Gives the process of a transaction that was also in the look before, or 0. */
static bool find_lasting_snapshot(const warehouse *w, arena *a, names *seen, int64_t *process,
                                  dv_error *err)
{
    const db_rows *rows = db_query(w->conn, a, SNAPSHOTS, DB_NO_ARGS, err);
    const names before = *seen;
    *seen = (names){0};
    *process = 0;
    for (size_t i = 0; rows && i < rows->count; i++) {
        names_add(a, seen, db_text(rows, i, 0));
        if (names_have(before, db_text(rows, i, 0)))
            *process = db_integer(rows, i, 1);
    }
    return rows != NULL;
}

/* A snapshot from before the commit would find the successors empty. */
static bool await_older_snapshots(const warehouse *w, arena *a, dv_error *err)
{
    names seen = {0};
    int64_t process = 0;
    if (!find_lasting_snapshot(w, a, &seen, &process, err))
        return false;
    for (int64_t announced = 0; seen.count > 0;) {
        if (!db_run(w->conn, "SELECT pg_sleep(0.1)", err) ||
            !find_lasting_snapshot(w, a, &seen, &process, err))
            return false;
        if (process == 0)
            break;
        if (process != announced)
            warehouse_note(w, arena_printf(a,
                                           "Waiting for the transaction of server process %s to "
                                           "end, since it would see the rebuilt tables empty.",
                                           text_number(a, process)));
        announced = process;
    }
    return true;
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

static bool swap(const rebuild *r, arena *a, dv_error *err)
{
    const warehouse *w = r->w;
    const model *building = r->building->model;
    if (!await_older_snapshots(w, a, err))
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
    if (r->schema && !swap(r, a, err))
        return false;
    for (size_t i = 0; i < r->review->count; i++) {
        const target_review *review = &r->review->items[i];
        size_t columns = 0;
        if (!count_columns(r->w, a, review, &columns, err))
            return false;
        if ((columns != r->column_counts[i] ||
             schema_outdates_views(r->w->model, r->review, review)) &&
            !schema_build_views(r->w, a, review, err))
            return false;
    }
    return true;
}
