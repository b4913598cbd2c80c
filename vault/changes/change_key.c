#include "vault/changes/change_key.h"

#include "common/db/citus.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"

const char *change_key_id(arena *a, const target *t)
{
    return target_ops_of(t)->has_surrogate_key ? mart_key_column(a, t->name) : t->hash_key;
}

/* The key comes first, but for a satellite's hash key, and ends at the first of dvload's times. */
names change_key_columns(arena *a, const target *t, names stored)
{
    const target_ops *ops = target_ops_of(t);
    const char *end = "extract_dts";
    if (ops->adds_versions)
        end = "load_dts";
    else if (ops->has_surrogate_key)
        end = "valid_from";
    names key = {0};
    for (size_t i = ops->has_parent_key; i < stored.count && !text_equal(stored.items[i], end); i++)
        if (stored.items[i][0] != '_')
            names_add(a, &key, stored.items[i]);
    return key;
}

const char *change_key_json(arena *a, const model *m, const char *row, names columns)
{
    if (citus_traits(m)->names_fields)
        return arena_printf(a, "row_to_json(%s)::text", row);
    names members = {0};
    for (size_t i = 0; i < columns.count; i++)
        names_add(a, &members,
                  arena_printf(
                      a, "to_json(%s::text)::text || ':' || coalesce(to_json(%s.%s)::text, 'null')",
                      sql_quote_literal(a, columns.items[i]), row, sql_quote(a, columns.items[i])));
    return arena_printf(a, "('{' || array_to_string(ARRAY[%s]::text[], ',') || '}')",
                        names_join(a, members, ", "));
}

void change_key_bind(arena *a, const model *m, sql *q, const target *t, names key_columns)
{
    sql_bind_list(q, "key_columns", key_columns, (names){0});
    sql_bind_sql(q, "id", arena_printf(a, "s.%s", sql_quote(a, change_key_id(a, t))));
    sql_bind_sql(q, "key", change_key_json(a, m, "_k", key_columns));
    sql_bind_template(q, "key_join", "CROSS JOIN LATERAL (SELECT {key_columns:s.%}) _k");
}
