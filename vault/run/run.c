#include "vault/run/run.h"

#include "vault/ddl/schema.h"
#include "vault/run/next_batch.h"
#include "vault/run/scheduler.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/stage_one/stage_task.h"

static const char HAS_HAD_FILES[] =
    "SELECT FROM {ledger}.batches WHERE source = $1 AND NOT one_off LIMIT 1";

typedef struct {
    command base;
    const run_options *options;
} run_command;

/* accept or skip. */
typedef struct {
    command base;
    int64_t batch_id;
    bool is_accepted; /* by an earlier attempt, which then lost its connection */
} batch_command;

static bool find_single(command *c, arena *a, const run_options *options, const delivery **out,
                        dv_error *err)
{
    const model *m = c->w->model;
    const source *s = model_source(m, options->sources.items[0]);
    if (strcmp(options->file, "-") != 0) {
        delivery *d = ARENA_NEW(a, delivery, 1);
        *out = d;
        if (!inbox_single(a, s, options->file, options->date, d, err))
            return false;
        /* This makes it a one-off, which is not taken for the inbox's file of that name. */
        d->files[0].identity = NULL;
        return true;
    }
    const instant date = options->date != NO_INSTANT ? options->date : c->started;
    fetched *input = &c->fetches[s - m->sources];
    if (!input->file.path && !fetch_standard_input(c->w->a, m, s, date, input, err))
        return false;
    *out = next_batch_delivery(a, input, date);
    return true;
}

/* A source that has had files may be missing some now. A new one may have no folder yet. */
static bool check_folders(command *c, arena *a, names selected, dv_error *err)
{
    const model *m = c->w->model;
    const names sources = work_list_sources(a, m, selected);
    for (size_t i = 0; i < sources.count; i++) {
        const char *missing = inbox_missing_folder(a, m, model_source(m, sources.items[i]));
        if (!missing)
            continue;
        const db_rows *earlier =
            warehouse_query(c->w, a, HAS_HAD_FILES, DB_ARGS(sources.items[i]), err);
        if (!earlier)
            return false;
        warehouse_note(c->w,
                       arena_printf(a, "No file can be found: %s. " INBOX_FOLDER_HINT, missing));
        c->held += earlier->count;
    }
    return true;
}

static void note_stopped(const command *c, arena *a)
{
    if (c->stopped.sources.count > 0)
        warehouse_note(c->w, stopped_sources_note(a, &c->stopped));
}

static bool attempt_run(command *c, arena *a, dv_error *err)
{
    const run_options *options = ((run_command *)c)->options;
    const bool loads = options->mode != RUN_STAGE_ONLY;
    if (!command_begin(c, a, loads, options->sources, err))
        return false;
    const delivery *single = NULL;
    if (options->file && !find_single(c, a, options, &single, err))
        return false;
    const bool reads_inbox = options->mode != RUN_LOAD_ONLY && !options->file;
    if (reads_inbox && !check_folders(c, a, options->sources, err))
        return false;

    const instant now = options->date != NO_INSTANT ? options->date : c->started;
    work_list list;
    if (!work_list_make(c->w, a, options->sources, options->mode, single, now, &list, err))
        return false;
    if (!scheduler_work(c, a, list, options->mode, options->date, err)) {
        note_stopped(c, a);
        return false;
    }

    names notes = {0};
    if (loads && !schema_gaps(c->w, a, true, &notes, err))
        return false;
    for (size_t i = 0; i < notes.count; i++)
        warehouse_note(c->w, notes.items[i]);
    if (!stopped_sources_allow(&c->stopped, options->sources, err))
        return false;
    note_stopped(c, a);
    return true;
}

bool run_batches(warehouse *w, const run_options *options, size_t *held, dv_error *err)
{
    static const char *const NAMES[] = {
        [RUN_BOTH] = "run", [RUN_STAGE_ONLY] = "stage", [RUN_LOAD_ONLY] = "load"};
    run_command run = {
        {.w = w, .name = NAMES[options->mode], .attempt = attempt_run, .spares_stopped = true},
        options};
    const bool ok = command_carry_out(&run.base, err);
    *held = run.base.held;
    return ok;
}

/* The batch as it stands once its source is locked. */
static batch *begin_batch_command(batch_command *d, arena *a, dv_error *err)
{
    const warehouse *w = d->base.w;
    const batch *b = ledger_get(w, a, d->batch_id, err);
    if (!b || !command_check_source(w, b, err))
        return NULL;
    names sources = {0};
    names_add(a, &sources, b->source);
    if (!command_begin(&d->base, a, true, sources, err))
        return NULL;
    return ledger_get(w, a, d->batch_id, err);
}

