/* A rollback or replay is one transaction, and a dry run is that transaction rolled back.
 *
 *   the batches: from the ledger and the inbox, or from the journal of an archive that is ahead
 *   plan, and check it against the recorded settings and the archive
 *   add the columns that the plan's batches need, in a short transaction
 *   BEGIN; note the old rows; undo; load; count; put rebuilt tables in place; COMMIT
 *   journal, stage and report
 *
 * Late files are recorded before the transaction, as held batches, so that a hint can name them. If
 * one passes the guards and brings a new column, the replay starts again with that column added. */
#include "vault/replay/replay.h"

#include <stdlib.h>

#include "common/db/citus.h"
#include "common/ledger/ledger_schema.h"
#include "common/settings/read_settings.h"
#include "vault/ddl/schema_update.h"
#include "vault/ddl/user_objects.h"
#include "vault/rebuild/rebuild.h"
#include "vault/replay/late_files.h"
#include "vault/replay/redo.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/run/archive_guard.h"
#include "vault/run/scheduler.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/stage_one/stage_view.h"

typedef struct {
    command base;
    const replay_options *options;
    replay_result *out;
    needed_columns needs;

    /* Of the current attempt. */
    schema_review review;
    const recovery *recovery;
    batches ledger;
    int64_t last_recorded; /* the highest id before this replay */
    replay_request request;
    replay_plan plan;
    redo_result done;
} replay;

static bool is_start(const replay_options *options)
{
    return text_equal(options->from, "start");
}

static const batch *find_batch(const replay *r, int64_t id, dv_error *err)
{
    for (const batch *b = r->ledger.items; b < r->ledger.items + r->ledger.count; b++)
        if (b->id == id)
            return command_check_source(r->base.w, b, err) ? b : NULL;
    ledger_lacks(id, err);
    return NULL;
}

/* With the sources that query their stage, and so on. */
static names with_derived(arena *a, const model *m, names sources)
{
    sources = names_union(a, sources, (names){0});
    for (size_t i = 0; i < sources.count; i++)
        for (const source *s = m->sources; s < m->sources + m->source_count; s++)
            if (names_have(s->after, sources.items[i]))
                names_add_new(a, &sources, s->name);
    return sources;
}

/* A number is a batch id, unless it is a date. */
static bool read_from(replay *r, arena *a, dv_error *err)
{
    const replay_options *options = r->options;
    replay_request *request = &r->request;
    request->sources = work_list_sources(a, r->base.w->model, options->sources);
    request->from = clock_parse(options->from);
    if (is_start(options) || request->from != NO_INSTANT)
        return true;
    char *end = NULL;
    const int64_t id = strtoll(options->from, &end, 10);
    if (*end || id <= 0) {
        error_set(err, DV_USAGE, "cannot read \"--from %s\"", options->from);
        return error_hint(err,
                          "Give a batch id, an extract date such as 2026-01-31, or \"start\".");
    }
    request->at = find_batch(r, id, err);
    if (!request->at)
        return false;
    request->from = request->at->extract_dts;
    if (options->sources.count == 0) {
        request->sources = (names){0};
        names_add(a, &request->sources, request->at->source);
    }
    return true;
}

static bool read_request(replay *r, arena *a, dv_error *err)
{
    const replay_options *options = r->options;
    r->request = (replay_request){.reload = options->reload,
                                  .takes_open = options->reload && options->from && !r->recovery,
                                  .without = options->without,
                                  .catches_up = r->recovery != NULL,
                                  .lacks_from = r->recovery ? r->recovery->lacks_from : INT64_MAX};
    for (size_t i = 0; i < options->without.count; i++)
        if (!find_batch(r, options->without.items[i], err))
            return false;
    if (options->from && !read_from(r, a, err))
        return false;
    r->request.sources = with_derived(a, r->base.w->model, r->request.sources);
    return true;
}

