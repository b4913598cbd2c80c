#include "vault/target/mart.h"

#include "vault/load/job.h"
#include "vault/target/target_ops.h"

const char *mart_key_column(arena *a, const char *name)
{
    return arena_printf(a, "%s_sk", name);
}

diff_spec mart_spec(const task *t)
{
    diff_spec spec = {.q = t->q,
                      .key = t->feed->key,
                      .is_historic = true,
                      .has_lower_case = !t->job->key_summaries[t->feed->key].unfolded};
    row_values_add_key(t, &spec.values);
    row_values_add_columns(t, &spec.values, t->stored);
    return spec;
}

void mart_bind_before_images(const task *t, sql *q)
{
    sql_bind_sql(q, "before_images", task_auxiliary_table(t, BEFORE_IMAGES_SUFFIX)->quoted);
    sql_bind_list(q, "all_columns", t->state.columns, (names){0});
}

static bool repoint_each(job *j, names dimensions, dv_error *err)
{
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (names_have(dimensions, t->target->table) &&
            !fact_repoint(t, (dimension_shift){.lost_versions = true}, err))
            return false;
    return true;
}

bool mart_repoint_all(const warehouse *w, arena *a, names dimensions, dv_error *err)
{
    names targets = {0};
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++)
        if (target_ops_of(t)->has_surrogate_key || target_ops_of(t)->joins_dimensions)
            names_add(a, &targets, t->table);
    if (targets.count == 0 || dimensions.count == 0)
        return true;
    job *j = job_new(w, a, NULL, NULL, targets, err);
    if (!j)
        return false;
    const bool ok = repoint_each(j, dimensions, err);
    job_free(j);
    return ok;
}
