#include "vault/diff/row_values.h"

#include "common/types/hash_sql.h"

void row_values_add(arena *a, value_list *list, const char *column, const char *expression)
{
    names_add(a, &list->columns, column);
    names_add(a, &list->expressions, expression);
}

const char *row_values_typed(arena *a, const source *s, const char *column)
{
    const size_t index = model_type_index(s, column);
    return index == NOT_FOUND ? sql_quote(a, column) : arena_printf(a, "_t%zu", index);
}

void row_values_add_columns(const task *t, value_list *list, names columns)
{
    for (size_t i = 0; i < columns.count; i++)
        if (!names_have(list->columns, columns.items[i]))
            row_values_add(t->a, list, columns.items[i],
                           row_values_typed(t->a, t->job->source, columns.items[i]));
}

const char *row_values_key_part(const task *t, size_t key, const char *column, bool as_text)
{
    const job *j = t->job;
    const value_type type = model_type(j->source, column);
    const char *value = row_values_typed(t->a, j->source, column);
    if (type != TYPE_TEXT)
        return as_text ? value_canonical_sql(t->a, type, value) : value;
    return j->key_summaries[key].tidy ? value : hash_sql_tidy(t->a, j->w->model->hash, value);
}

void row_values_add_key(const task *t, value_list *list)
{
    const names key = t->target->key_columns;
    for (size_t i = 0; i < key.count; i++)
        row_values_add(t->a, list, key.items[i],
                       row_values_key_part(t, t->feed->key, key.items[i], false));
}

bool row_values_add_hash_key(const task *t, value_list *list, const char *column, size_t key,
                             dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_name(q, "key", t->job->source->keys[key].name);
    const char *value = sql_render(q, "coalesce({key}, {ghost})", err);
    if (!value)
        return false;
    row_values_add(t->a, list, column, value);
    return true;
}

const char *row_values_is_delete(arena *a, const source *s)
{
    if (!s->delete_column)
        return "false";
    const value_type type = model_type(s, s->delete_column);
    const char *column = row_values_typed(a, s, s->delete_column);
    if (type == TYPE_TEXT)
        return arena_printf(a, "btrim(%s) IS NOT DISTINCT FROM %s", column,
                            sql_quote_literal(a, s->delete_value));
    return arena_printf(a, "%s IS NOT DISTINCT FROM %s::%s", column,
                        sql_quote_literal(a, s->delete_canonical), value_sql_type(type));
}

/* Several columns make one array of numbers, in which a date or time is its seconds since 1970 and
 * then its microseconds. Before PostgreSQL 14, extract is too coarse to give both at once. */
const char *row_values_order(arena *a, const source *s)
{
    if (s->order_columns.count == 1)
        return row_values_typed(a, s, s->order_by);
    names numbers = {0};
    for (size_t i = 0; i < s->order_columns.count; i++) {
        const value_type type = model_type(s, s->order_columns.items[i]);
        const char *value = row_values_typed(a, s, s->order_columns.items[i]);
        if (type == TYPE_DATE)
            value = arena_printf(a, "extract(epoch FROM %s)::bigint, 0", value);
        else if (type == TYPE_TIMESTAMP)
            value = arena_printf(a,
                                 "extract(epoch FROM date_trunc('second', %s))::bigint, "
                                 "mod(extract(microseconds FROM %s)::bigint, 1000000)",
                                 value, value);
        names_add(a, &numbers, value);
    }
    return arena_printf(a, "ARRAY[%s]::numeric[]", names_join(a, numbers, ", "));
}

const char *row_values_order_time(const source *s)
{
    const value_type type = s->order_by ? model_type(s, s->order_by) : TYPE_TEXT;
    if (type != TYPE_DATE && type != TYPE_TIMESTAMP)
        return NULL;
    if (s->order_columns.count == 1)
        return "_order::timestamptz";
    return "to_timestamp(_order[1]::float8) + _order[2]::integer * interval '1 microsecond'";
}

const char *row_values_order_type(const source *s)
{
    return s->order_columns.count == 1 ? value_sql_type(model_type(s, s->order_by)) : "numeric[]";
}