/* Finds the batches to plan with, and makes sure that the archive may be used. */
static bool read_batches(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    const replay_options *options = r->options;
    journal_standing standing = JOURNAL_OURS;
    if (!journal_compare(w, a, &standing, err))
        return false;
    r->recovery = NULL;
    if (options->reload &&
        (standing == JOURNAL_AHEAD || (standing == JOURNAL_TAKEN && options->take_over))) {
        recovery *found = ARENA_NEW(a, recovery, 1);
        if (!recover_plan(w, a, r->review.blocked,
                          options->dry_run ? JOURNAL_FOR_DRY_RUN : JOURNAL_FOR_REBUILD, found, err))
            return false;
        r->recovery = found;
        r->ledger = found->journal.batches;
    } else if (!archive_guard_check(w, a, err) || !ledger_all(w, a, &r->ledger, err)) {
        return false;
    }
    if (options->reload && (r->recovery || r->ledger.count == 0) &&
        !archive_guard_check_journal(w, a, standing, r->ledger, err))
        return false;
    r->last_recorded = ledger_last_id(r->ledger);
    return true;
}

/* The archive has the old output of a query on the stage, so it must run again if it or an input is
 * read otherwise. That can bring more batches into the plan. */
static bool plan_reread(replay *r, arena *a, dv_error *err)
{
    const model *m = r->base.w->model;
    batch_ids *reread = &r->request.reread;
    for (;;) {
        const size_t known = reread->count;
        const batches steps = r->plan.steps;
        for (const batch *b = steps.items; b < steps.items + steps.count; b++)
            if (b->loaded_before && !replay_plan_has_id(*reread, b->id) &&
                read_settings_differ(a, m, b))
                *ARENA_PUSH(a, reread->items, reread->count) = b->id;
        if (reread->count == known)
            return true;
        if (!replay_plan_make(a, m, r->ledger, &r->request, &r->plan, err))
            return false;
    }
}

/* A mistyped number must not take a loaded batch out of a history that is not being replayed. */
static bool check_without(const replay *r, arena *a, size_t index, dv_error *err)
{
    const batch_ids without = r->request.without;
    const batch *left_out = find_batch(r, without.items[index], err);
    if (!left_out || left_out->status != BATCH_LOADED)
        return left_out != NULL;
    replay_request others = r->request;
    others.without = (batch_ids){0};
    for (size_t i = 0; i < without.count; i++)
        if (without.items[i] != left_out->id)
            *ARENA_PUSH(a, others.without.items, others.without.count) = without.items[i];
    replay_plan plan;
    dv_error gap = {0};
    if (!replay_plan_make(a, r->base.w->model, r->ledger, &others, &plan, &gap))
        return true;
    for (size_t i = 0; i < plan.undone.count; i++)
        if (plan.undone.items[i].id == left_out->id)
            return true;
    const char *id = text_number(a, left_out->id);
    error_set(err, DV_USAGE, "batch %s lies outside this replay: it is of source \"%s\", for %s",
              id, left_out->source, clock_brief(a, left_out->extract_dts));
    return error_hint(err, "Check the number, or give \"dvload replay --from %s --without %s\".",
                      id, id);
}

/* A batch that has never loaded may yet be held, and must then have added no column. */
static bool note_needed_columns(replay *r, dv_error *err)
{
    const warehouse *w = r->base.w;
    const batch **last_of_source = ARENA_NEW(w->a, const batch *, w->model->source_count);
    for (const batch *b = r->plan.steps.items; b < r->plan.steps.items + r->plan.steps.count; b++) {
        const batch **last = &last_of_source[model_source(w->model, b->source) - w->model->sources];
        if (!b->loaded_before || (*last && names_equal((*last)->header, b->header)) ||
            read_settings_differ(w->a, w->model, b))
            continue;
        *last = b;
        if (!add_columns_needs_of_batch(&r->needs, w, b, err))
            return false;
    }
    return true;
}

