#include "vault/replay/redo.h"
#include "vault/baseline/baseline_restore.h"

#include "common/settings/read_settings.h"
#include "stage/archive/archive.h"
#include "vault/guard/guards.h"
#include "vault/replay/recover_baseline.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/replay/undo.h"
#include "vault/stage_one/stage_task.h"
#include "vault/target/target_ops.h"

static const char ROLLED_BACK[] =
    "SELECT batch_id FROM {ledger}.batches WHERE source = $1 AND status = 'rolled_back'";

bool redo_check_settings(arena *a, const model *m, batches ledger, const replay_plan *plan,
                         dv_error *err)
{
    const int64_t last_id = ledger_last_id(ledger);
    bool *is_read = ARENA_NEW(a, bool, (size_t)last_id + 1);
    for (size_t i = 0; i < plan->steps.count; i++)
        is_read[plan->steps.items[i].id] = true;
    for (size_t i = 0; i < plan->dropped.count; i++)
        is_read[plan->dropped.items[i].id] = plan->dropped.items[i].status == BATCH_REPLACED;
    batch *read = ARENA_NEW(a, batch, ledger.count);
    bool *replayed = ARENA_NEW(a, bool, ledger.count);
    size_t count = 0;
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        if (!b->loaded_before || !batch_is_in_force(b))
            continue;
        replayed[count] = is_read[b->id];
        read[count++] = *b;
    }
    return read_settings_check(a, m, read, count, replayed, err);
}

/* The first batch with a file that the archive lacks, or NULL. */
static const batch *find_unarchived(arena *a, const model *m, batches list, dv_error *err)
{
    for (const batch *b = list.items; b < list.items + list.count; b++)
        for (const batch_file *f = b->files; f < b->files + b->file_count; f++)
            if (batch_file_is_archived(f) && !archive_has(a, m, b->source, f) &&
                !archive_check(a, m, b->source, f, err))
                return b;
    return NULL;
}

bool redo_check_files(arena *a, const model *m, const replay_plan *plan, dv_error *err)
{
    const batch *step = find_unarchived(a, m, plan->steps, err);
    const batch *lost = step ? step : find_unarchived(a, m, plan->left_undone, err);
    if (!lost)
        return true;
    const char *id = text_number(a, lost->id);
    error_detail(err, "Batch %s could not be loaded again without it. Nothing was changed.", id);
    return error_hint(
        err,
        "Restore the file, or copy the delivered one to that path. To take the batch "
        "out of the history for good, %s.",
        step && plan->left_undone.count == 0
            ? arena_printf(a, "replay with \"--without %s\"", id)
            : arena_printf(a, "give \"dvload replay --from %s --without %s\"", id, id));
}

batches redo_joined(arena *a, batches first, batches second)
{
    batches both = {ARENA_NEW(a, batch, first.count + second.count), 0};
    for (size_t i = 0; i < first.count + second.count; i++)
        both.items[both.count++] = i < first.count ? first.items[i] : second.items[i - first.count];
    return both;
}

batches redo_undone(arena *a, const replay_plan *plan, const recovery *recovered)
{
    const batches planned = redo_joined(a, plan->restored, plan->undone);
    if (!recovered)
        return planned;
    batches undone = {0};
    for (const batch *b = planned.items; b < planned.items + planned.count; b++)
        if (b->load_dts != NO_INSTANT && b->load_dts < recovered->lacks_from)
            *ARENA_PUSH(a, undone.items, undone.count) = *b;
    for (size_t i = 0; i < recovered->stale.count; i++)
        *ARENA_PUSH(a, undone.items, undone.count) = recovered->stale.items[i];
    return undone;
}

/* A replay must start at the first of a source's rolled-back batches. */
static bool explain_rolled_back(const warehouse *w, arena *a, const batch *first, batch *b,
                                dv_error *err)
{
    dv_error why;
    error_set(&why, DV_BAD_INPUT, "\"%s\" was rolled back", b->files[0].name);
    error_hint(&why, "%s loads it again; \"dvload skip %s\" sets it aside.%s",
               guards_replay_command(a, first), text_number(a, b->id),
               model_source(w->model, b->source)->kind == SOURCE_FILES
                   ? " A corrected file with its name and date takes its place."
                   : "");
    batch_explain(a, b, &why);
    return ledger_save(w, b, err);
}

static bool mark_rolled_back(const warehouse *w, arena *a, batches left_undone,
                             const char *source_name, dv_error *err)
{
    batches earlier;
    if (!ledger_find(w, a, ROLLED_BACK, DB_ARGS(source_name), &earlier, err))
        return false;
    const batch *first = NULL;
    for (batch *b = left_undone.items; b < left_undone.items + left_undone.count; b++) {
        if (!text_equal(b->source, source_name))
            continue;
        first = first ? first : b;
        if (!batch_move(b, EVENT_ROLL_BACK, err) || !explain_rolled_back(w, a, first, b, err))
            return false;
    }
    for (batch *b = earlier.items; first && b < earlier.items + earlier.count; b++)
        if (!explain_rolled_back(w, a, first, b, err))
            return false;
    return true;
}

names redo_sources(arena *a, batches list)
{
    names sources = {0};
    for (size_t i = 0; i < list.count; i++)
        names_add_new(a, &sources, list.items[i].source);
    return sources;
}

