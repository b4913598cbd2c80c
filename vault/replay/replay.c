/* A rollback or replay is one transaction, and a dry run is that transaction rolled back.
 *
 *   1. Find the batches, make a plan and check it (replay_scope.h, replay_plan.h).
 *   2. Add the columns that the plan's batches need, in a short transaction.
 *   3. In the one transaction: note the old rows (row_counts.h), undo and load (redo.h), count what
 *      has changed, and put rebuilt tables in place (rebuild.h).
 *   4. Report, write the journal, and tidy the stage.
 *
 * Late files are recorded before the transaction, as held batches, so that a hint can name them. If
 * one passes the guards and brings a new column, the replay starts again with that column added. */
#include "vault/replay/replay.h"

#include "common/db/transaction.h"
#include "common/ledger/ledger_schema.h"
#include "vault/ddl/schema_update.h"
#include "vault/ddl/user_objects.h"
#include "vault/erase/erase_finish.h"
#include "vault/rebuild/rebuild.h"
#include "vault/replay/redo.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/run/archive_guard.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/stage_one/stage_view.h"

typedef struct {
    command base;
    const replay_options *options;
    replay_result *out;
    needed_columns needs;

    /* Of the current attempt. */
    schema_review review;
    replay_scope scope;
    redo_result done;
} replay;

static bool list_results(replay *r, arena *a, const row_counts *old_rows, const warehouse *building,
                         dv_error *err)
{
    names ids = {0};
    for (size_t i = 0; i < r->done.loaded.count; i++)
        names_add(a, &ids, text_number(a, r->done.loaded.items[i].batch_id));
    const char *loaded = db_array_text(a, ids);
    r->out->restored = r->scope.plan.restored;
    r->out->undone = r->scope.recovery ? redo_undone(a, &r->scope.plan, r->scope.recovery)
                                       : r->scope.plan.undone;
    r->out->dropped = r->scope.plan.dropped;
    warehouse_step(r->base.w, NULL, "check", NULL);
    if (!ledger_find(r->base.w, a, "SELECT unnest($1::bigint[])", DB_ARGS(loaded),
                     &r->out->reloaded, err))
        return false;
    const char *written = ledger_ids(a, redo_joined(a, r->out->restored, r->out->reloaded));
    return row_counts_finish(old_rows, building, written, &r->out->tables, err);
}

/* A rollback has to load other sources' batches again, and one of them may need what is undone. */
static void advise_wider_rollback(const replay *r, arena *a, const batch *held, dv_error *err)
{
    const bool is_covered = r->scope.request.at || held->extract_dts >= r->scope.request.from;
    names sources = names_union(a, r->scope.request.sources, (names){0});
    names_add_new(a, &sources, held->source);
    error_hint(err, "To undo that batch too, give \"dvload rollback --from %s %s\".",
               is_covered ? r->options->from : clock_brief(a, held->extract_dts),
               names_join(a, sources, " "));
}

/* Shared targets may have brought a stopped source's batches into the plan. */
static bool make_plan(replay *r, arena *a, dv_error *err)
{
    const stopped_sources *stopped = &r->base.stopped;
    const names asked = r->scope.request.sources;
    if (asked.count > 0 && !stopped_sources_allow(stopped, asked, err))
        return false;
    if (!replay_scope_plan(&r->scope, a, &r->needs, err))
        return false;
    const replay_plan *plan = &r->scope.plan;
    const batches loaded = redo_joined(a, plan->restored, plan->steps);
    const names sources =
        redo_sources(a, redo_joined(a, redo_undone(a, plan, r->scope.recovery), loaded));
    return sources.count == 0 || stopped_sources_allow(stopped, sources, err);
}

/* Everything inside the transaction. */
static bool change_history(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    rebuild rebuilt;
    names copied = {0};
    if (r->options->dry_run && !add_columns_find(w, a, &r->review, r->needs, &copied, err))
        return false;
    if (!rebuild_begin(w, a, &r->review, copied, &rebuilt, err))
        return false;
    const row_counts *old_rows =
        row_counts_begin(w, a, &r->review, redo_undone(a, &r->scope.plan, r->scope.recovery),
                         redo_joined(a, r->scope.plan.restored, r->scope.plan.steps), err);
    const redo_request request = {.plan = &r->scope.plan,
                                  .recovery = r->scope.recovery,
                                  .needs = &r->needs,
                                  .command = r->options->dry_run ? NULL : &r->base};
    if (!old_rows || !db_run(w->conn, "SET CONSTRAINTS ALL DEFERRED", err))
        return false;
    if (!redo_plan(&rebuilt, a, &request, &r->done, err)) {
        if (user_objects_is_foreign_key_error(err))
            return user_objects_explain(err);
        const batch *held = err->code == DV_BAD_INPUT ? r->done.loaded.stopped_at : NULL;
        if (held && !r->options->reload)
            advise_wider_rollback(r, a, held, err);
        return false;
    }
    if (!list_results(r, a, old_rows, rebuilt.building, err))
        return false;
    /* A user's deferred constraint must fail a dry run too, and would keep a table from moving. */
    if (!db_run(w->conn, "SET CONSTRAINTS ALL IMMEDIATE", err))
        return user_objects_explain(err);
    return rebuild_finish(&rebuilt, a, r->options->dry_run, err);
}