static bool make_plan(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    if (r->request.takes_open && !late_files_take_in(w, a, r->request.sources, r->request.from,
                                                     r->options->dry_run, &r->ledger, err))
        return false;
    if (!replay_plan_make(a, w->model, r->ledger, &r->request, &r->plan, err))
        return false;
    for (size_t i = 0; i < r->request.without.count; i++)
        if (!check_without(r, a, i, err))
            return false;
    if (r->options->reread ? !plan_reread(r, a, err)
                           : !redo_check_settings(a, w->model, r->ledger, &r->plan, err))
        return false;
    return redo_check_files(a, w->model, &r->plan, err) && note_needed_columns(r, err);
}

static bool list_results(replay *r, arena *a, const row_counts *old_rows, const warehouse *building,
                         dv_error *err)
{
    names ids = {0};
    for (size_t i = 0; i < r->done.loaded.count; i++)
        names_add(a, &ids, text_number(a, r->done.loaded.items[i].batch_id));
    const char *loaded = db_array_text(a, ids);
    r->out->undone = redo_undone(a, &r->plan, r->recovery);
    r->out->dropped = r->plan.dropped;
    warehouse_step(r->base.w, NULL, "check", NULL);
    return ledger_find(r->base.w, a, "SELECT unnest($1::bigint[])", DB_ARGS(loaded),
                       &r->out->reloaded, err) &&
           row_counts_finish(old_rows, building, loaded, &r->out->tables, err);
}

/* A rollback has to load other sources' batches again, and one of them may need what is undone. */
static bool advise_wider_rollback(const replay *r, arena *a, const batch *held, dv_error *err)
{
    const bool is_covered = r->request.at || held->extract_dts >= r->request.from;
    names sources = names_union(a, r->request.sources, (names){0});
    names_add_new(a, &sources, held->source);
    return error_hint(err, "To undo that batch too, give \"dvload rollback --from %s %s\".",
                      is_covered ? r->options->from : clock_brief(a, held->extract_dts),
                      names_join(a, sources, " "));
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
    const row_counts *old_rows = row_counts_begin(
        w, a, &r->review, redo_undone(a, &r->plan, r->recovery), r->plan.steps, err);
    const redo_request request = {.plan = &r->plan,
                                  .recovery = r->recovery,
                                  .needs = &r->needs,
                                  .command = r->options->dry_run ? NULL : &r->base};
    if (!old_rows || !db_run(w->conn, "SET CONSTRAINTS ALL DEFERRED", err))
        return false;
    if (!redo_plan(&rebuilt, a, &request, &r->done, err)) {
        if (text_equal(err->sqlstate, "23503"))
            return user_objects_explain(err);
        const batch *held = err->code == DV_BAD_INPUT ? r->done.loaded.stopped_at : NULL;
        return held && !r->options->reload && advise_wider_rollback(r, a, held, err);
    }
    if (!list_results(r, a, old_rows, rebuilt.building, err))
        return false;
    /* A user's deferred constraint must fail a dry run too, and would keep a table from moving. */
    if (!db_run(w->conn, "SET CONSTRAINTS ALL IMMEDIATE", err))
        return false;
    return rebuild_finish(&rebuilt, a, r->options->dry_run, err);
}

static bool dry_run(replay *r, arena *a, dv_error *err)
{
    warehouse *w = r->base.w;
    const bool existed = w->exists;
    bool made_schema = false;
    const bool ok = stage_cleanup_borrow_schema(w, a, &made_schema, err) &&
                    citus_begin_on_one_connection(w->conn, w->model, err) &&
                    ledger_create(w, err) && make_plan(r, a, err) && change_history(r, a, err);
    db_rollback(w->conn);
    w->exists = existed;
    if (made_schema)
        stage_cleanup_return_schema(w, a);
    for (batch *b = r->out->reloaded.items; b < r->out->reloaded.items + r->out->reloaded.count;
         b++)
        b->id = b->id > r->last_recorded ? 0 : b->id;
    return ok;
}

