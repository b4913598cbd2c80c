/* Walks the old order of loading. A batch is in play if it was asked for, or shares a target with
 * an earlier one that is; it is renewed, and loses its load_dts, from a changed input on. Those
 * that are not renewed go first in their old order, and the others as they would have arrived. */
#include "vault/plan.h"

#include <stdlib.h>

#include "vault/agenda.h"
#include "vault/guards.h"

typedef struct {
    batch batch;
    int64_t key[5]; /* the order of arrival */
} entry;

typedef struct {
    arena *a;
    const model *m;
    const plan_request *request;
    entry *inserted;
    size_t inserted_count;
    entry *renewed;
    size_t renewed_count;
    bool *in_play; /* for each target, then for each source */
    bool *changed;
    replay_plan *out;
} planner;

/* Marks what the source writes or reads, or says whether any of that is marked. */
static bool visit(const model *m, const source *s, bool *marks, bool mark)
{
    bool *own = &marks[m->target_count + (size_t)(s - m->sources)];
    bool any = *own;
    *own |= mark;
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++)
        for (size_t i = 0; i <= f->target->lookup_count; i++) {
            const target *t = i == 0 ? f->target : f->target->lookups[i - 1].dimension;
            any |= marks[t - m->targets];
            marks[t - m->targets] |= mark;
        }
    return any;
}

static entry entry_of(const model *m, const batch *b, instant place)
{
    const source *s = model_source(m, b->source);
    return (entry){*b,
                   {b->extract_dts, (int64_t)s->rank, s - m->sources,
                    place == NO_INSTANT ? INT64_MAX : place, b->id > 0 ? b->id : INT64_MAX}};
}

static int by_arrival(const void *left, const void *right)
{
    const entry *x = left;
    const entry *y = right;
    return agenda_compare(x->key, y->key, COUNT_OF(x->key));
}

static void add(arena *a, batches *list, const batch *b)
{
    *ARENA_PUSH(a, list->items, list->count) = *b;
}

static bool is_undone(const batch *b)
{
    return b->status == BATCH_ROLLED_BACK || b->replay_order > 0;
}

static bool is_asked_for(const plan_request *request, const batch *b)
{
    if (!names_have(request->sources, b->source))
        return false;
    if (request->at && request->at->load_dts != NO_INSTANT && b->load_dts != NO_INSTANT)
        return b->load_dts >= request->at->load_dts;
    return b->extract_dts >= (request->at ? request->at->extract_dts : request->from);
}

static bool is_left_out(const plan_request *request, const batch *b)
{
    for (size_t i = 0; i < request->without_count; i++)
        if (request->without[i] == b->id)
            return true;
    return false;
}

static const batch *dropped_as(const planner *p, const batch *b)
{
    for (size_t i = 0; i < p->out->dropped.count; i++)
        if (b->id > 0 && p->out->dropped.items[i].id == b->id)
            return &p->out->dropped.items[i];
    return NULL;
}

static void drop(planner *p, const batch *b, batch_status status)
{
    if (dropped_as(p, b))
        return;
    add(p->a, &p->out->dropped, b);
    p->out->dropped.items[p->out->dropped.count - 1].status = status;
}

const batch *plan_namesake(const model *m, batches ledger, const batch *b)
{
    const delivery d = {.extract_dts = b->extract_dts,
                        .dated = true,
                        .files = b->files,
                        .file_count = b->file_count};
    const batch *found = NULL;
    for (const batch *old = ledger.items; old < ledger.items + ledger.count; old++)
        if ((old->status == BATCH_LOADED || old->status == BATCH_ROLLED_BACK) &&
            text_equal(old->source, b->source) &&
            intake_replaces(model_source(m, b->source), &d, old) && (!found || old->id > found->id))
            found = old;
    return found;
}

/* Open batches that have no place in the old order. */
static void find_inserted(planner *p, batches ledger)
{
    const plan_request *request = p->request;
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        const bool is_new = b->hold == HOLD_LATE || b->hold == HOLD_NAMESAKE;
        const bool is_taken = request->takes_open && is_asked_for(request, b);
        if (is_left_out(request, b))
            drop(p, b, BATCH_SKIPPED);
        else if (is_new && is_taken && plan_namesake(p->m, ledger, b))
            drop(p, plan_namesake(p->m, ledger, b), BATCH_REPLACED);
    }
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        const bool is_new = b->hold == HOLD_LATE || b->hold == HOLD_NAMESAKE;
        const bool is_taken = request->takes_open && is_asked_for(request, b);
        const bool goes_on = b->replay_order > 0 && (request->reload || !is_asked_for(request, b));
        if (b->load_dts != NO_INSTANT || !model_source(p->m, b->source) || dropped_as(p, b) ||
            !(goes_on || (is_taken && (is_new || is_undone(b)))))
            continue;
        const batch *namesake = is_new ? plan_namesake(p->m, ledger, b) : NULL;
        *ARENA_PUSH(p->a, p->inserted, p->inserted_count) =
            entry_of(p->m, b, namesake ? namesake->load_dts : NO_INSTANT);
    }
}

static bool is_in_force(const planner *p, batches ledger, int64_t id)
{
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++)
        if (b->id == id)
            return !dropped_as(p, b);
    return false;
}

/* Whether a query on the stage would not give this batch any more. Its watermark lists its inputs.
 */
static bool is_outdated(const planner *p, batches ledger, const source *s, const batch *b)
{
    char *end = NULL;
    for (const char *at = b->watermark; at && *at && *at != '}'; at = end)
        if (!is_in_force(p, ledger, strtoll(at + 1, &end, 10)))
            return true;
    for (const entry *n = p->inserted; n < p->inserted + p->inserted_count; n++)
        if (!n->batch.proven && names_have(s->after, n->batch.source) &&
            n->batch.extract_dts / ONE_DAY <= b->extract_dts / ONE_DAY)
            return true;
    return false;
}

