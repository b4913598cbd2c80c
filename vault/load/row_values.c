/* SQL for the values of a staged row. */
#include "common/types/hash_sql.h"
#include "vault/load/diff.h"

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
    return j->census[key].tidy ? value : hash_sql_tidy(t->a, j->w->model->hash, value);
}

const char *row_values_hash_key(const task *t, size_t key)
{
    dv_error unused = {0};
    sql *q = sql_new(t->a, t->q);
    sql_bind_name(q, "key", t->job->source->keys[key].name);
    return sql_render(q, "coalesce({key}, {ghost})", &unused);
}