static bool tidy_sources(const replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    const batches lists[] = {r->plan.undone, r->plan.dropped, r->plan.steps};
    names sources = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        sources = names_union(a, sources, redo_sources(a, lists[i]));
    for (size_t i = 0; i < sources.count; i++)
        if (!scheduler_tidy(w, model_source(w->model, sources.items[i]), NULL, err))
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
    for (size_t i = 0; i < r->plan.dropped.count; i++)
        warehouse_settled(w, &r->plan.dropped.items[i], (target_changes){0}, 0);
    for (size_t i = 0; i < r->plan.parked.count; i++)
        warehouse_settled(w, &r->plan.parked.items[i], (target_changes){0}, 0);
    for (size_t i = 0; i < r->done.loaded.count; i++) {
        const reloaded_batch *done = &r->done.loaded.items[i];
        for (target_change *c = done->changes.items; c < done->changes.items + done->changes.count;
             c++)
            c->target = model_target(w->model, c->target->table);
        warehouse_settled(w, &r->out->reloaded.items[i], done->changes, done->seconds);
    }
}

static bool commit(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    if (!citus_begin_on_one_connection(w->conn, w->model, err) || !change_history(r, a, err))
        return false;
    /* These keys were given before the replay, so they hold whether or not it commits. */
    for (size_t i = 0; i < r->done.saved_keys.count; i++)
        if (!surrogate_keys_publish(w, a, r->done.saved_keys.items[i], err))
            return false;
    warehouse_step(w, NULL, "commit", NULL);
    return db_commit(w->conn, err);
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

static bool carry_out(replay *r, arena *a, dv_error *err)
{
    const warehouse *w = r->base.w;
    if (!command_record_start(&r->base, err) || (!r->recovery && !archive_guard_claim(w, a, err)) ||
        !stage_cleanup_drop_scratch(w, err) || !make_plan(r, a, err) ||
        !schema_update_prepare(w, a, r->needs, &r->review, err))
        return false;
    if (!commit(r, a, err)) {
        dv_error ignored = {0};
        db_rollback(w->conn);
        for (size_t i = 0; i < r->done.saved_keys.count; i++)
            surrogate_keys_discard(w, a, r->done.saved_keys.items[i]);
        (void)record_shown(r, a, &ignored);
        (void)tidy_sources(r, a, &ignored);
        return false;
    }
    report(r);
    if (journal_sync(w, true, err) && tidy_sources(r, a, err) && show_in_stage(r, a, err) &&
        schema_update_move_targets(w, a, err))
        return true;
    /* Trying again would do it all once more. */
    if (err->code == DV_DISCONNECTED)
        err->code = DV_FAILED;
    error_context(err, "the %s is done, but tidying up after it failed", r->base.name);
    return error_hint(err, "The next \"dvload run\" does the rest.");
}

/* What it finds must outlive the attempt, so it works in the warehouse's arena. */
static bool plan_and_carry_out(replay *r, dv_error *err)
{
    const warehouse *w = r->base.w;
    const replay_options *options = r->options;
    *r->out = (replay_result){0};
    r->plan = (replay_plan){0};
    r->done = (redo_result){0};
    if (!schema_review_make(w, w->a, &r->review, err))
        return false;
    if (!(options->reload && is_start(options)) && !schema_allow(&r->review, err))
        return false;
    if (!user_objects_check_foreign_keys(w, w->a, REWRITES_OF_REPLAY, err) ||
        !read_batches(r, w->a, err) || !read_request(r, w->a, err))
        return false;
    return options->dry_run ? dry_run(r, w->a, err) : carry_out(r, w->a, err);
}

static bool attempt(command *c, arena *scratch, dv_error *err)
{
    replay *r = (replay *)c;
    if (!command_lock(c, scratch, true, (names){0}, err))
        return false;
    while (!plan_and_carry_out(r, err)) {
        if (!r->done.loaded.lacks_columns)
            return false;
        *err = (dv_error){0};
    }
    return true;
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
