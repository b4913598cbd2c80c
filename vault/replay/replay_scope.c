#include "vault/replay/replay_scope.h"

#include <stdlib.h>

#include "common/settings/read_settings.h"
#include "vault/replay/late_files.h"
#include "vault/replay/recover_baseline.h"
#include "vault/replay/redo.h"
#include "vault/run/archive_guard.h"
#include "vault/run/work_list.h"

bool replay_scope_is_from_start(const replay_options *options)
{
    return text_equal(options->from, "start");
}

static const batch *find_batch(const replay_scope *scope, int64_t id, dv_error *err)
{
    for (const batch *b = scope->ledger.items; b < scope->ledger.items + scope->ledger.count; b++)
        if (b->id == id)
            return command_check_source(scope->w, b, err) ? b : NULL;
    ledger_lacks(id, err);
    return NULL;
}

/* Adds the queries on the stage that read these sources, directly or through other queries. */
static names with_stage_queries(arena *a, const model *m, names sources)
{
    sources = names_union(a, sources, (names){0});
    for (size_t i = 0; i < sources.count; i++)
        for (const source *s = m->sources; s < m->sources + m->source_count; s++)
            if (names_have(s->after, sources.items[i]))
                names_add_new(a, &sources, s->name);
    return sources;
}

/* A number is a batch id, unless it is a date. */
static bool read_from(replay_scope *scope, arena *a, dv_error *err)
{
    const replay_options *options = scope->options;
    replay_request *request = &scope->request;
    request->sources = work_list_sources(a, scope->w->model, options->sources);
    request->from = clock_parse(options->from);
    if (replay_scope_is_from_start(options) || request->from != NO_INSTANT)
        return true;
    char *end = NULL;
    const int64_t id = strtoll(options->from, &end, 10);
    if (*end || id <= 0) {
        error_set(err, DV_USAGE, "cannot read \"--from %s\"", options->from);
        return error_hint(err,
                          "Give a batch id, an extract date such as 2026-01-31, or \"start\".");
    }
    request->at = find_batch(scope, id, err);
    if (!request->at)
        return false;
    request->from = request->at->extract_dts;
    if (options->sources.count == 0) {
        request->sources = (names){0};
        names_add(a, &request->sources, request->at->source);
    }
    return true;
}

static bool read_request(replay_scope *scope, arena *a, dv_error *err)
{
    const replay_options *options = scope->options;
    scope->request = (replay_request){
        .reload = options->reload,
        .takes_open = options->reload && options->from && !scope->recovery && !options->amendment,
        .without = options->without,
        .catches_up = scope->recovery != NULL,
        .lacks_from = scope->recovery ? scope->recovery->lacks_from : INT64_MAX};
    for (size_t i = 0; i < options->without.count; i++)
        if (!find_batch(scope, options->without.items[i], err))
            return false;
    if (options->from && !read_from(scope, a, err))
        return false;
    const model *m = scope->w->model;
    scope->request.sources = with_stage_queries(a, m, scope->request.sources);
    const bool replays_all = options->reload && replay_scope_is_from_start(options) &&
                             scope->request.sources.count == m->source_count;
    scope->request.restores = replays_all || scope->lacks_baseline;
    return true;
}

static bool plan_recovery(replay_scope *scope, arena *a, bool rebuilds_all, recovery *out,
                          dv_error *err)
{
    const warehouse *w = scope->w;
    const journal_purpose purpose =
        scope->options->dry_run ? JOURNAL_FOR_DRY_RUN : JOURNAL_FOR_REBUILD;
    if (!recover_plan(w, a, rebuilds_all, purpose, out, err) ||
        !recover_baseline_is_lacking(w, a, out, &scope->lacks_baseline, err))
        return false;
    if (!scope->lacks_baseline || rebuilds_all || !w->exists)
        return true;
    return recover_plan(w, a, true, purpose, out, err);
}

/* Finds the batches to plan with, and makes sure that the archive may be used. */
static bool read_batches(replay_scope *scope, arena *a, bool rebuilds_all, dv_error *err)
{
    const warehouse *w = scope->w;
    const replay_options *options = scope->options;
    journal_standing standing = JOURNAL_OURS;
    if (!journal_compare(w, a, &standing, err))
        return false;
    if (options->reload &&
        (standing == JOURNAL_AHEAD || (standing == JOURNAL_TAKEN && options->take_over))) {
        recovery *found = ARENA_NEW(a, recovery, 1);
        if (!plan_recovery(scope, a, rebuilds_all, found, err))
            return false;
        scope->recovery = found;
        scope->ledger = found->journal.batches;
    } else if (!archive_guard_check(w, a, err) || !ledger_all(w, a, &scope->ledger, err)) {
        return false;
    }
    if (options->reload && (scope->recovery || scope->ledger.count == 0) &&
        !archive_guard_check_journal(w, a, standing, scope->ledger, err))
        return false;
    scope->last_recorded = ledger_last_id(scope->ledger);
    return true;
}

