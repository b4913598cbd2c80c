#include "vault/rebuild/rebuild.h"

#include "common/ledger/locks.h"
#include "common/model/model_copy.h"
#include "vault/rebuild/carry_over.h"
#include "vault/rebuild/freeze.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* Everything in the build schemas $2, with the statements that move it to the schemas $1. What has
 * no predecessor is due the default privileges there, which a move does not give. */
static const char MOVES[] =
    "SELECT format('ALTER %s %s SET SCHEMA %I;', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END,\n"
    "              c.oid::regclass, home)\n"
    "       || array_to_string(ARRAY(\n"
    "          SELECT format('GRANT %s ON %I.%I TO %s%s', privilege_type, home, relname,\n"
    "                        coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),\n"
    "                        CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)\n"
    "            FROM pg_default_acl, aclexplode(defaclacl)\n"
    "           WHERE defaclrole = relowner AND defaclobjtype = 'r'\n"
    "             AND defaclnamespace = to_regnamespace(quote_ident(home))\n"
    "             AND to_regclass(format('%I.%I', home, relname)) IS NULL), ';')\n"
    "  FROM unnest($1::text[], $2::text[]) s(home, build_schema)\n"
    "  JOIN pg_class c ON relnamespace = to_regnamespace(quote_ident(build_schema))\n"
    " WHERE relkind IN ('r', 'v') ORDER BY relkind, c.oid";

/* Nobody else ever sees the schema. A successor's owner must be allowed to create in it. */
static const char CREATE_SCHEMA[] =
    "CREATE SCHEMA {build_schema}; GRANT CREATE ON SCHEMA {build_schema} TO PUBLIC";

static const char *build_schema_of(const rebuild *r, arena *a, const char *schema)
{
    return carry_over_build_schema(a, r->w->model, r->build_id, schema);
}

/* The build schema of `schema`, which is created if need be. */
static const char *open_build_schema(rebuild *r, arena *a, const char *schema, dv_error *err)
{
    const char *build_schema = build_schema_of(r, a, schema);
    if (names_have(r->schemas, schema))
        return build_schema;
    names_add(a, &r->schemas, schema);
    sql *q = sql_new(a, NULL);
    sql_bind_name(q, "build_schema", build_schema);
    return sql_run(r->w->conn, q, CREATE_SCHEMA, DB_NO_ARGS, err) ? build_schema : NULL;
}

/* Moves the target aside if any of its tables must go. */
static bool set_aside(rebuild *r, arena *a, const target_review *review, target *moved,
                      dv_error *err)
{
    auxiliary_tables auxiliary;
    if (review->fit != FIT_CONFLICT)
        return true;
    if (!schema_auxiliary_tables(r->w, a, review, &auxiliary, err))
        return false;
    if (!review->reshaped && auxiliary.unfit.count == 0)
        return true;
    r->replaced = names_union(a, r->replaced, names_union(a, auxiliary.fit, auxiliary.unfit));
    moved->auxiliary_schema = open_build_schema(r, a, moved->auxiliary_schema, err);
    if (!moved->auxiliary_schema)
        return false;
    if (!review->reshaped)
        return true;
    names_add(a, &r->replaced, review->tables.items[0].quoted);
    moved->schema = open_build_schema(r, a, moved->schema, err);
    return moved->schema != NULL;
}

static bool read_columns(const warehouse *w, arena *a, const target *t, names *columns,
                         dv_error *err)
{
    names types;
    return table_describe(w, a, sql_quote_table(a, t->schema, t->table), columns, &types, err);
}

static bool set_aside_for_copy(rebuild *r, arena *a, const target *t, target *moved, dv_error *err)
{
    moved->schema = open_build_schema(r, a, t->schema, err);
    if (!moved->schema)
        return false;
    moved->auxiliary_schema = open_build_schema(r, a, t->auxiliary_schema, err);
    return moved->auxiliary_schema != NULL;
}

bool rebuild_begin(const warehouse *w, arena *a, const schema_review *review, names copied,
                   rebuild *out, dv_error *err)
{
    const model *moved = model_copy(a, w->model);
    *out = (rebuild){.w = w,
                     .review = review,
                     .building = warehouse_with_model(w, a, moved),
                     .copied = copied,
                     .replaced = schema_lost_views(a, w->model, review),
                     .build_id = text_random(a)};
    for (size_t i = 0; i < review->count; i++) {
        const target_review *r = &review->items[i];
        const bool is_copied = names_have(copied, r->target->table);
        if (!set_aside(out, a, r, &moved->targets[i], err))
            return false;
        if (is_copied && !set_aside_for_copy(out, a, r->target, &moved->targets[i], err))
            return false;
        if (r->fit == FIT_NEW || r->reshaped || is_copied)
            names_add(a, &out->private_tables, r->target->table);
    }
    /* A refusal is better now than after all the work. */
    carried_objects unused;
    if (out->replaced.count == 0)
        return true;
    return carry_over_read(w, a, out->replaced, &unused, err);
}

