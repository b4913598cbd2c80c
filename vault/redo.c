#include "vault/redo.h"

#include "common/reading.h"
#include "stage/archive.h"
#include "vault/guards.h"
#include "vault/retired.h"
#include "vault/schema.h"
#include "vault/staging.h"
#include "vault/undo.h"

bool redo_check_settings(arena *a, const model *m, batches ledger, const replay_plan *plan,
                         dv_error *err)
{
    const int64_t last_id = ledger_last_id(ledger);
    bool *is_step = ARENA_NEW(a, bool, (size_t)last_id + 1);
    for (size_t i = 0; i < plan->steps.count; i++)
        is_step[plan->steps.items[i].id] = true;
    batch *read = ARENA_NEW(a, batch, ledger.count);
    bool *replayed = ARENA_NEW(a, bool, ledger.count);
    size_t count = 0;
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        if (!b->proven || !batch_is_in_force(b) || !model_source(m, b->source))
            continue;
        replayed[count] = is_step[b->id];
        read[count++] = *b;
    }
    return reading_check(a, m, read, count, replayed, err);
}

bool redo_check_files(arena *a, const model *m, const replay_plan *plan, dv_error *err)
{
    for (const batch *b = plan->steps.items; b < plan->steps.items + plan->steps.count; b++)
        for (const batch_file *f = b->files; f < b->files + b->file_count; f++) {
            if (f->path || archive_has(a, m, b->source, f) ||
                archive_check(a, m, b->source, f, err))
                continue;
            error_detail(err, "Batch %s needs it. Nothing was changed.", text_number(a, b->id));
            return error_hint(err, "Restore the file, or replay with \"--without %s\".",
                              text_number(a, b->id));
        }
    return true;
}

batches redo_undone(arena *a, const replay_plan *plan, const adoption *adopted)
{
    if (!adopted)
        return plan->undone;
    batches undone = {0};
    for (const batch *b = plan->undone.items; b < plan->undone.items + plan->undone.count; b++)
        if (b->load_dts != NO_INSTANT && b->load_dts < adopted->lacks_from)
            *ARENA_PUSH(a, undone.items, undone.count) = *b;
    for (size_t i = 0; i < adopted->stale.count; i++)
        *ARENA_PUSH(a, undone.items, undone.count) = adopted->stale.items[i];
    return undone;
}

static bool park(const warehouse *w, arena *a, batch *b, dv_error *err)
{
    dv_error why;
    error_set(&why, DV_BAD_INPUT, "\"%s\" was rolled back", b->files[0].name);
    error_hint(&why, "%s loads it again; \"dvload skip %s\" sets it aside.%s",
               guards_replay_command(a, b), text_number(a, b->id),
               model_source(w->model, b->source)->kind == SOURCE_FILES
                   ? " A corrected file with its name and date takes its place."
                   : "");
    if (!batch_move(b, EVENT_ROLL_BACK, err))
        return false;
    batch_explain(a, b, &why);
    return ledger_save(w, b, err);
}

/* Afterwards the ledger has as loaded just the batches that still have their rows. */
static bool record_undo(const warehouse *w, arena *a, const replay_plan *plan, dv_error *err)
{
    for (batch *b = plan->parked.items; b < plan->parked.items + plan->parked.count; b++)
        if (!park(w, a, b, err))
            return false;
    for (batch *b = plan->steps.items; b < plan->steps.items + plan->steps.count; b++)
        if (b->status == BATCH_LOADED &&
            (!batch_move(b, EVENT_ROLL_BACK, err) || !ledger_save(w, b, err)))
            return false;
    for (batch *b = plan->dropped.items; b < plan->dropped.items + plan->dropped.count; b++)
        if (!ledger_save(w, b, err))
            return false;
    names reordered = {0};
    for (size_t i = 0; i < plan->dropped.count; i++)
        names_add_new(a, &reordered, plan->dropped.items[i].source);
    for (size_t i = 0; i < reordered.count; i++)
        if (!staging_unseat(w, a, reordered.items[i], err))
            return false;
    return true;
}

static bool carry_keys_over(const warehouse *w, arena *a, const redo_request *request,
                            names changed, names *saved, dv_error *err)
{
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++) {
        if (t->kind != TARGET_DIMENSION)
            continue;
        if (request->adoption && !retired_import(w, a, t, err))
            return false;
        if (!request->command || !names_have(changed, t->table))
            continue;
        names_add(a, saved, t->table);
        if (!retired_export(w, a, t, err))
            return false;
    }
    return true;
}

bool redo_plan(const warehouse *w, const warehouse *building, arena *a, const redo_request *request,
               redo_result *out, dv_error *err)
{
    *out = (redo_result){0};
    const batches undone = redo_undone(a, request->plan, request->adoption);
    const meter started = meter_start(w->conn);
    warehouse_step(w, undone.items, "undo", NULL);
    undo_result undo;
    if (!undo_batches(w, a, undone, &undo, err) ||
        (request->adoption && !adopt_apply(w, a, request->adoption, err)) ||
        !record_undo(w, a, request->plan, err) || !schema_sync_tables(w, building, a, err) ||
        !carry_keys_over(building, a, request, undo.changed, &out->saved_keys, err) ||
        !undo_rederive(building, a, undo, err))
        return false;
    if (request->command)
        meter_add(w->a, &request->command->unbilled, meter_stop(&started, "undo", NULL, 0));
    const reload_request reload = {request->plan->steps, request->new_tables, request->command};
    return reload_batches(building, a, &reload, &out->loaded, err);
}
