#include "cli/diagnose/overview.h"

#include "common/ledger/erasures.h"
#include "stage/inbox/upload.h"
#include "vault/guard/guards.h"
#include "vault/run/fetch_failures.h"

static const struct {
    const char *name;
    const char *text;
    tone tone;
} CONDITIONS[] = {
    [CONDITION_STOPPED] = {"stopped", "stopped", TONE_BAD},
    [CONDITION_HELD] = {"held", "held", TONE_BAD},
    [CONDITION_FAILED] = {"failed", "failed", TONE_BAD},
    [CONDITION_ROLLED_BACK] = {"rolled_back", "rolled back", TONE_BAD},
    [CONDITION_UNREADABLE] = {"unreadable", "inbox unreadable", TONE_BAD},
    [CONDITION_STALLED] = {"stalled", "stalled", TONE_BAD},
    [CONDITION_STAGED] = {"staged", "staged", TONE_PLAIN},
    [CONDITION_NEW] = {"new", "new files", TONE_PLAIN},
    [CONDITION_WAITING] = {"waiting", "waiting", TONE_WARN},
    [CONDITION_OVERDUE] = {"overdue", "overdue", TONE_WARN},
    [CONDITION_EMPTY] = {"empty", "nothing loaded yet", TONE_FAINT},
    [CONDITION_CURRENT] = {"current", "up to date", TONE_GOOD},
};

const char *overview_condition_name(condition c)
{
    return CONDITIONS[c].name;
}

const char *overview_condition_text(condition c)
{
    return CONDITIONS[c].text;
}

tone overview_condition_tone(condition c)
{
    return CONDITIONS[c].tone;
}

/* Keeps a fault of the inbox or the warehouse, to report it. False for a failure of
 * this command. */
static bool keep_fault(arena *a, const dv_error **kept, dv_error *err)
{
    if (*err->sqlstate || err->code == DV_DISCONNECTED || err->code == DV_INTERRUPTED)
        return false;
    dv_error *copy = ARENA_NEW(a, dv_error, 1);
    *copy = *err;
    *kept = copy;
    *err = (dv_error){0};
    return true;
}

static bool read_inbox(const session *s, inbox *box, source_overview *state, dv_error *err)
{
    const char *missing = inbox_missing_folder(s->a, s->model, state->source);
    if (missing) {
        error_set(err, DV_FAILED, "%s", missing);
        return error_hint(err, INBOX_FOLDER_HINT);
    }
    if (!pending_inbox(s->warehouse, s->a, box, state->source, &state->inbox, err))
        return false;
    for (size_t i = 0; i < state->inbox.count; i++) {
        delivery *d = &state->inbox.items[i];
        const char *uploading = upload_look(s->a, d).waits_for;
        if (!uploading)
            state->last_arrived = i;
        if (!d->waits_for)
            d->waits_for = uploading;
    }
    return true;
}

static bool read_inboxes(const session *s, overview *out, dv_error *err)
{
    inbox *box = inbox_new(s->a, s->model);
    bool readable = true;
    for (size_t i = 0; i < out->source_count; i++) {
        source_overview *state = &out->sources[i];
        if (state->source->kind != SOURCE_FILES || read_inbox(s, box, state, err))
            continue;
        if (!keep_fault(s->a, &state->inbox_error, err))
            return false;
        state->inbox = (deliveries){0};
        readable = false;
    }
    if (readable && s->sources.count == 0 && !inbox_strays(box, &out->strays, err))
        return false;
    pending_changes pending = {0};
    const bool is_fine =
        !s->warehouse->conn || pending_warehouse(s->warehouse, s->a, s->sources, &pending, err);
    out->notes = pending.notes;
    if (!erasures_are_finished(s->warehouse->erasures))
        names_add(
            s->a, &out->notes,
            "An erasure is not finished, and copies of its keys remain. \"dvload run\" finishes it.");
    for (size_t i = 0; i < out->source_count; i++)
        out->sources[i].is_stopped = names_have(pending.stopped, out->sources[i].source->name);
    if (is_fine)
        return true;
    return keep_fault(s->a, &out->refusal, err);
}

static source_overview *state_of(const overview *all, const char *name)
{
    for (size_t i = 0; i < all->source_count; i++)
        if (text_equal(all->sources[i].source->name, name))
            return &all->sources[i];
    return NULL;
}

static bool read_batches(const session *s, names sources, const overview *out, dv_error *err)
{
    batches newest;
    batches open;
    if (!ledger_newest(s->warehouse, s->a, sources, &newest, err) ||
        !ledger_query_oldest_open(s->warehouse, s->a, &open, err))
        return false;
    for (size_t i = 0; i < newest.count; i++)
        state_of(out, newest.items[i].source)->newest = &newest.items[i];
    for (size_t i = 0; i < open.count; i++) {
        source_overview *state = state_of(out, open.items[i].source);
        if (state)
            *ARENA_PUSH(s->a, state->open.items, state->open.count) = open.items[i];
    }
    return true;
}

