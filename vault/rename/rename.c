#include "vault/rename/rename.h"

#include "common/journal/journal.h"
#include "common/model/model_copy.h"
#include "vault/ddl/schema.h"
#include "vault/rename/rename_archive.h"
#include "vault/rename/rename_log.h"
#include "vault/rename/rename_plan.h"
#include "vault/rename/rename_step.h"
#include "vault/run/archive_guard.h"

/* The same connections under the names from before these renames. NULL on failure. */
static warehouse *under_old_names(const warehouse *w, renamings list, dv_error *err)
{
    const model *old = model_copy(w->a, w->model);
    model_rename_back(old, list);
    warehouse *before = warehouse_with_model(w, w->a, old);
    if (w->exists && !warehouse_locate_targets(before, err))
        return NULL;
    return before;
}

static bool postpone(const warehouse *w, renamings list, postponed_renames *out, dv_error *err)
{
    if (list.count == 0)
        return true;
    *out = (postponed_renames){list, model_copy(w->a, w->model)};
    model_rename_back(w->model, list);
    return !w->exists || warehouse_locate_targets(w, err);
}

static void report(const warehouse *w, renamings list)
{
    for (const renaming *r = list.items; r < list.items + list.count; r++)
        warehouse_note(w, arena_printf(w->a, "Renamed %s.", rename_plan_text(w->a, *r)));
}

/* Brings the journal up to date first, so that a rebuild looks for the files where they go. */
static bool finish_moves(const warehouse *w, dv_error *err)
{
    names log;
    if (!ledger_renames(w, w->a, &log, err) || !journal_sync(w, true, err))
        return false;
    return rename_archive_finish(w, w->a, log, true, err);
}

/* Another dvload may have renamed while this one waited for the locks. */
static bool rename_under_lock(const warehouse *w, const warehouse *locked, dv_error *err)
{
    arena *a = w->a;
    if (!archive_guard_check(locked, a, err) || !archive_guard_claim(locked, a, err))
        return false;
    renamings pending;
    names log;
    if (!finish_moves(w, err) || !rename_plan_for_ledger(w, a, &pending, err) ||
        !ledger_renames(w, a, &log, err))
        return false;
    if (pending.count == 0)
        return true;
    if (!schema_check_names(w, a, err))
        return false;
    const warehouse *before = under_old_names(w, pending, err);
    if (!before || !rename_archive_announce(a, w->model, log.count, err))
        return false;
    const rename_step step = {.before = before,
                              .after = w->model,
                              .list = pending,
                              .log = rename_log_with(a, log, pending)};
    if (!rename_step_commit(&step, a, err))
        return false;
    report(w, pending);
    return finish_moves(w, err);
}

static bool carry_out(const warehouse *w, renamings pending, dv_error *err)
{
    const warehouse *locked = under_old_names(w, pending, err);
    if (!locked || !warehouse_lock_everything(locked, err) || !rename_under_lock(w, locked, err))
        return false;
    if (!warehouse_unlock_everything(w, err))
        return false;
    return warehouse_locate_targets(w, err);
}

/* Makes the renames of the journal from `first` on, each by itself, since a name may be taken again
 * once it is free. The warehouse's model has the names that they lead to. */
static bool follow_journal(const warehouse *w, names log, size_t first, dv_error *err)
{
    const warehouse **at = ARENA_NEW(w->a, const warehouse *, log.count + 1);
    renaming *entries = ARENA_NEW(w->a, renaming, log.count);
    at[log.count] = w;
    for (size_t i = log.count; i-- > first;) {
        entries[i] = rename_log_entry(w->a, log.items[i]);
        at[i] = under_old_names(at[i + 1], (renamings){&entries[i], 1}, err);
        if (!at[i])
            return false;
    }
    for (size_t i = first; i < log.count; i++) {
        const rename_step step = {.before = at[i],
                                  .after = at[i + 1]->model,
                                  .list = {&entries[i], 1},
                                  .log = {log.items, i + 1},
                                  .follows_archive = true};
        if (!warehouse_locate_targets(at[i], err) || !rename_step_commit(&step, w->a, err))
            return false;
    }
    return warehouse_locate_targets(w, err);
}

static bool refuse_preview(const warehouse *w, const char *entry, dv_error *err)
{
    error_set(err, DV_USAGE, "cannot preview this replay: the database lacks the rename of %s",
              rename_plan_text(w->a, rename_log_entry(w->a, entry)));
    return error_hint(err,
                      "Give the command without --dry-run. It makes the archive's renames first.");
}

static bool catch_up(const warehouse *w, bool writes, postponed_renames *out, dv_error *err)
{
    arena *a = w->a;
    journal_contents journal;
    renamings pending;
    names log;
    if (writes && !warehouse_lock_everything(w, err))
        return false;
    if (!journal_read(a, w->model, JOURNAL_FOR_DRY_RUN, &journal, err) ||
        !ledger_renames(w, a, &log, err))
        return false;
    if (!rename_plan_for_journal(a, w->model, &journal, &pending, err) ||
        !postpone(w, pending, out, err))
        return false;
    size_t shared = 0;
    while (shared < log.count && shared < journal.renames.count &&
           text_equal(log.items[shared], journal.renames.items[shared]))
        shared++;
    const bool is_behind = w->exists && shared < journal.renames.count;
    if (!writes)
        return is_behind ? refuse_preview(w, journal.renames.items[shared], err) : true;
    if (!rename_archive_finish(w, a, journal.renames, false, err))
        return false;
    if (is_behind && !follow_journal(w, journal.renames, shared, err))
        return false;
    return warehouse_unlock_everything(w, err);
}

bool rename_begin(warehouse *w, rename_purpose purpose, postponed_renames *out, dv_error *err)
{
    *out = (postponed_renames){0};
    renamings pending;
    dv_error mistake = {0};
    const bool is_planned = rename_plan_for_ledger(w, w->a, &pending, &mistake);
    const bool has_moves = purpose.writes && rename_archive_is_unfinished(w->a, w->model);
    if (is_planned && pending.count == 0 && !has_moves && !purpose.catches_up)
        return true;
    if (is_planned && !purpose.writes && !purpose.catches_up)
        return postpone(w, pending, out, err);

    journal_standing standing = JOURNAL_OURS;
    if (!journal_compare(w, w->a, &standing, err))
        return false;
    if (purpose.catches_up &&
        (standing == JOURNAL_AHEAD || (standing == JOURNAL_TAKEN && purpose.takes_over)))
        return catch_up(w, purpose.writes, out, err);
    /* The command says what is wrong with such an archive. */
    if (standing != JOURNAL_OURS && standing != JOURNAL_ABSENT)
        return true;
    if (!is_planned) {
        *err = mistake;
        return false;
    }
    if (!purpose.writes)
        return postpone(w, pending, out, err);
    if (!w->exists || (pending.count == 0 && !has_moves))
        return true;
    return carry_out(w, pending, err);
}

bool rename_finish(warehouse *w, const postponed_renames *postponed, dv_error *err)
{
    if (postponed->list.count == 0)
        return true;
    if (carry_out(warehouse_with_model(w, w->a, postponed->configured), postponed->list, err))
        return true;
    return error_context(err, "the replay is done under the old names, but renaming failed");
}