/* Unlike a real replay, it also creates the ledger and records late files in its transaction. */
static bool change_and_roll_back(replay *r, arena *a, dv_error *err)
{
    warehouse *w = r->base.w;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    const bool existed = w->exists;
    bool ok = ledger_create(w, err);
    if (ok)
        ok = make_plan(r, a, err);
    if (ok)
        ok = change_history(r, a, err);
    transaction_roll_back(w->conn);
    w->exists = existed;
    return ok;
}

static bool dry_run(replay *r, arena *a, dv_error *err)
{
    bool made_schema = false;
    if (!stage_cleanup_borrow_schema(r->base.w, a, &made_schema, err))
        return false;
    const bool ok = change_and_roll_back(r, a, err);
    if (made_schema)
        stage_cleanup_return_schema(r->base.w, a);
    const batches reloaded = r->out->reloaded;
    for (batch *b = reloaded.items; b < reloaded.items + reloaded.count; b++)
        if (b->id > r->scope.last_recorded)
            b->id = 0;
    return ok;
}

static bool tidy_sources(const replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    const batches lists[] = {r->scope.plan.undone, r->scope.plan.dropped, r->scope.plan.steps};
    names sources = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        sources = names_union(a, sources, redo_sources(a, lists[i]));
    for (size_t i = 0; i < sources.count; i++)
        if (!stage_cleanup_tidy(w, model_source(w->model, sources.items[i]), NULL, err))
            return false;
    return true;
}

static bool show_in_stage(const replay *r, arena *a, dv_error *err)
{
    for (size_t i = 0; i < r->done.loaded.count; i++)
        if (r->done.loaded.items[i].stays_staged &&
            !stage_view_show_replayed(r->base.w, a, &r->out->reloaded.items[i], err))
            return false;
    return true;
}

static void report(const replay *r)
{
    const warehouse *w = r->base.w;
    for (size_t i = 0; i < r->scope.plan.dropped.count; i++)
        warehouse_settled(w, &r->scope.plan.dropped.items[i], (target_changes){0}, 0);
    for (size_t i = 0; i < r->scope.plan.left_undone.count; i++)
        warehouse_settled(w, &r->scope.plan.left_undone.items[i], (target_changes){0}, 0);
    for (size_t i = 0; i < r->done.loaded.count; i++) {
        const reloaded_batch *done = &r->done.loaded.items[i];
        for (target_change *c = done->changes.items; c < done->changes.items + done->changes.count;
             c++)
            c->target = model_target(w->model, c->target->table);
        warehouse_settled(w, &r->out->reloaded.items[i], done->changes, done->seconds);
    }
}

static bool change_and_commit(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    replay_amendment *amendment = r->options->amendment;
    bool ok = !amendment || amendment->begin(amendment, w, a, err);
    if (ok)
        ok = change_history(r, a, err);
    if (ok && amendment)
        ok = amendment->end(amendment, w, a, r->out->tables, err);
    /* A recovery, too, may have brought an erasure. */
    if (ok && (amendment || r->scope.recovery))
        ok = erase_finish_forget_changes(w, a, err);
    /* These keys were given before the replay, so they hold whether or not it commits. */
    for (size_t i = 0; ok && i < r->done.saved_keys.count; i++)
        ok = surrogate_keys_publish(w, a, r->done.saved_keys.items[i], err);
    if (ok)
        warehouse_step(w, NULL, "commit", NULL);
    return transaction_end(w->conn, ok, err);
}

/* So that accept overrides the guards that kept a late batch out. */
static bool record_shown(const replay *r, arena *a, dv_error *err)
{
    const reloaded_batches *loaded = &r->done.loaded;
    if (!loaded->stopped_by || loaded->stopped_at->hold != HOLD_LATE)
        return true;
    batch *late = ledger_get(r->base.w, a, loaded->stopped_at->id, err);
    if (!late)
        return false;
    late->shown = loaded->stopped_by;
    return ledger_commit(r->base.w, late, err);
}