static bool refuse(arena *a, const batch *b, const char *verb, dv_error *err)
{
    error_set(err, DV_USAGE, "cannot %s batch %s, which is %s", verb, text_number(a, b->id),
              b->status == BATCH_ROLLED_BACK ? "rolled back" : batch_status_name(b->status));
    if (b->status == BATCH_LOADED)
        return error_hint(err, "\"dvload replay --from %s --without %s\" takes it out again.",
                          text_number(a, b->id), text_number(a, b->id));
    if (b->status == BATCH_HELD)
        error_detail(err, "No override makes it loadable: %s.", b->reason);
    if (b->hint)
        error_hint(err, "%s", b->hint);
    return false;
}

/* The archived copy must not load when a correction of it is in the inbox. */
static bool check_uncorrected(const warehouse *w, arena *a, const batch *b, dv_error *err)
{
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    const deliveries *unseen = delivery_match_unseen(w, a, inbox_new(a, w->model),
                                                     (names){(const char *[]){s->name}, 1}, err);
    for (size_t i = 0; unseen && i < unseen->count; i++) {
        const delivery *d = &unseen->items[i];
        bool same = false;
        if (!delivery_match_replaces(s, d, b) || (d->waits_for && !batch_is_incomplete(b)))
            continue;
        if (!delivery_match_same_bytes(a, d, b, &same, err))
            return false;
        if (same)
            continue;
        error_set(err, DV_USAGE,
                  "cannot accept batch %s, since its delivery has changed in the inbox",
                  text_number(a, b->id));
        return error_hint(err, "\"dvload run\" takes \"%s\" in its place.", d->files[0].name);
    }
    return unseen != NULL;
}

/* Loads the source's open batches up to and including `last`. Other late ones stay as they are. */
static bool load_up_to(command *c, arena *a, const batch *last, dv_error *err)
{
    names sources = {0};
    names_add(a, &sources, last->source);
    work_list all;
    if (!work_list_make(c->w, a, sources, RUN_LOAD_ONLY, NULL, c->started, &all, err))
        return false;
    work_list list = {0};
    for (size_t i = 0; i < all.count; i++) {
        const batch *open = all.items[i].open;
        if (open->hold != HOLD_LATE || open->id == last->id)
            *ARENA_PUSH(a, list.items, list.count) = all.items[i];
        if (open->id == last->id)
            break;
    }
    return scheduler_work(c, a, list, RUN_LOAD_ONLY, NO_INSTANT, err);
}

static bool attempt_accept(command *c, arena *a, dv_error *err)
{
    batch_command *accept = (batch_command *)c;
    batch *b = begin_batch_command(accept, a, err);
    if (!b)
        return false;
    if (accept->is_accepted && b->status == BATCH_LOADED)
        return true;
    if (!stopped_sources_allow(&c->stopped, (names){&b->source, 1}, err))
        return false;
    if (!accept->is_accepted) {
        if (!batch_allows(b, EVENT_ACCEPT))
            return refuse(a, b, "accept", err);
        if (!check_uncorrected(c->w, a, b, err) || !batch_move(b, EVENT_ACCEPT, err))
            return false;
    }
    if (b->hold == HOLD_LATE && b->shown)
        warehouse_note(c->w, "The batch is accepted. It stays held until a replay merges it in.");
    if (!ledger_commit(c->w, b, err))
        return false;
    accept->is_accepted = true;
    return load_up_to(c, a, b, err);
}

bool run_accept(warehouse *w, int64_t batch_id, size_t *held, dv_error *err)
{
    batch_command accept = {
        .base = {.w = w, .name = "accept", .attempt = attempt_accept, .spares_stopped = true},
        .batch_id = batch_id};
    const bool ok = command_carry_out(&accept.base, err);
    *held = accept.base.held;
    return ok;
}

static bool attempt_skip(command *c, arena *a, dv_error *err)
{
    batch *b = begin_batch_command((batch_command *)c, a, err);
    if (!b)
        return false;
    if (!batch_allows(b, EVENT_SKIP))
        return refuse(a, b, "skip", err);
    if (!stage_task_commit_retire(c->w, a, b, EVENT_SKIP, err) ||
        !command_settle(c, b, (target_changes){0}, (step_costs){0}, err))
        return false;
    return stage_cleanup_tidy(c->w, model_source(c->w->model, b->source), NULL, err);
}

bool run_skip(warehouse *w, int64_t batch_id, dv_error *err)
{
    batch_command skip = {
        .base = {.w = w, .name = "skip", .attempt = attempt_skip, .spares_stopped = true},
        .batch_id = batch_id};
    return command_carry_out(&skip.base, err);
}