/* Afterwards the ledger has as loaded just the batches that still have their rows. */
static bool record_undo(const warehouse *w, arena *a, const replay_plan *plan, dv_error *err)
{
    const names blocked = redo_sources(a, plan->left_undone);
    for (size_t i = 0; i < blocked.count; i++)
        if (!mark_rolled_back(w, a, plan->left_undone, blocked.items[i], err))
            return false;
    for (batch *b = plan->steps.items; b < plan->steps.items + plan->steps.count; b++)
        if (b->status == BATCH_LOADED &&
            (!batch_move(b, EVENT_ROLL_BACK, err) || !ledger_save(w, b, err)))
            return false;
    for (batch *b = plan->dropped.items; b < plan->dropped.items + plan->dropped.count; b++)
        if (!ledger_save(w, b, err))
            return false;
    const names reordered = redo_sources(a, plan->dropped);
    for (size_t i = 0; i < reordered.count; i++)
        if (!stage_task_reset_load_dts(w, a, reordered.items[i], err))
            return false;
    return true;
}

static bool carry_keys_over(const warehouse *w, arena *a, const redo_request *request,
                            names changed, names *saved, dv_error *err)
{
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++) {
        if (!target_ops_of(t)->has_surrogate_key)
            continue;
        if (request->recovery && !surrogate_keys_import(w, a, t, err))
            return false;
        if (!request->command || !names_have(changed, t->table))
            continue;
        names_add(a, saved, t->table);
        if (!surrogate_keys_export(w, a, t, err))
            return false;
    }
    return true;
}

/* A backup's pruned batches are compared with the journal's by their signatures. Their fingerprints
 * were taken against rows that may have come back otherwise. */
static bool sign_restored(const warehouse *w, batches restored, dv_error *err)
{
    for (size_t i = 0; i < restored.count; i++) {
        batch b = restored.items[i];
        const source *s = model_source_at(w->model, b.source, b.extract_dts);
        if (!s || (text_equal(b.signature, s->signature) && !b.fingerprint_file))
            continue;
        b.signature = s->signature;
        b.fingerprint_file = NULL;
        if (!ledger_save(w, &b, err))
            return false;
    }
    return true;
}

/* Adds what it restores to `undo`, so that all that is derived from it is worked out. */
static bool restore(const rebuild *rebuilt, arena *a, batches restored, undo_result *undo,
                    dv_error *err)
{
    const warehouse *w = rebuilt->building;
    if (restored.count == 0)
        return true;
    for (size_t i = 0; i < restored.count; i++)
        if (restored.items[i].extract_dts < undo->earliest)
            undo->earliest = restored.items[i].extract_dts;
    for (size_t i = 0; i < w->model->target_count; i++)
        names_add_new(a, &undo->changed, w->model->targets[i].table);
    if (!baseline_restore(w, a, restored, rebuilt->private_tables, err))
        return false;
    return sign_restored(w, restored, err);
}

/* Each step would take all snapshots of the later pruned batches again, so they are taken once, at
 * the end. And a pruned batch may rely on a key that only an earlier step puts into its hub. */
static bool finish_among_pruned(const warehouse *w, arena *a, batches steps, undo_result undo,
                                dv_error *err)
{
    for (size_t i = 0; i < steps.count; i++)
        if (steps.items[i].extract_dts - ONE_DAY < undo.earliest)
            undo.earliest = steps.items[i].extract_dts - ONE_DAY;
    undo.changed = (names){0};
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++)
        if (target_ops_of(t)->is_derived)
            names_add(a, &undo.changed, t->table);
    if (!baseline_restore_check(w, a, err))
        return false;
    return undo_rederive(w, a, undo, err);
}

bool redo_plan(const rebuild *rebuilt, arena *a, const redo_request *request, redo_result *out,
               dv_error *err)
{
    const warehouse *w = rebuilt->w;
    const warehouse *building = rebuilt->building;
    *out = (redo_result){0};
    const batches undone = redo_undone(a, request->plan, request->recovery);
    const meter started = meter_start(w->conn);
    warehouse_step(w, undone.items, "undo", NULL);
    undo_result undo;
    if (!undo_batches(w, a, undone, &undo, err))
        return false;
    if (request->recovery && (!recover_apply(w, a, request->recovery, err) ||
                              !recover_baseline_apply(w, a, request->recovery, err)))
        return false;
    if (!record_undo(w, a, request->plan, err) || !rebuild_tables(rebuilt, a, err))
        return false;
    if (!carry_keys_over(building, a, request, undo.changed, &out->saved_keys, err) ||
        !restore(rebuilt, a, request->plan->restored, &undo, err) ||
        !undo_rederive(building, a, undo, err))
        return false;
    if (request->command)
        meter_add(w->a, &request->command->unrecorded_costs, meter_stop(&started, "undo", NULL, 0));
    const reload_request reload = {.steps = request->plan->steps,
                                   .private_tables = rebuilt->private_tables,
                                   .command = request->command,
                                   .needs = request->needs,
                                   .defers_snapshots = request->plan->precedes_pruned};
    if (!reload_batches(building, a, &reload, &out->loaded, err))
        return false;
    return reload.defers_snapshots ? finish_among_pruned(building, a, reload.steps, undo, err)
                                   : true;
}