static void tidy_after_failure(const replay *r, arena *a)
{
    dv_error ignored = {0};
    for (size_t i = 0; i < r->done.saved_keys.count; i++)
        surrogate_keys_discard(r->base.w, a, r->done.saved_keys.items[i]);
    (void)record_shown(r, a, &ignored);
    (void)tidy_sources(r, a, &ignored);
}

static bool tidy_after_commit(const replay *r, arena *a, dv_error *err)
{
    if (!journal_sync(r->base.w, true, err))
        return false;
    if (!tidy_sources(r, a, err) || !show_in_stage(r, a, err))
        return false;
    return schema_update_move_targets(r->base.w, a, err);
}

static bool carry_out(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    if (!command_record_start(&r->base, err))
        return false;
    /* A recovery takes the archive over inside the transaction. */
    if (!r->scope.recovery && !archive_guard_claim(w, a, err))
        return false;
    if (!stage_cleanup_drop_scratch(w, err) || !make_plan(r, a, err))
        return false;
    if (!schema_update_prepare(w, a, r->needs, &r->review, err))
        return false;
    if (!change_and_commit(r, a, err)) {
        tidy_after_failure(r, a);
        return false;
    }
    if (!r->options->amendment)
        report(r);
    if (tidy_after_commit(r, a, err))
        return true;
    /* A lost connection would be retried, and that would replay everything once more. */
    if (err->code == DV_DISCONNECTED)
        err->code = DV_FAILED;
    error_context(err, "the %s is done, but tidying up after it failed", r->base.name);
    return error_hint(err, "The next \"dvload run\" does the rest.");
}

/* A replay of stopped sources from the start rebuilds their targets. Any other passes those over.
 */
static bool review_tables(replay *r, dv_error *err)
{
    warehouse *w = r->base.w;
    if (!command_find_stopped(&r->base, NULL, err))
        return false;
    dv_error ignored = {0};
    if (r->options->reload && replay_scope_is_from_start(r->options) &&
        !stopped_sources_allow(&r->base.stopped, r->options->sources, &ignored)) {
        r->base.stopped = (stopped_sources){0};
        w->stopped_targets = (names){0};
    }
    return schema_review_make(w, w->a, &r->review, err);
}

/* What it finds must outlive the attempt, so it works in the warehouse's arena. */
static bool plan_and_carry_out(replay *r, dv_error *err)
{
    const warehouse *w = r->base.w;
    const replay_options *options = r->options;
    *r->out = (replay_result){0};
    r->scope = (replay_scope){0};
    r->done = (redo_result){0};
    if (!review_tables(r, err))
        return false;
    if (!user_objects_check_foreign_keys(w, w->a, REWRITES_OF_REPLAY, err) ||
        !replay_scope_read(w, w->a, options, r->review.blocked, &r->scope, err))
        return false;
    if (options->dry_run)
        return dry_run(r, w->a, err);
    return carry_out(r, w->a, err);
}

static bool carry_out_with_columns(replay *r, dv_error *err)
{
    while (!plan_and_carry_out(r, err)) {
        if (!r->done.loaded.lacks_columns)
            return false;
        *err = (dv_error){0};
    }
    return true;
}

/* A database that has caught up with the archive may have learnt of an erasure. */
static bool attempt(command *c, arena *scratch, dv_error *err)
{
    replay *r = (replay *)c;
    if (!command_lock(c, scratch, true, (names){0}, err) || !carry_out_with_columns(r, err))
        return false;
    if (r->options->dry_run || erase_finish(c->w, err))
        return true;
    if (err->code == DV_DISCONNECTED)
        err->code = DV_FAILED;
    return error_context(err, "the %s is done", c->name);
}

bool replay_within(command *c, const replay_options *options, replay_result *out, dv_error *err)
{
    replay r = {.base = *c,
                .options = options,
                .out = out,
                .needs = add_columns_needs_new(c->w->a, c->w->model)};
    const bool ok = carry_out_with_columns(&r, err);
    *c = r.base;
    return ok;
}

bool replay_batches(warehouse *w, const replay_options *options, replay_result *out, dv_error *err)
{
    replay r = {
        .base = {.w = w, .name = options->reload ? "replay" : "rollback", .attempt = attempt},
        .options = options,
        .out = out,
        .needs = add_columns_needs_new(w->a, w->model)};
    return command_carry_out(&r.base, err);
}
