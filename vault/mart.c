#include "vault/mart.h"

/* A row that this batch itself wrote is simply deleted by an undo. */
static const char IMAGES[] =
    "INSERT INTO {images} (_changed_by, {all_columns})\n"
    "SELECT {batch_id}, {all_columns:c.%} FROM {table} c\n"
    " WHERE {condition} AND c.batch_id <> {batch_id}";

const char *mart_key_column(arena *a, const char *name)
{
    return arena_printf(a, "%s_sk", name);
}

version_spec mart_spec(const task *t)
{
    const names key = t->target->key_columns;
    version_spec spec = {.key = t->feed->key,
                         .historic = true,
                         .spelled = key,
                         .folded = !t->job->census[t->feed->key].unfolded};
    for (size_t i = 0; i < key.count; i++)
        values_add(t->a, &spec.values, key.items[i],
                   values_key_part(t, spec.key, key.items[i], false));
    values_add_columns(t, &spec.values, t->stored);
    return spec;
}

bool mart_keep_images(task *t, const sql *q, const char *condition, dv_error *err)
{
    sql *own = sql_new(t->a, q);
    sql_bind_sql(own, "images", t->tables.items[1].quoted);
    sql_bind_list(own, "all_columns", t->state.columns, (names){0});
    sql_bind_template(own, "condition", condition);
    return task_query(t, own, IMAGES, err) != NULL;
}
