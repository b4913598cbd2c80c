#include "vault/rebuild/rebuild.h"

#include "common/ledger/locks.h"
#include "common/model/model_copy.h"
#include "vault/rebuild/carry_over.h"
#include "vault/rebuild/freeze.h"
#include "vault/target/satellite.h"
#include "vault/target/target_ops.h"

/* Everything in the draft schemas $2, with the statements that move it to the schemas $1. What has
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
    "  FROM unnest($1::text[], $2::text[]) s(home, draft)\n"
    "  JOIN pg_class c ON relnamespace = to_regnamespace(quote_ident(draft))\n"
    " WHERE relkind IN ('r', 'v') ORDER BY relkind, c.oid";

/* Nobody else ever sees the schema. A successor's owner must be allowed to create in it. */
static const char CREATE_SCHEMA[] =
    "CREATE SCHEMA {draft}; GRANT CREATE ON SCHEMA {draft} TO PUBLIC";

static const char *builder_of(const rebuild *r, arena *a, const char *schema)
{
    return carry_over_draft_schema(a, r->w->model, r->draft, schema);
}

/* The draft schema of `schema`, which is created if need be. */
static const char *open_draft(rebuild *r, arena *a, const char *schema, dv_error *err)
{
    const char *draft = builder_of(r, a, schema);
    if (names_have(r->schemas, schema))
        return draft;
    names_add(a, &r->schemas, schema);
    sql *q = sql_new(a, NULL);
    sql_bind_name(q, "draft", draft);
    return sql_run(r->w->conn, q, CREATE_SCHEMA, DB_NO_ARGS, err) ? draft : NULL;
}

/* Moves the target aside if any of its tables must go. */
static bool set_aside(rebuild *r, arena *a, const target_review *review, target *moved,
                      dv_error *err)
{
    auxiliary_tables inner;
    if (review->fit != FIT_CONFLICT)
        return true;
    if (!schema_auxiliary_tables(r->w, a, review, &inner, err))
        return false;
    if (!review->reshaped && inner.unfit.count == 0)
        return true;
    r->replaced = names_union(a, r->replaced, names_union(a, inner.fit, inner.unfit));
    moved->auxiliary_schema = open_draft(r, a, moved->auxiliary_schema, err);
    if (!moved->auxiliary_schema)
        return false;
    if (!review->reshaped)
        return true;
    names_add(a, &r->replaced, review->tables.items[0].quoted);
    moved->schema = open_draft(r, a, moved->schema, err);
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
    moved->schema = open_draft(r, a, t->schema, err);
    moved->auxiliary_schema = moved->schema ? open_draft(r, a, t->auxiliary_schema, err) : NULL;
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
                     .draft = text_random(a)};
    for (size_t i = 0; i < review->count; i++) {
        const target_review *r = &review->items[i];
        const bool is_copied = names_have(copied, r->target->table);
        if (!set_aside(out, a, r, &moved->targets[i], err) ||
            (is_copied && !set_aside_for_copy(out, a, r->target, &moved->targets[i], err)))
            return false;
        if (r->fit == FIT_NEW || r->reshaped || is_copied)
            names_add(a, &out->private_tables, r->target->table);
    }
    /* A refusal is better now than after all the work. */
    carried_objects unused;
    return out->replaced.count == 0 || carry_over_read(w, a, out->replaced, &unused, err);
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

static bool draft_views(rebuild *r, arena *a, dv_error *err)
{
    const model *m = r->w->model;
    for (size_t i = 0; i < m->target_count; i++) {
        if (!schema_loses_views(m, r->review, &m->targets[i]))
            continue;
        const target *built = &r->building->model->targets[i];
        const char *schema = open_draft(r, a, m->targets[i].schema, err);
        names columns;
        if (!schema || !read_columns(r->w, a, built, &columns, err) ||
            !satellite_views_in(r->building, a, built, schema, columns, err))
            return false;
    }
    return true;
}

/* Gives the successors all that the old tables and views have. */
static bool furnish(rebuild *r, arena *a, carried_objects *old, dv_error *err)
{
    if (!draft_views(r, a, err) || !carry_over_read(r->w, a, r->replaced, old, err))
        return false;
    for (size_t i = 0; i < old->count; i++)
        if (!open_draft(r, a, old->relations[i].schema, err))
            return false;
    return carry_over_restore(r->w, a, old, r->draft, err);
}

static bool swap(const rebuild *r, arena *a, const carried_objects *old, names other_views,
                 dv_error *err)
{
    const warehouse *w = r->w;
    names drafts = {0};
    for (size_t i = 0; i < r->schemas.count; i++)
        names_add(a, &drafts, builder_of(r, a, r->schemas.items[i]));
    const db_rows *moves = db_query(
        w->conn, a, MOVES, DB_ARGS(db_array_text(a, r->schemas), db_array_text(a, drafts)), err);
    if (!moves ||
        !locks_take_after_snapshots(w, a, names_union(a, other_views, carry_over_names(a, old)),
                                    err) ||
        !carry_over_drop(w, a, old, err))
        return false;
    for (size_t i = 0; i < moves->count; i++)
        if (!db_run(w->conn, db_text(moves, i, 0), err))
            return false;
    sql *q = sql_new(a, NULL);
    sql_bind_list(q, "drafts", drafts, (names){0});
    return sql_run(w->conn, q, "DROP SCHEMA {drafts}", DB_NO_ARGS, err);
}

bool rebuild_finish(rebuild *r, arena *a, bool dry_run, dv_error *err)
{
    const warehouse *w = r->w;
    const bool swaps = r->replaced.count > 0;
    carried_objects old = {0};
    if (swaps && ((!dry_run && !freeze_successors(r, a, err)) || !furnish(r, a, &old, err)))
        return false;
    if (dry_run)
        return true;
    const names views = schema_outdated_views(a, w->model, r->review);
    if (swaps ? !swap(r, a, &old, views, err) : !locks_take(w, a, views, err))
        return false;
    return schema_finish(w, a, r->review, err);
}