static bool copy_tables(const rebuild *r, arena *a, size_t index, dv_error *err)
{
    const model *building = r->building->model;
    const tables copies = target_tables(a, building, &building->targets[index], (names){0});
    const tables *originals = &r->review->items[index].tables;
    for (size_t i = 0; i < copies.count; i++)
        if (!text_equal(copies.items[i].schema, originals->items[i].schema) &&
            !table_copy(r->w, a, originals->items[i].quoted, &copies.items[i], err))
            return false;
    return true;
}

bool rebuild_tables(const rebuild *r, arena *a, dv_error *err)
{
    for (size_t i = 0; i < r->review->count; i++) {
        const target_review *review = &r->review->items[i];
        /* A table in conflict loses all its rows anyway. */
        if (names_have(r->copied, review->target->table) && review->fit != FIT_CONFLICT &&
            !copy_tables(r, a, i, err))
            return false;
    }
    return schema_sync_tables(r->w, r->building, a, err);
}

static bool freeze_successors(const rebuild *r, arena *a, dv_error *err)
{
    const model *building = r->building->model;
    for (size_t i = 0; i < building->target_count; i++) {
        const tables built = target_tables(a, building, &building->targets[i], (names){0});
        const tables *wanted = &r->review->items[i].tables;
        for (size_t t = 0; t < built.count; t++)
            if (!text_equal(built.items[t].schema, wanted->items[t].schema) &&
                !freeze_table(r->w, a, &built.items[t], err))
                return false;
    }
    return true;
}

static bool build_successor_views(rebuild *r, arena *a, dv_error *err)
{
    const model *m = r->w->model;
    for (size_t i = 0; i < m->target_count; i++) {
        if (!schema_loses_views(m, r->review, &m->targets[i]))
            continue;
        const target *built = &r->building->model->targets[i];
        const char *schema = open_build_schema(r, a, m->targets[i].schema, err);
        names columns;
        if (!schema || !read_columns(r->w, a, built, &columns, err) ||
            !satellite_views_in(r->building, a, built, schema, columns, err))
            return false;
    }
    return true;
}

/* Gives the successors all that the old tables and views have. */
static bool set_up_successors(rebuild *r, arena *a, carried_objects *old, dv_error *err)
{
    if (!build_successor_views(r, a, err) || !carry_over_read(r->w, a, r->replaced, old, err))
        return false;
    for (size_t i = 0; i < old->count; i++)
        if (!open_build_schema(r, a, old->relations[i].schema, err))
            return false;
    return carry_over_restore(r->w, a, old, r->build_id, err);
}

static bool swap(const rebuild *r, arena *a, const carried_objects *old, names other_views,
                 dv_error *err)
{
    const warehouse *w = r->w;
    names build_schemas = {0};
    for (size_t i = 0; i < r->schemas.count; i++)
        names_add(a, &build_schemas, build_schema_of(r, a, r->schemas.items[i]));
    const db_rows *moves =
        db_query(w->conn, a, MOVES,
                 DB_ARGS(db_array_text(a, r->schemas), db_array_text(a, build_schemas)), err);
    if (!moves ||
        !locks_take_after_snapshots(w, a, names_union(a, other_views, carry_over_names(a, old)),
                                    err) ||
        !carry_over_drop(w, a, old, err))
        return false;
    for (size_t i = 0; i < moves->count; i++)
        if (!db_run(w->conn, db_text(moves, i, 0), err))
            return false;
    sql *q = sql_new(a, NULL);
    sql_bind_list(q, "build_schemas", build_schemas, (names){0});
    return sql_run(w->conn, q, "DROP SCHEMA {build_schemas}", DB_NO_ARGS, err);
}

/* Swaps the successors in, and locks the other views that are to be replaced. */
static bool put_in_place(rebuild *r, arena *a, bool dry_run, dv_error *err)
{
    const names views = schema_outdated_views(a, r->w->model, r->review);
    if (r->replaced.count == 0 && dry_run)
        return true;
    if (r->replaced.count == 0)
        return locks_take(r->w, a, views, err);
    if (!dry_run && !freeze_successors(r, a, err))
        return false;
    carried_objects old = {0};
    if (!set_up_successors(r, a, &old, err))
        return false;
    if (dry_run)
        return true;
    return swap(r, a, &old, views, err);
}

bool rebuild_finish(rebuild *r, arena *a, bool dry_run, dv_error *err)
{
    if (!put_in_place(r, a, dry_run, err))
        return false;
    if (dry_run)
        return true;
    return schema_finish(r->w, a, r->review, err);
}
