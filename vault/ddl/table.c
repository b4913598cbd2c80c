#include "vault/ddl/table.h"

#include "common/db/citus.h"

static const char DESCRIBE[] =
    "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute\n"
    " WHERE attrelid = " SQL_FIND_RELATION("$1") " AND attnum > 0\n"
    "   AND NOT attisdropped ORDER BY attnum";

static const char CREATE_LIKE[] =
    "CREATE TABLE {copy} (LIKE {original} INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING INDEXES)";

static table *append(arena *a, tables *list, const char *schema, const char *name, table_role role)
{
    table *t = &list->items[list->count++];
    *t = (table){
        .role = role, .schema = schema, .name = name, .quoted = sql_quote_table(a, schema, name)};
    return t;
}

table *table_own(arena *a, tables *list, const target *t, table_role role)
{
    table *own = append(a, list, t->schema, t->table, role);
    own->distribution_column = t->hash_key;
    return own;
}

/* Retired surrogate keys outlive a rebuild of their dimension, and so never move. */
static const char *auxiliary_schema(const model *m, const target *t, const char *suffix)
{
    return text_equal(suffix, FORMER_KEYS_SUFFIX) ? m->ledger_schema : t->auxiliary_schema;
}

table *table_auxiliary(arena *a, tables *list, const model *m, const target *t, const char *suffix,
                       table_role role)
{
    table *auxiliary = append(a, list, auxiliary_schema(m, t, suffix),
                              arena_printf(a, "%s_%s", t->table, suffix), role);
    auxiliary->distribution_column = list->items[0].distribution_column ? "_hk" : NULL;
    return auxiliary;
}

const char *table_auxiliary_name(arena *a, const model *m, const target *t, const char *suffix)
{
    return sql_quote_table(a, auxiliary_schema(m, t, suffix),
                           arena_printf(a, "%s_%s", t->table, suffix));
}

void table_column(arena *a, table *t, const char *name, const char *type, const char *ghost)
{
    names_add(a, &t->columns, name);
    names_add(a, &t->types, type);
    if (ghost) {
        names_add(a, &t->ghost_columns, name);
        names_add(a, &t->ghost_values, ghost);
    }
}

void table_source_columns(arena *a, table *t, const source *s, names columns)
{
    for (size_t i = 0; i < columns.count; i++)
        if (!names_have(t->columns, columns.items[i]))
            table_column(a, t, columns.items[i], value_sql_type(model_type(s, columns.items[i])),
                         NULL);
}

void table_load_columns(arena *a, table *t)
{
    table_column(a, t, "load_dts", value_sql_type(TYPE_TIMESTAMP), "{ghost_dts}");
    table_column(a, t, "record_source", value_sql_type(TYPE_TEXT), "'dvload'");
    table_column(a, t, "batch_id", "bigint", "0");
}

void table_before_images(arena *a, tables *list, const model *m, const target *t)
{
    const table *own = &list->items[0];
    table *before_images =
        table_auxiliary(a, list, m, t, BEFORE_IMAGES_SUFFIX, TABLE_BEFORE_IMAGES);
    before_images->distribution_column = own->distribution_column;
    table_column(a, before_images, "_changed_by", "bigint", NULL);
    for (size_t i = 0; i < own->columns.count; i++)
        table_column(a, before_images, own->columns.items[i], own->types.items[i], NULL);
}

static sql *bind_table(arena *a, const sql *parent, const table *t)
{
    sql *q = sql_new(a, parent);
    sql_bind_sql(q, "table", t->quoted);
    sql_bind_list(q, "columns", t->columns, t->types);
    return q;
}

/* No table's name has a colon, so no table can take an index's name. */
table_keys table_list_keys(arena *a, const table *t)
{
    table_keys keys = {0};
    if (t->key.count > 0)
        keys.items[keys.count++] =
            (table_key){t->quoted, arena_printf(a, "%s:key", t->name), "PRIMARY KEY", t->key};
    if (t->second_key.count > 0)
        keys.items[keys.count++] =
            (table_key){t->quoted, arena_printf(a, "%s:find", t->name), "UNIQUE", t->second_key};
    return keys;
}

