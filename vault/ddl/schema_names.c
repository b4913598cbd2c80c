/* Finds what is somebody else's, and has a name that the model needs. */
#include "vault/ddl/schema.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* A target's relations $2 are ours once the ledger has that target $1; they commit together. The
 * stage is only a cache, so its relations $3 are known by their shape. */
static const char TAKEN[] =
    "SELECT pg_describe_object(c.tableoid, c.oid, 0)\n"
    "  FROM unnest($1::text[], $2::text[]) n(target, name) JOIN pg_class c ON oid = to_regclass(name)\n"
    " WHERE target <> ALL ({known})\n"
    "UNION ALL\n"
    "SELECT pg_describe_object(c.tableoid, c.oid, 0)\n"
    "  FROM unnest($3::text[]) name JOIN pg_class c ON oid = to_regclass(name)\n"
    " WHERE (relpersistence <> 'u' AND relkind <> 'v')\n"
    "    OR NOT ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid)\n"
    "           @> ARRAY['load_dts', 'extract_dts', 'record_source', 'batch_id']::name[]";

static const char CLOSED[] =
    "SELECT nspname FROM pg_namespace n\n"
    " WHERE nspname = ANY ($1) AND NOT has_schema_privilege(n.oid, 'CREATE')\n"
    "   AND NOT EXISTS (SELECT FROM pg_class\n"
    "                    WHERE relnamespace = n.oid AND relname = ANY ($2)) ORDER BY 1";

static bool advise_prefix(const char *other_way, dv_error *err)
{
    error_detail(err, "Nothing was changed.");
    return error_hint(err,
                      "A new warehouse gets schemas of its own with \"schema_prefix = dv_\" under "
                      "[warehouse]. Or %s.",
                      other_way);
}

/* An administrator may have made the schemas for us. One that has a target is in use already. */
static bool check_schemas(const warehouse *w, arena *a, names schemas, dv_error *err)
{
    names targets = {0};
    for (size_t i = 0; w->exists && i < w->model->target_count; i++)
        names_add(a, &targets, w->model->targets[i].table);
    const db_rows *closed = db_query(
        w->conn, a, CLOSED, DB_ARGS(db_array_text(a, schemas), db_array_text(a, targets)), err);
    if (!closed || closed->count == 0)
        return closed != NULL;
    error_set(err, DV_USAGE, "schema \"%s\" exists already, and this role may not create in it",
              db_text(closed, 0, 0));
    return advise_prefix("grant CREATE on the schema, if it is meant for dvload", err);
}

/* None if the target is where it belongs. */
static names names_after_move(arena *a, const target *t)
{
    if (text_equal(t->schema, t->configured_schema))
        return (names){0};
    target moved = *t;
    moved.schema = t->configured_schema;
    names relations = satellite_view_names(a, &moved);
    names_add(a, &relations, sql_quote_table(a, moved.schema, t->table));
    return relations;
}

bool schema_check_names(const warehouse *w, arena *a, dv_error *err)
{
    const model *m = w->model;
    names schemas = w->exists ? (names){0} : model_schemas(a, m);
    for (size_t i = 0; i < m->target_count; i++)
        names_add_new(a, &schemas, m->targets[i].configured_schema);
    if (!check_schemas(w, a, schemas, err))
        return false;
    names targets = {0};
    names relations = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        const tables all = target_tables(a, m, t, (names){0});
        names own = satellite_view_names(a, t);
        for (size_t i = 0; i < all.count; i++)
            names_add(a, &own, all.items[i].quoted);
        for (size_t i = 0; i < own.count; i++) {
            names_add(a, &targets, t->table);
            names_add(a, &relations, own.items[i]);
        }
        const names after_move = names_after_move(a, t);
        for (size_t i = 0; i < after_move.count; i++) {
            names_add(a, &targets, "");
            names_add(a, &relations, after_move.items[i]);
        }
    }
    names stages = {0};
    for (size_t i = 0; i < m->source_count; i++)
        names_add(a, &stages, sql_quote_table(a, m->stage_schema, m->sources[i].name));
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "known",
                      w->exists ? "SELECT target FROM {ledger}.targets" : "ARRAY[]::text[]");
    const db_rows *taken = sql_query(
        w->conn, q, TAKEN,
        DB_ARGS(db_array_text(a, targets), db_array_text(a, relations), db_array_text(a, stages)),
        err);
    if (!taken || taken->count == 0)
        return taken != NULL;
    error_set(err, DV_USAGE, "%s exists already, and this warehouse did not create it",
              db_text(taken, 0, 0));
    return advise_prefix("rename it, or the section of the config that needs its name", err);
}
