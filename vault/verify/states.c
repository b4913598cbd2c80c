#include "vault/verify/states.h"

#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

static const char NEW_KEYS[] =
    "SELECT p.{hk}, {key}, p._values, false, false, false, NULL, NULL\n"
    "  FROM (SELECT *, {values} AS _values FROM {table} s WHERE batch_id = {batch_id}) p {joins}\n"
    " ORDER BY {order:@}, p.{hk}";

const char *states_json_object(arena *a, names columns, names texts)
{
    return arena_printf(a, "json_object(%s::text[], ARRAY[%s]::text[])",
                        sql_quote_literal(a, db_array_text(a, columns)),
                        names_join(a, texts, ", "));
}

/* `key` ends with the key columns of `t` itself; any before them are hubs', and so text. Text sorts
 * by its bytes, so that the order is the same on every server. Citus would mistake the type of a
 * varchar that is only cast, hence the empty string. */
static void bind_key(const states_query *s, const target *t, value_list key)
{
    arena *a = s->a;
    const size_t first_own = key.columns.count - t->key_columns.count;
    names texts = {0};
    names order = {0};
    for (size_t i = 0; i < key.columns.count; i++) {
        value_type type = TYPE_TEXT;
        if (i >= first_own && !target_ops_of(t)->has_text_key)
            type = model_type(t->feeds[0]->source, t->key_columns.items[i - first_own]);
        const char *value = key.expressions.items[i];
        names_add(a, &texts, value_canonical_sql(a, type, value));
        names_add(a, &order,
                  type == TYPE_TEXT ? arena_printf(a, "(%s || '') COLLATE \"C\"", value) : value);
    }
    sql_bind_sql(s->q, "key", states_json_object(a, key.columns, texts));
    sql_bind_list(s->q, "order", key.columns, order);
}

void states_bind_business_key(const states_query *s, const target *hub_or_link)
{
    const business_key key = satellite_business_key(s->a, s->m, hub_or_link);
    bind_key(s, hub_or_link, key.values);
    sql_bind_sql(s->q, "joins", key.joins);
}

const char *states_of_new_keys(const states_query *s)
{
    states_bind_business_key(s, s->target);
    return NEW_KEYS;
}

void states_bind_both_sides(const states_query *s)
{
    const names columns = s->target->key_columns;
    value_list key = {0};
    for (size_t i = 0; i < columns.count; i++)
        row_values_add(s->a, &key, columns.items[i], sql_quote(s->a, columns.items[i]));
    bind_key(s, s->target, key);
    sql_bind_list(s->q, "columns", s->columns, (names){0});
    sql_bind_sql(s->q, "before_images",
                 table_auxiliary_name(s->a, s->m, s->target, BEFORE_IMAGES_SUFFIX));
}
