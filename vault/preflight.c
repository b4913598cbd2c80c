#include "vault/preflight.h"

#include "stage/archive.h"
#include "vault/intake.h"
#include "vault/load.h"
#include "vault/staging.h"
#include "vault/undo.h"

bool preflight_archive(const warehouse *w, arena *a, batches list, names *checked, dv_error *err)
{
    const names earlier = *checked;
    for (const batch *b = list.items; b < list.items + list.count; b++)
        for (const batch_file *f = b->files; f < b->files + b->file_count; f++) {
            if (names_have(earlier, f->sha256))
                continue;
            warehouse_step(w, b, "check", NULL);
            if (!archive_check(a, w->model, b->source, f, err)) {
                error_detail(err, "Batch %s needs it. Nothing was undone.", text_number(a, b->id));
                return error_hint(err, "Restore the file, or replay with \"--without %s\".",
                                  text_number(a, b->id));
            }
            names_add(a, checked, f->sha256);
        }
    return true;
}

/* Staged first, so that the locks of the undo last only for the diff. `header` is the batch
 * before's. */
static bool try_batch(const warehouse *w, arena *a, batch *planned, batches undone,
                      load_extent extent, names header, dv_error *err)
{
    batch b = *planned;
    arena *own = arena_new();
    trial_hooks quiet = {0};
    load l = {.batch = &b, .extent = extent, .hooks = &quiet};
    b.files = intake_copy_files(own, b.files, b.file_count);
    b.load_dts = NO_INSTANT;
    b.status = BATCH_STAGED;
    warehouse_step(w, &b, "check", NULL);
    staging *s = staging_new(w, own, &b, &(batch){.header = header}, err);
    if (s)
        s->request.archive = false;
    bool ok = s && staging_wait(s, err) && db_run(w->conn, "BEGIN", err) &&
              undo_batches(w, own, undone, UNDO_TRIAL, err) &&
              staging_record(w, s, &b.load_dts, err) &&
              staged_find(w, own, &b, true, &l.from, err) && load_apply(w, own, &l, err);
    if (ok && l.verdict.hold != HOLD_NONE) {
        *err = l.verdict.why;
        ok = false;
    }
    db_rollback(w->conn);
    load_end(&l);
    planned->header = names_copy(w->a, b.header);
    if (s)
        staging_drop_table(w, s);
    staging_free(s);
    if (!ok && err->code == DV_BAD_INPUT) {
        error_context(err, "batch %s would be held, so nothing was undone", text_number(a, b.id));
        if (l.verdict.hold == HOLD_REJECTS || l.verdict.hold == HOLD_DELETES)
            error_hint(
                err, "%s %s\" and replay again.",
                planned->hold != HOLD_LATE
                    ? "Mend the file or the config, raise \"max_rejects\" or \"max_deleted\", or add \"--without"
                    : "Deliver a corrected file, or give \"dvload accept",
                text_number(a, b.id));
    }
    arena_free(own);
    return ok;
}

/* The header of the batch of that source which comes before position `at` of the plan. */
static names header_before(batches ledger, const replay_plan *plan, size_t at)
{
    const batch *b = &plan->reloaded.items[at];
    while (at-- > 0)
        if (text_equal(plan->reloaded.items[at].source, b->source) &&
            plan->reloaded.items[at].header.count > 0)
            return plan->reloaded.items[at].header;
    instant first_undone = INT64_MAX;
    for (size_t i = plan->undone.count; i-- > 0;)
        if (text_equal(plan->undone.items[i].source, b->source))
            first_undone = plan->undone.items[i].load_dts;
    names header = {0};
    for (const batch *old = ledger.items; old < ledger.items + ledger.count; old++)
        if (old->status == BATCH_LOADED && old->load_dts < first_undone &&
            text_equal(old->source, b->source))
            header = old->header;
    return header;
}

/* A new input meets its source's history as it was just before its own place. Other sources stay,
 * and with them the members that its facts look up. */
static bool try_new(const warehouse *w, arena *a, batches ledger, const replay_plan *plan,
                    size_t at, dv_error *err)
{
    batch *b = &plan->reloaded.items[at];
    const batch *namesake = plan_namesake(w->model, ledger, b);
    batches later = {0};
    for (const batch *old = plan->undone.items; old < plan->undone.items + plan->undone.count;
         old++)
        if (text_equal(old->source, b->source) &&
            (old->extract_dts > b->extract_dts ||
             (namesake && namesake->status == BATCH_LOADED && old->load_dts >= namesake->load_dts)))
            *ARENA_PUSH(a, later.items, later.count) = *old;
    return try_batch(w, a, b, later, LOAD_CHECK_ONLY, header_before(ledger, plan, at), err);
}

/* A batch that loaded before may now follow one with a column that it lacks. */
static bool check_headers(const warehouse *w, arena *a, batches ledger, const replay_plan *plan,
                          dv_error *err)
{
    for (size_t i = 0; i < plan->reloaded.count; i++) {
        const batch *b = &plan->reloaded.items[i];
        names required = {0};
        if (b->load_dts == NO_INSTANT &&
            !staging_required(w, a, b, &(batch){.header = header_before(ledger, plan, i)},
                              &required, err))
            return false;
        const names lacking = names_without(a, required, b->header);
        if (lacking.count > 0) {
            error_set(
                err, DV_BAD_INPUT,
                "batch %s would be held, so nothing was undone: \"%s\" lacks column \"%s\" of the batch that would come before it",
                text_number(a, b->id), b->files[0].name, lacking.items[0]);
            return error_hint(err, "List the column under \"optional\", or give it an \"alias\".");
        }
    }
    return true;
}

bool preflight_inputs(const warehouse *w, arena *a, batches ledger, const replay_plan *plan,
                      bool rebuilds, dv_error *err)
{
    for (size_t i = 0; i < plan->reloaded.count; i++) {
        batch *b = &plan->reloaded.items[i];
        if (b->proven && text_equal(b->signature, model_source(w->model, b->source)->signature))
            continue;
        if (!b->proven && !rebuilds ? !try_new(w, a, ledger, plan, i, err)
                                    : !try_batch(w, a, b, plan->undone, LOAD_CHECK_ALONE,
                                                 header_before(ledger, plan, i), err))
            return false;
    }
    return check_headers(w, a, ledger, plan, err);
}
