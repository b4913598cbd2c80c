#include "vault/target/mart.h"

/* A row that this batch itself wrote is simply deleted by an undo. */
static const char IMAGES[] =
    "INSERT INTO {images} (_changed_by, {all_columns})\n"
    "SELECT {batch_id}, {all_columns:c.%} FROM {table} c\n"
    " WHERE {condition} AND c.batch_id <> {batch_id}";

const char *mart_key_column(arena *a, const char *name)
{
    return arena_printf(a, "%s_sk", name);
}

diff_spec mart_spec(const task *t)
{
    const names key = t->target->key_columns;
    diff_spec spec = {.key = t->feed->key,
                      .historic = true,
                      .spelled = key,
                      .folded = !t->job->census[t->feed->key].unfolded};
    for (size_t i = 0; i < key.count; i++)
        row_values_add(t->a, &spec.values, key.items[i],
                       row_values_key_part(t, spec.key, key.items[i], false));
    row_values_add_columns(t, &spec.values, t->stored);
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

bool mart_repoint_all(const warehouse *w, arena *a, names dimensions, dv_error *err)
{
    names targets = {0};
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++)
        if (t->kind == TARGET_DIMENSION || t->kind == TARGET_FACT)
            names_add(a, &targets, t->table);
    if (targets.count == 0 || dimensions.count == 0)
        return true;
    job *j = job_new(w, a, NULL, NULL, targets, err);
    bool ok = j != NULL;
    for (size_t i = 0; ok && i < j->task_count; i++)
        ok = !names_have(dimensions, targets.items[i]) ||
             fact_repoint(&j->tasks[i], (dimension_shift){.lost_versions = true}, err);
    if (!ok)
        db_rollback(w->conn);
    job_free(j);
    return ok;
}
