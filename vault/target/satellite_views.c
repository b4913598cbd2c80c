#include "vault/target/satellite_views.h"

#include "common/db/citus.h"
#include "vault/rebuild/carry_over.h"
#include "vault/target/target_ops.h"

static const char *const SUFFIXES[] = {"current", "history"};

/* A later set of rows is represented by its first. Otherwise each row of a key's current set would
 * be compared with all the others. */
static const char VIEWS[] =
    "CREATE OR REPLACE VIEW {current} {current_options} AS\n"
    "SELECT s.{hk}{,key:@ AS %}, s.load_dts, s.hashdiff, s.extract_dts, s.record_source,\n"
    "       s.batch_id{,values:@ AS %}\n"
    "  FROM {table} s JOIN {parent} p ON p.{hk} = s.{hk} {joins}\n"
    " WHERE s.batch_id <> 0 AND NOT s.is_deleted\n"
    "   AND NOT EXISTS (SELECT FROM {table} n\n"
    "                    WHERE n.{hk} = s.{hk} AND n.load_dts > s.load_dts{is_first});\n"
    "CREATE OR REPLACE VIEW {history} {history_options} AS\n"
    "SELECT s.{hk}{,key:@ AS %}, s.load_dts,\n"
    "       (SELECT coalesce(min(n.load_dts), {open_end}) FROM {table} n\n"
    "         WHERE n.{hk} = s.{hk} AND n.load_dts > s.load_dts) AS load_end_dts,\n"
    "       s.hashdiff, s.is_deleted, s.extract_dts, s.record_source, s.batch_id{,values:@ AS %}\n"
    "  FROM {table} s JOIN {parent} p ON p.{hk} = s.{hk} {joins}\n"
    " WHERE s.batch_id <> 0";

/* Takes the name if it is free, or else the next best. */
static void add_named(arena *a, value_list *list, names taken, const char *name, const char *other,
                      const char *alias, const char *column)
{
    const char *const choices[] = {name, other};
    const char *chosen = arena_printf(a, "column_%s", text_digest(a, other));
    for (size_t i = COUNT_OF(choices); i-- > 0;)
        if (strlen(choices[i]) <= 63 && !names_have(list->columns, choices[i]) &&
            !names_have(taken, choices[i]))
            chosen = choices[i];
    row_values_add(a, list, chosen, arena_printf(a, "%s.%s", alias, sql_quote(a, column)));
}

business_key satellite_business_key(arena *a, const model *m, const target *parent)
{
    value_list values = {0};
    buffer joins = {0};
    for (size_t r = 0; r < parent->role_count; r++) {
        const link_role *role = &parent->roles[r];
        const char *hash_key = target_role_column(a, role->name);
        const char *alias = arena_printf(a, "h%zu", r);
        const char *hub = sql_quote_table(a, role->hub->schema, role->hub->table);
        /* On a cluster a link's hubs live elsewhere. */
        buffer_printf(&joins, "\n  JOIN %s %s ON %s.%s = p.%s", citus_whole(a, m, hub), alias,
                      alias, sql_quote(a, role->hub->hash_key), sql_quote(a, hash_key));
        for (size_t i = 0; i < role->hub->key_columns.count; i++) {
            const char *column = role->hub->key_columns.items[i];
            const char *prefixed = arena_printf(a, "%s_%s", role->name, column);
            add_named(a, &values, parent->key_columns,
                      text_equal(role->name, role->hub->name) ? column : prefixed, prefixed, alias,
                      column);
        }
    }
    for (size_t i = 0; i < parent->key_columns.count; i++) {
        const char *column = parent->key_columns.items[i];
        add_named(a, &values, (names){0}, column, column, "p", column);
    }
    return (business_key){values, buffer_finish(&joins, a)};
}

names satellite_source_columns(arena *a, const target *t, names columns)
{
    const char *own[] = {t->hash_key,   "load_dts",      "hashdiff", "is_deleted",
                         "extract_dts", "record_source", "batch_id"};
    return names_without(a, columns, (names){own, COUNT_OF(own)});
}

static const char *view_name(arena *a, const char *schema, const target *t, const char *suffix)
{
    return sql_quote_table(a, schema, arena_printf(a, "%s_%s", t->table, suffix));
}

bool satellite_views_in(const warehouse *w, arena *a, const target *t, const char *schema,
                        names columns, dv_error *err)
{
    const business_key key = satellite_business_key(a, w->model, t->parent);
    const names stored = satellite_source_columns(a, t, columns);
    value_list values = {0};
    for (size_t i = 0; i < stored.count; i++)
        add_named(a, &values, key.values.columns, stored.items[i],
                  arena_printf(a, "%s_src", stored.items[i]), "s", stored.items[i]);
    sql *q = sql_new(a, w->names);
    sql_bind_table(q, "table", t->schema, t->table);
    sql_bind_table(q, "parent", t->parent->schema, t->parent->table);
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        const char *view = view_name(a, schema, t, SUFFIXES[i]);
        const char *options = carry_over_view_options(w, a, view, err);
        if (!options)
            return false;
        sql_bind_sql(q, SUFFIXES[i], view);
        sql_bind_sql(q, arena_printf(a, "%s_options", SUFFIXES[i]), options);
    }
    sql_bind_name(q, "hk", t->hash_key);
    sql_bind_list(q, "key", key.values.columns, key.values.expressions);
    sql_bind_list(q, "values", values.columns, values.expressions);
    sql_bind_sql(q, "joins", key.joins);
    sql_bind_sql(q, "is_first", t->multi_active ? " AND n.sub_sequence = 1" : "");
    return sql_run(w->conn, q, VIEWS, DB_NO_ARGS, err);
}

bool satellite_views(const warehouse *w, arena *a, const target *t, names columns, dv_error *err)
{
    return satellite_views_in(w, a, t, t->schema, columns, err);
}

names satellite_view_suffixes(arena *a)
{
    names suffixes = {0};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
        names_add(a, &suffixes, SUFFIXES[i]);
    return suffixes;
}

names satellite_view_names(arena *a, const target *t)
{
    names views = {0};
    for (size_t i = 0; target_ops_of(t)->views && i < COUNT_OF(SUFFIXES); i++)
        names_add(a, &views, view_name(a, t->schema, t, SUFFIXES[i]));
    return views;
}