/* From the first that is outdated on, such batches are dropped and made again. */
static void drop_outdated(planner *p, batches ledger)
{
    for (size_t before = SIZE_MAX; before != p->out->dropped.count;) {
        before = p->out->dropped.count;
        for (const source *s = p->m->sources; s < p->m->sources + p->m->source_count; s++) {
            instant first = INT64_MAX;
            for (const batch *b = ledger.items;
                 s->after.count > 0 && b < ledger.items + ledger.count; b++)
                if (b->extract_dts < first && text_equal(b->source, s->name) &&
                    is_outdated(p, ledger, s, b))
                    first = b->extract_dts;
            for (const batch *b = ledger.items;
                 first < INT64_MAX && b < ledger.items + ledger.count; b++)
                if (b->extract_dts >= first && text_equal(b->source, s->name))
                    drop(p, b, BATCH_REPLACED);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < p->inserted_count; i++)
        if (!dropped_as(p, &p->inserted[i].batch))
            p->inserted[kept++] = p->inserted[i];
    p->inserted_count = kept;
}

/* Whether it shares a target with an inserted batch that would have arrived before it. */
static bool follows_inserted(const planner *p, const entry *e, bool *scratch)
{
    const size_t size = p->m->target_count + p->m->source_count;
    if (p->inserted_count == 0)
        return false;
    memset(scratch, 0, size * sizeof *scratch);
    visit(p->m, model_source(p->m, e->batch.source), scratch, true);
    for (const entry *n = p->inserted; n < p->inserted + p->inserted_count; n++)
        if (by_arrival(n, e) < 0 &&
            visit(p->m, model_source(p->m, n->batch.source), scratch, false))
            return true;
    return false;
}

static void walk(planner *p, const batch *b, bool *scratch, batches *parked)
{
    const plan_request *request = p->request;
    const source *s = model_source(p->m, b->source);
    const bool asked = is_asked_for(request, b);
    const bool dropped = dropped_as(p, b) != NULL;
    const bool loaded = b->status == BATCH_LOADED;
    if (!loaded && !dropped && b->replay_order == 0 && !(asked && request->takes_open))
        return;
    entry e = entry_of(p->m, b, b->load_dts);
    const bool renewed =
        dropped || visit(p->m, s, p->changed, false) || follows_inserted(p, &e, scratch);
    if (!asked && !renewed && loaded && !visit(p->m, s, p->in_play, false))
        return;
    visit(p->m, s, p->in_play, true);
    visit(p->m, s, p->changed, renewed);
    if (loaded)
        add(p->a, &p->out->undone, b);
    if (dropped)
        return;
    if (asked && !request->reload) {
        add(p->a, parked, b);
    } else if (renewed) {
        e.batch.load_dts = NO_INSTANT;
        *ARENA_PUSH(p->a, p->renewed, p->renewed_count) = e;
    } else {
        add(p->a, &p->out->reloaded, b);
    }
}

static bool has_id(batches list, int64_t id)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].id == id)
            return true;
    return false;
}

/* No batch may load over one of its source that stays rolled back. */
static bool check_no_gap(const planner *p, batches ledger, dv_error *err)
{
    const batches reloaded = p->out->reloaded;
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        if (b->status != BATCH_ROLLED_BACK || b->replay_order > 0 || has_id(reloaded, b->id) ||
            dropped_as(p, b))
            continue;
        for (const batch *later = reloaded.items; later < reloaded.items + reloaded.count; later++)
            if (text_equal(later->source, b->source) &&
                (later->extract_dts > b->extract_dts ||
                 (b->load_dts != NO_INSTANT && later->load_dts > b->load_dts))) {
                error_set(err, DV_USAGE, "cannot replay over batch %s, which is rolled back",
                          text_number(p->a, b->id));
                return error_hint(err, "Start there, with %s, or skip it first.",
                                  guards_replay_command(p->a, b));
            }
    }
    return true;
}

bool plan_make(arena *a, const model *m, batches ledger, const plan_request *request,
               replay_plan *out, batches *parked, dv_error *err)
{
    const size_t size = m->target_count + m->source_count;
    planner p = {.a = a,
                 .m = m,
                 .request = request,
                 .in_play = ARENA_NEW(a, bool, size),
                 .changed = ARENA_NEW(a, bool, size),
                 .out = out};
    *out = (replay_plan){0};
    *parked = (batches){0};
    find_inserted(&p, ledger);
    if (request->takes_open)
        drop_outdated(&p, ledger);
    bool *scratch = ARENA_NEW(a, bool, size);
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        if (!model_source(m, b->source))
            continue;
        if (b->load_dts != NO_INSTANT)
            walk(&p, b, scratch, parked);
        else if (b->replay_order > 0 && !request->reload && is_asked_for(request, b))
            add(a, parked, b);
    }
    for (size_t i = 0; i < p.inserted_count; i++)
        *ARENA_PUSH(a, p.renewed, p.renewed_count) = p.inserted[i];
    if (p.renewed_count > 0)
        qsort(p.renewed, p.renewed_count, sizeof *p.renewed, by_arrival);
    for (size_t i = 0; i < p.renewed_count; i++)
        add(a, &out->reloaded, &p.renewed[i].batch);
    for (size_t i = 0; i < out->reloaded.count; i++)
        out->reloaded.items[i].replay_order = (int64_t)i + 1;
    return check_no_gap(&p, ledger, err);
}
