#include "vault/widen.h"

#include "vault/kind.h"
#include "vault/locks.h"
#include "vault/satellite.h"

bool widen_is_needed(const task *t)
{
    return names_without(t->a, t->tables.items[0].columns, t->state.columns).count > 0;
}

bool widen_affects_readers(const job *j)
{
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (widen_is_needed(t) && t->state.written > 0)
            return true;
    return false;
}

static bool widen(task *t, dv_error *err)
{
    const warehouse *w = t->job->w;
    const names present = t->state.columns;
    const kind *k = kind_of(t->target);
    t->state.columns = names_union(t->a, present, t->tables.items[0].columns);
    names in_images = names_union(t->a, present, (names){0});
    names_add(t->a, &in_images, "_changed_by");
    if (!table_widen(w, t->a, &t->tables.items[0], present, err))
        return false;
    if (t->tables.items[0].role == TABLE_MUTABLE &&
        !table_widen(w, t->a, &t->tables.items[1], in_images, err))
        return false;
    return !k->views || t->job->replay || k->views(w, t->a, t->target, t->state.columns, err);
}

/* All at once, so that none is held while another is waited for. */
static bool lock_all(const job *j, step_costs *costs, dv_error *err)
{
    names relations = {0};
    const char *first = NULL;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        if (!widen_is_needed(t))
            continue;
        first = first ? first : t->target->table;
        names_add(j->a, &relations, t->tables.items[0].quoted);
        if (t->tables.items[0].role == TABLE_MUTABLE)
            names_add(j->a, &relations, t->tables.items[1].quoted);
        if (!j->replay)
            relations = names_union(j->a, relations, satellite_view_names(j->a, t->target));
    }
    if (!first)
        return true;
    const meter started = meter_start(j->w->conn);
    warehouse_step(j->w, j->batch, "lock", first);
    if (!locks_take(j->w, j->a, relations, err))
        return false;
    meter_add(j->a, costs, meter_stop(&started, "lock", first, 0));
    return true;
}

bool widen_targets(const job *j, step_costs *costs, dv_error *err)
{
    if (!lock_all(j, costs, err))
        return false;
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (widen_is_needed(t) && !widen(t, err))
            return error_context(err, "could not add columns to %s", t->target->table);
    return true;
}