static bool read_counts(const session *s, const overview *out, dv_error *err)
{
    const db_rows *rows = ledger_query_open_counts(s->warehouse, s->a, err);
    for (size_t i = 0; rows && i < rows->count; i++) {
        source_overview *state = state_of(out, db_text(rows, i, OPEN_COUNT_SOURCE));
        if (!state)
            continue;
        for (batch_status status = 0; status <= BATCH_ROLLED_BACK; status++)
            if (text_equal(batch_status_name(status), db_text(rows, i, OPEN_COUNT_STATUS)))
                state->open_counts[status] = db_integer(rows, i, OPEN_COUNT_BATCHES);
    }
    return rows != NULL;
}

static bool read_fetches(const session *s, const overview *out, dv_error *err)
{
    const db_rows *failures = fetch_failures_list(s->warehouse, s->a, err);
    if (!failures)
        return false;
    for (size_t i = 0; i < failures->count; i++) {
        source_overview *state = state_of(out, db_text(failures, i, 0));
        if (state)
            state->failure = db_text(failures, i, 1);
    }
    for (source_overview *state = out->sources; state < out->sources + out->source_count; state++)
        if (state->source->kind == SOURCE_STAGE_QUERY &&
            !pending_query(s->warehouse, s->a, state->source, &state->query, err))
            return false;
    return true;
}

/* The extract of a day comes some time during that day, so the next one gets as much grace. */
int64_t overview_overdue_seconds(const source *s)
{
    return s->every_seconds + (s->every_seconds < DAY_SECONDS ? s->every_seconds : DAY_SECONDS);
}

static instant overdue_since(const source_overview *state)
{
    const source *s = state->source;
    if (s->every_seconds == 0 || !state->newest)
        return NO_INSTANT;
    const instant newest = state->newest->extract_dts;
    if (clock_now() < newest + overview_overdue_seconds(s) * MICROSECONDS)
        return NO_INSTANT;
    return newest + s->every_seconds * MICROSECONDS;
}

static bool is_stalled(const model *m, const source_overview *state)
{
    for (size_t i = 0; i < state->inbox.count; i++) {
        const delivery *d = &state->inbox.items[i];
        const source *s = model_source_at(m, state->source->name, d->extract_dts);
        if (d->has_unknown_part)
            return true;
        if (d->waits_for &&
            guards_is_stalled(s, d->extract_dts, i < state->last_arrived, state->newest))
            return true;
    }
    return false;
}

static condition condition_of(const model *m, const source_overview *state)
{
    bool applies[CONDITION_CURRENT + 1] = {
        [CONDITION_STOPPED] = state->is_stopped,
        [CONDITION_HELD] = state->open_counts[BATCH_HELD] > 0,
        [CONDITION_FAILED] = state->open_counts[BATCH_FAILED] > 0 || state->failure,
        [CONDITION_ROLLED_BACK] = state->open_counts[BATCH_ROLLED_BACK] > 0,
        [CONDITION_UNREADABLE] = state->inbox_error != NULL,
        [CONDITION_STALLED] = is_stalled(m, state),
        [CONDITION_STAGED] = state->open_counts[BATCH_STAGED] > 0,
        [CONDITION_NEW] = state->query.days_due > 0,
        [CONDITION_WAITING] = state->query.awaited.count > 0,
        [CONDITION_OVERDUE] = state->overdue_since != NO_INSTANT,
        [CONDITION_EMPTY] = !state->newest,
        [CONDITION_CURRENT] = true,
    };
    for (size_t i = 0; i < state->inbox.count; i++)
        applies[state->inbox.items[i].waits_for ? CONDITION_WAITING : CONDITION_NEW] = true;
    condition first = 0;
    while (!applies[first])
        first++;
    return first;
}

bool overview_start(const session *s, overview *out, dv_error *err)
{
    *out = (overview){0};
    for (size_t i = 0; i < s->model->source_count; i++) {
        const source *one = &s->model->sources[i];
        if (!session_wants(s, one->name))
            continue;
        ARENA_PUSH(s->a, out->sources, out->source_count)->source = one;
    }
    return read_inboxes(s, out, err);
}

static bool read_ledger(const session *s, overview *out, dv_error *err)
{
    names sources = {0};
    for (size_t i = 0; i < out->source_count; i++)
        names_add(s->a, &sources, out->sources[i].source->name);
    if (!read_batches(s, sources, out, err) || !read_counts(s, out, err) ||
        !read_fetches(s, out, err))
        return false;
    return ledger_query_live_runs(s->warehouse, s->a, &out->runs, err);
}

bool overview_finish(const session *s, overview *out, dv_error *err)
{
    if (s->warehouse->exists && !read_ledger(s, out, err))
        return false;
    for (size_t i = 0; i < out->source_count; i++) {
        out->sources[i].overdue_since = overdue_since(&out->sources[i]);
        out->sources[i].condition = condition_of(s->model, &out->sources[i]);
    }
    return true;
}

bool overview_needs_attention(const overview *all)
{
    for (size_t i = 0; i < all->source_count; i++) {
        const source_overview *state = &all->sources[i];
        if (state->condition < CONDITION_STAGED || state->overdue_since != NO_INSTANT)
            return true;
    }
    return all->refusal != NULL;
}