const char *table_add_keys_sql(arena *a, const table *t)
{
    const table_keys keys = table_list_keys(a, t);
    names statements = {0};
    for (const table_key *key = keys.items; key < keys.items + keys.count; key++) {
        names columns = {0};
        for (size_t i = 0; i < key->columns.count; i++)
            names_add(a, &columns, sql_quote(a, key->columns.items[i]));
        names_add(a, &statements,
                  arena_printf(a, "ALTER TABLE %s ADD CONSTRAINT %s %s (%s)", t->quoted,
                               sql_quote(a, key->name), key->kind, names_join(a, columns, ", ")));
    }
    return names_join(a, statements, "; ");
}

const char *table_drop_keys_sql(arena *a, const table *t)
{
    const table_keys keys = table_list_keys(a, t);
    names clauses = {0};
    for (size_t i = 0; i < keys.count; i++)
        names_add(a, &clauses,
                  arena_printf(a, "DROP CONSTRAINT %s", sql_quote(a, keys.items[i].name)));
    return arena_printf(a, "ALTER TABLE %s %s", t->quoted, names_join(a, clauses, ", "));
}

bool table_add_ghost(const warehouse *w, arena *a, const table *t, dv_error *err)
{
    if (t->ghost_columns.count == 0)
        return true;
    sql *q = bind_table(a, w->names, t);
    sql_bind_list(q, "columns", t->ghost_columns, (names){0});
    sql_bind_template(q, "values", names_join(a, t->ghost_values, ", "));
    return sql_run(w->conn, q,
                   "INSERT INTO {table} ({columns}) VALUES ({values}) ON CONFLICT DO NOTHING",
                   DB_NO_ARGS, err);
}

bool table_create(const warehouse *w, arena *a, const table *t, dv_error *err)
{
    sql *q = bind_table(a, w->names, t);
    sql_bind_template(q, "create",
                      t->has_spare_room
                          ? "CREATE TABLE {table} ({columns:% @}) WITH (fillfactor = 85)"
                          : "CREATE TABLE {table} ({columns:% @})");
    /* Under a publication, a table with neither refuses UPDATE and DELETE. */
    if (t->key.count > 0)
        sql_bind_sql(q, "identify", table_add_keys_sql(a, t));
    else
        sql_bind_template(q, "identify", "ALTER TABLE {table} REPLICA IDENTITY FULL");
    if (!sql_run(w->conn, q, "{create}; {identify}", DB_NO_ARGS, err) ||
        !citus_distribute(w->conn, a, w->model, t->quoted, t->distribution_column, err))
        return false;
    return table_add_ghost(w, a, t, err);
}

void table_ask_for_description(const warehouse *w, const char *quoted)
{
    db_ask_ahead(w->conn, DESCRIBE, DB_ARGS(quoted));
}

bool table_describe(const warehouse *w, arena *a, const char *quoted, names *columns, names *types,
                    dv_error *err)
{
    const db_rows *rows = db_query(w->conn, a, DESCRIBE, DB_ARGS(quoted), err);
    *columns = *types = (names){0};
    for (size_t i = 0; rows && i < rows->count; i++) {
        names_add(a, columns, db_text(rows, i, 0));
        names_add(a, types, db_text(rows, i, 1));
    }
    return rows != NULL;
}

bool table_add_columns(const warehouse *w, arena *a, const table *t, names present, dv_error *err)
{
    table added = {.name = t->name, .quoted = t->quoted};
    for (size_t i = 0; i < t->columns.count; i++)
        if (!names_have(present, t->columns.items[i]))
            table_column(a, &added, t->columns.items[i], t->types.items[i], NULL);
    if (added.columns.count == 0)
        return true;
    return sql_run(w->conn, bind_table(a, w->names, &added),
                   "ALTER TABLE {table} {columns:ADD COLUMN % @}", DB_NO_ARGS, err);
}

bool table_copy(const warehouse *w, arena *a, const char *original, const table *copy,
                dv_error *err)
{
    names columns;
    names types;
    if (!table_describe(w, a, original, &columns, &types, err))
        return false;
    if (columns.count == 0)
        return true;
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "copy", copy->quoted);
    sql_bind_sql(q, "original", original);
    if (!sql_run(w->conn, q, CREATE_LIKE, DB_NO_ARGS, err) ||
        !citus_distribute(w->conn, a, w->model, copy->quoted, copy->distribution_column, err))
        return false;
    return sql_run(w->conn, q, "INSERT INTO {copy} TABLE {original}", DB_NO_ARGS, err);
}