/* The archive has the old output of a query on the stage, so it must run again if it or an input is
 * read otherwise. That can bring more batches into the plan. */
static bool plan_reread(replay_scope *scope, arena *a, dv_error *err)
{
    const model *m = scope->w->model;
    batch_ids *reread = &scope->request.reread;
    for (;;) {
        const size_t known = reread->count;
        const batches steps = scope->plan.steps;
        for (const batch *b = steps.items; b < steps.items + steps.count; b++)
            if (b->loaded_before && !replay_plan_has_id(*reread, b->id) &&
                read_settings_differ(a, m, b))
                *ARENA_PUSH(a, reread->items, reread->count) = b->id;
        if (reread->count == known)
            return true;
        if (!replay_plan_make(a, m, scope->ledger, &scope->request, &scope->plan, err))
            return false;
    }
}

/* A mistyped number must not take a loaded batch out of a history that is not being replayed. */
static bool check_without(const replay_scope *scope, arena *a, size_t index, dv_error *err)
{
    const batch_ids without = scope->request.without;
    const batch *left_out = find_batch(scope, without.items[index], err);
    if (!left_out || left_out->status != BATCH_LOADED)
        return left_out != NULL;
    replay_request others = scope->request;
    others.without = (batch_ids){0};
    for (size_t i = 0; i < without.count; i++)
        if (without.items[i] != left_out->id)
            *ARENA_PUSH(a, others.without.items, others.without.count) = without.items[i];
    replay_plan plan;
    dv_error gap = {0};
    if (!replay_plan_make(a, scope->w->model, scope->ledger, &others, &plan, &gap))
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
static bool note_needed_columns(const warehouse *w, batches list, needed_columns *needs,
                                dv_error *err)
{
    const batch **last_of_source = ARENA_NEW(w->a, const batch *, w->model->source_count);
    for (const batch *b = list.items; b < list.items + list.count; b++) {
        const source *s = model_source(w->model, b->source);
        if (!s)
            continue;
        const batch **last = &last_of_source[s - w->model->sources];
        if (!b->loaded_before || (*last && names_equal((*last)->header, b->header)) ||
            read_settings_differ(w->a, w->model, b))
            continue;
        *last = b;
        if (!add_columns_needs_of_batch(needs, w, b, err))
            return false;
    }
    return true;
}

static void amend(arena *a, batches ledger, batches amended)
{
    batch **by_id = ARENA_NEW(a, batch *, (size_t)ledger_last_id(ledger) + 1);
    for (size_t i = 0; i < ledger.count; i++)
        by_id[ledger.items[i].id] = &ledger.items[i];
    for (size_t i = 0; i < amended.count; i++)
        *by_id[amended.items[i].id] = amended.items[i];
}

bool replay_scope_read(const warehouse *w, arena *a, const replay_options *options,
                       bool rebuilds_all, replay_scope *out, dv_error *err)
{
    *out = (replay_scope){.w = w, .options = options};
    if (!read_batches(out, a, rebuilds_all, err))
        return false;
    if (options->amendment)
        amend(a, out->ledger, options->amendment->batches);
    return read_request(out, a, err);
}

bool replay_scope_plan(replay_scope *scope, arena *a, needed_columns *needs, dv_error *err)
{
    const warehouse *w = scope->w;
    if (scope->request.takes_open &&
        !late_files_take_in(w, a, scope->request.sources, scope->request.from,
                            scope->options->dry_run, &scope->ledger, err))
        return false;
    if (!replay_plan_make(a, w->model, scope->ledger, &scope->request, &scope->plan, err))
        return false;
    for (size_t i = 0; i < scope->request.without.count; i++)
        if (!check_without(scope, a, i, err))
            return false;
    const bool rereads = scope->options->reread;
    if (rereads && !plan_reread(scope, a, err))
        return false;
    if (!rereads && !redo_check_settings(a, w->model, scope->ledger, &scope->plan, err))
        return false;
    if (!redo_check_files(a, w->model, &scope->plan, err))
        return false;
    if (!note_needed_columns(w, scope->plan.restored, needs, err))
        return false;
    return note_needed_columns(w, scope->plan.steps, needs, err);
}
