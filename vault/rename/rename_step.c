#include "vault/rename/rename_step.h"

#include "common/db/transaction.h"
#include "vault/rename/rename_plan.h"
#include "vault/target/target_ops.h"

void rename_step_compare(arena *a, name_changes *changes, const char *before, const char *after)
{
    if (text_equal(before, after) || names_have(changes->from, before))
        return;
    names_add(a, &changes->from, before);
    names_add(a, &changes->to, after);
}

name_changes rename_step_columns(const rename_step *step, arena *a, size_t target_index)
{
    const model *old = step->before->model;
    const tables before = target_tables(a, old, &old->targets[target_index], (names){0});
    const tables after =
        target_tables(a, step->after, &step->after->targets[target_index], (names){0});
    const names from = before.items[0].columns;
    const names to = after.items[0].columns;
    name_changes changes = {0};
    for (size_t i = 0; i < from.count && i < to.count; i++)
        rename_step_compare(a, &changes, from.items[i], to.items[i]);
    return changes;
}

name_changes rename_step_stage_columns(const rename_step *step, arena *a, size_t source_index)
{
    const source *before = &step->before->model->sources[source_index];
    const source *after = &step->after->sources[source_index];
    name_changes changes = {0};
    for (size_t i = 0; i < before->key_count; i++)
        rename_step_compare(a, &changes, before->keys[i].name, after->keys[i].name);
    for (size_t i = 0; i < before->feed_count; i++)
        for (size_t p = 0; p < before->feeds[i].target->payload_count; p++)
            rename_step_compare(a, &changes, before->feeds[i].target->payloads[p].name,
                                after->feeds[i].target->payloads[p].name);
    return changes;
}

static bool rename_all(const rename_step *step, arena *a, dv_error *err)
{
    const warehouse *w = step->before;
    const db_rows *targets =
        warehouse_query(w, a, "SELECT target FROM {ledger}.targets", DB_NO_ARGS, err);
    if (!targets || !ledger_save_renames(w, step->log, !step->follows_archive, err))
        return false;
    const names stored = {targets->cells, targets->count};
    if (!step->follows_archive && !rename_baseline(step, a, err))
        return false;
    if (!rename_ledger(step, a, stored, err))
        return false;
    return rename_tables(step, a, stored, err);
}

bool rename_step_commit(const rename_step *step, arena *a, dv_error *err)
{
    const warehouse *w = step->before;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    const bool ok = rename_all(step, a, err);
    if (transaction_end(w->conn, ok, err))
        return true;
    names texts = {0};
    for (size_t i = 0; i < step->list.count; i++)
        names_add(a, &texts, rename_plan_text(a, step->list.items[i]));
    return error_context(err, "could not rename %s", names_join(a, texts, ", "));
}
