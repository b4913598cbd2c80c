/* The tables must end up as if each source's batches had loaded in order. The plan finds the
 * batches that must be undone and loaded again for that, and which of them keep their load_dts.
 *
 *   1. choose_wanted     Which batches are loaded in the end, and which are dropped?
 *   2. query_all_again   Which days of a query on the stage are made from inputs that change?
 *   3. check_order       Would a batch load over an earlier one that stays open? That is refused.
 *   4. lay_out_steps     Walks through the old order of loading, and asks two things of each batch.
 *
 * Is it affected, so that it is undone? It is if the user asked for it, or if it shares a target
 * with an earlier affected batch, since its rows were worked out against that batch's rows.
 *
 * Is it renewed, so that it gets a new load_dts? It is if something has changed before it in its
 * source or in one of its targets: a batch was inserted, dropped, misplaced or itself renewed.
 *
 * Batches that keep their load_dts load first, in their old order. The renewed ones follow in the
 * order of a run. Say that sources a and b share a hub, c shares nothing, and a2 has arrived late:
 *
 *   loaded as   a1  b1  c1  a3  b3  c3
 *   asked       replay --from <day 1> a
 *   undone      a1  b1      a3  b3          b1 may rely on hub rows that a1 wrote
 *   steps       a1  b1  a2* a3* b3*         * with a new load_dts
 *
 * A pruned batch is never undone by itself. Batches before it may be loaded again as they were, but
 * a plan that would renew it, or leave something before it undone, is refused.
 */
#include "vault/replay/replay_plan.h"

#include <stdlib.h>

#include "vault/guard/guards.h"
#include "vault/run/work_list.h"

typedef struct {
    batch batch;
    const source *source;
    bool asked;      /* it lies in the range that the user gave */
    bool wanted;     /* it is loaded in the end */
    bool misplaced;  /* it has no load_dts, or one out of its source's order */
    bool reread;     /* it is read with other settings than before */
    bool dropped;    /* it leaves the history */
    batch_event end; /* of one that is dropped */
} plan_entry;

typedef struct {
    plan_entry **items;
    size_t count;
} entries;

typedef struct {
    arena *a;
    const model *m;
    const replay_request *request;
    batches ledger;
    entries all;        /* the batches in force whose source is in the config */
    plan_entry **by_id; /* of those */
    int64_t last_id;
    entries renewed;
    /* These four have a mark for each target, followed by one for each source. */
    bool *affected;                    /* an affected batch has touched it */
    bool *changed;                     /* a renewed or dropped batch has touched it */
    bool *altered;                     /* a batch that is left undone or reread has touched it */
    const plan_entry **first_inserted; /* the earliest inserted batch that touches it, or NULL */
    replay_plan *out;
} planner;

static void push(arena *a, entries *list, plan_entry *e)
{
    *ARENA_PUSH(a, list->items, list->count) = e;
}

static void add(arena *a, batches *list, const batch *b)
{
    *ARENA_PUSH(a, list->items, list->count) = *b;
}

static void sort(entries list, int (*compare)(const void *, const void *))
{
    if (list.count > 0)
        qsort(list.items, list.count, sizeof(plan_entry *), compare);
}

static int compare_numbers(int64_t x, int64_t y)
{
    return (x > y) - (x < y);
}

static int by_source(const void *left, const void *right)
{
    const plan_entry *x = *(plan_entry *const *)left;
    const plan_entry *y = *(plan_entry *const *)right;
    if (x->source != y->source)
        return x->source < y->source ? -1 : 1;
    const int order = batch_compare(&x->batch, &y->batch);
    return order != 0 ? order : compare_numbers(x->batch.id, y->batch.id);
}

static int by_load_dts(const void *left, const void *right)
{
    const plan_entry *x = *(plan_entry *const *)left;
    const plan_entry *y = *(plan_entry *const *)right;
    return compare_numbers(x->batch.load_dts, y->batch.load_dts);
}

/* The order of a `run` that finds them all together. */
static int by_load_order(const void *left, const void *right)
{
    const plan_entry *x = *(plan_entry *const *)left;
    const plan_entry *y = *(plan_entry *const *)right;
    const int order = work_list_load_order(x->source, &x->batch, y->source, &y->batch);
    return order != 0 ? order : compare_numbers(x->batch.id, y->batch.id);
}

bool replay_plan_has_id(batch_ids ids, int64_t id)
{
    for (size_t i = 0; i < ids.count; i++)
        if (ids.items[i] == id)
            return true;
    return false;
}

bool replay_plan_is_too_old(batches ledger, const batch *b)
{
    for (const batch *old = ledger.items;
         batch_awaits_replay(b) && old < ledger.items + ledger.count; old++)
        if (old->pruned && old->status == BATCH_LOADED && old->extract_dts >= b->extract_dts &&
            text_equal(old->source, b->source))
            return true;
    return false;
}

static bool is_loaded(const plan_entry *e)
{
    return e->batch.status == BATCH_LOADED;
}

/* The journal says that it is loaded, but the database does not have its rows. */
static bool is_lacking(const planner *p, const plan_entry *e)
{
    return p->request->catches_up && is_loaded(e) &&
           (e->batch.load_dts == NO_INSTANT || e->batch.load_dts >= p->request->lacks_from);
}

static bool is_in_range(const replay_request *request, const batch *b)
{
    const batch *at = request->at;
    if (!names_have(request->sources, b->source))
        return false;
    if (!at)
        return b->extract_dts >= request->from;
    if (text_equal(at->source, b->source))
        return batch_compare(b, at) >= 0;
    if (at->load_dts != NO_INSTANT && b->load_dts != NO_INSTANT)
        return b->load_dts >= at->load_dts;
    return b->extract_dts >= at->extract_dts;
}

/* The entry before position `at` of `all`, if it is of the same source. */
static plan_entry *previous_of_source(const planner *p, size_t at)
{
    return at > 0 && p->all.items[at - 1]->source == p->all.items[at]->source ? p->all.items[at - 1]
                                                                              : NULL;
}

static void drop(plan_entry *e, batch_event end)
{
    if (e->dropped)
        return;
    e->dropped = true;
    e->end = end;
    e->wanted = false;
}

/* A correction takes the place of the last batch of its name and date. */
static void replace_corrected(const planner *p, size_t at)
{
    plan_entry *correction = p->all.items[at];
    const batch *b = &correction->batch;
    for (plan_entry *old = NULL;
         (old = previous_of_source(p, at)) && old->batch.extract_dts == b->extract_dts; at--) {
        if ((is_loaded(old) || old->batch.status == BATCH_ROLLED_BACK) &&
            batch_shares_name(&old->batch, b->files, b->file_count)) {
            drop(old, EVENT_REPLACE);
            correction->batch.arrival = old->batch.arrival;
            return;
        }
    }
}

/* A batch that `run` has yet to load must not be overtaken by a later one of its source. */
static void take_waiting_before(const planner *p, size_t at)
{
    for (plan_entry *e = NULL; (e = previous_of_source(p, at)) && e->asked && !e->wanted; at--)
        if (!e->dropped && (e->batch.status == BATCH_STAGED || e->batch.status == BATCH_FAILED)) {
            e->wanted = true;
            e->batch.load_dts = NO_INSTANT;
        }
}

static void choose_wanted(planner *p)
{
    const replay_request *request = p->request;
    sort(p->all, by_source);
    for (size_t i = 0; i < p->all.count; i++) {
        plan_entry *e = p->all.items[i];
        e->asked = is_in_range(request, &e->batch) ||
                   (previous_of_source(p, i) && previous_of_source(p, i)->asked);
        /* A replay from the start begins behind the baseline. */
        if (e->batch.pruned && request->reload && !request->at && request->from == NO_INSTANT)
            e->asked = false;
        if (replay_plan_has_id(request->without, e->batch.id))
            drop(e, EVENT_SKIP);
        else if (is_loaded(e))
            e->wanted = request->reload || !e->asked;
        else
            e->wanted = request->takes_open && e->asked &&
                        !replay_plan_is_too_old(p->ledger, &e->batch) &&
                        (batch_awaits_replay(&e->batch) || e->batch.status == BATCH_ROLLED_BACK);
        if (e->wanted && batch_awaits_replay(&e->batch) && !e->batch.added)
            replace_corrected(p, i);
        if (e->wanted && !is_loaded(e))
            take_waiting_before(p, i);
    }
}

/* The watermark of a query on the stage lists the ids of its inputs. */
static bool has_stale_input(const planner *p, const batch *b)
{
    char *end = NULL;
    for (const char *at = b->watermark; at && *at && *at != '}'; at = end) {
        const int64_t id = strtoll(at + 1, &end, 10);
        if (id < 1 || id > p->last_id || !p->by_id[id] || p->by_id[id]->dropped ||
            p->by_id[id]->reread)
            return true;
    }
    return false;
}

static bool is_new_input(const source *query, const plan_entry *e)
{
    return e->wanted && !is_loaded(e) && (e->batch.file_count == 0 || !e->batch.loaded_before) &&
           names_have(query->after, e->source->name);
}

/* What the user has accepted of a day's old result holds for its new one. */
static plan_entry *query_step(const planner *p, const source *s, const batch *like)
{
    const bool is_own = text_equal(like->source, s->name);
    plan_entry *step = ARENA_NEW(p->a, plan_entry, 1);
    *step = (plan_entry){.batch = {.source = s->name,
                                   .extract_dts = clock_end_of_day(like->extract_dts),
                                   .load_dts = NO_INSTANT,
                                   .accepted = is_own ? like->accepted : 0},
                         .source = s,
                         .wanted = true};
    return step;
}

static instant first_outdated(const planner *p, const source *s)
{
    instant first = INT64_MAX;
    for (size_t i = 0; i < p->all.count; i++) {
        const plan_entry *e = p->all.items[i];
        const batch *b = &e->batch;
        instant from = INT64_MAX;
        if (is_new_input(s, e))
            from = clock_end_of_day(b->extract_dts) + 1 - ONE_DAY;
        else if (e->source == s && (e->reread || has_stale_input(p, b)))
            from = b->extract_dts;
        first = from < first ? from : first;
    }
    return first;
}

/* From the first batch that the query would no longer give, its batches are dropped. It runs again
 * up to the last day that was loaded; a later `run` takes the days behind that. */
static void query_again(planner *p, const source *s)
{
    const instant first = first_outdated(p, s);
    instant last = NO_INSTANT;
    entries steps = {0};
    for (size_t i = 0; i < p->all.count; i++) {
        plan_entry *e = p->all.items[i];
        if (is_new_input(s, e))
            push(p->a, &steps, query_step(p, s, &e->batch));
        if (e->source != s || e->batch.extract_dts < first || e->dropped)
            continue;
        if (e->wanted && clock_end_of_day(e->batch.extract_dts) > last)
            last = clock_end_of_day(e->batch.extract_dts);
        push(p->a, &steps, query_step(p, s, &e->batch));
        drop(e, EVENT_REPLACE);
    }
    sort(steps, by_source);
    plan_entry *kept = NULL;
    for (size_t i = 0; i < steps.count && steps.items[i]->batch.extract_dts <= last; i++) {
        if (kept && kept->batch.extract_dts == steps.items[i]->batch.extract_dts) {
            kept->batch.accepted |= steps.items[i]->batch.accepted;
        } else {
            kept = steps.items[i];
            push(p->a, &p->all, kept);
        }
    }
}

/* A query ranks above its inputs, so a query on a query comes after it. */
static void query_all_again(planner *p)
{
    for (size_t rank = 0; rank < p->m->source_count; rank++)
        for (const source *s = p->m->sources; s < p->m->sources + p->m->source_count; s++)
            if (s->kind == SOURCE_STAGE_QUERY && s->rank == rank)
                query_again(p, s);
}

/* A late batch is no gap, since it waits for a replay of its own date. */
static bool leaves_gap(const plan_entry *e)
{
    return !e->wanted && !e->dropped && batch_is_open(&e->batch) && !batch_awaits_replay(&e->batch);
}

static bool refuse_gap(arena *a, const batch *gap, dv_error *err)
{
    const char *id = text_number(a, gap->id);
    error_set(err, DV_USAGE, "cannot replay over batch %s, which is %s", id,
              gap->status == BATCH_ROLLED_BACK ? "rolled back" : batch_status_name(gap->status));
    if (gap->status != BATCH_HELD)
        return error_hint(err, "Start there, with %s, or skip it first.",
                          guards_replay_command(a, gap));
    error_detail(err, "It is held because %s.", gap->reason);
    return error_hint(err, "%s Then replay again.", gap->hint ? gap->hint : "Skip it.");
}

/* No batch may load over one of its source that stays open. */
static bool check_order(planner *p, dv_error *err)
{
    const plan_entry *gap = NULL;
    const plan_entry *last = NULL;
    sort(p->all, by_source);
    for (size_t i = 0; i < p->all.count; i++) {
        plan_entry *e = p->all.items[i];
        if (!previous_of_source(p, i))
            gap = last = NULL;
        if (!gap && leaves_gap(e))
            gap = e;
        if (!e->wanted || e->batch.imported)
            continue;
        if (gap && !is_loaded(e))
            return refuse_gap(p->a, &gap->batch, err);
        e->misplaced = e->batch.load_dts == NO_INSTANT ||
                       (last && (last->misplaced || last->batch.load_dts > e->batch.load_dts));
        last = e;
    }
    return true;
}

/* Positions in the planner's marks: of a source, and of the targets that it writes or looks up. */
typedef struct {
    size_t *items;
    size_t count;
} mark_list;

static mark_list marks_of(const planner *p, const source *s)
{
    const target *targets = p->m->targets;
    mark_list marks = {0};
    *ARENA_PUSH(p->a, marks.items, marks.count) = p->m->target_count + (size_t)(s - p->m->sources);
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++) {
        *ARENA_PUSH(p->a, marks.items, marks.count) = (size_t)(f->target - targets);
        for (size_t i = 0; i < f->target->lookup_count; i++)
            *ARENA_PUSH(p->a, marks.items, marks.count) =
                (size_t)(f->target->lookups[i].dimension - targets);
    }
    return marks;
}

/* It has no rows in the database and no place in the old order. */
static bool is_inserted(const plan_entry *e)
{
    return e->wanted && e->misplaced && (!is_loaded(e) || e->batch.load_dts == NO_INSTANT);
}

static void insert(planner *p, plan_entry *e, mark_list marks)
{
    for (size_t i = 0; i < marks.count; i++) {
        const plan_entry **first = &p->first_inserted[marks.items[i]];
        if (!*first || by_load_order(&e, first) < 0)
            *first = e;
    }
    if (is_loaded(e))
        add(p->a, &p->out->undone, &e->batch);
    push(p->a, &p->renewed, e);
}

/* Asks the two questions of one batch, and leaves the answers in the marks for those after it. */
static void place_old_batch(planner *p, plan_entry *e, mark_list marks)
{
    bool affected = e->asked || !is_loaded(e) || is_lacking(p, e);
    bool renewed = e->dropped;
    for (const size_t *mark = marks.items; mark < marks.items + marks.count; mark++) {
        const plan_entry **first = &p->first_inserted[*mark];
        affected |= p->affected[*mark];
        renewed |= p->changed[*mark] || (*first && by_load_order(first, &e) < 0);
    }
    if (!affected && !renewed)
        return;
    renewed |= e->misplaced;
    for (const size_t *mark = marks.items; mark < marks.items + marks.count; mark++) {
        p->affected[*mark] = true;
        p->changed[*mark] |= renewed;
        p->altered[*mark] |= !e->wanted || e->reread;
    }
    if (is_loaded(e))
        add(p->a, &p->out->undone, &e->batch);
    if (e->wanted && renewed)
        push(p->a, &p->renewed, e);
    else if (!e->dropped)
        add(p->a, e->wanted ? &p->out->steps : &p->out->left_undone, &e->batch);
}

static bool refuse_imported(const planner *p, const batch *b, dv_error *err)
{
    error_set(err, DV_USAGE, "cannot %s: that needs batch %s (%s, %s), which is imported history",
              p->request->reload ? "replay" : "roll back", text_number(p->a, b->id), b->source,
              clock_brief(p->a, b->extract_dts));
    error_detail(err, "It belongs to the import of %s. Nothing was changed.", b->imported);
    return error_hint(err,
                      "Start behind the import, and skip a late batch that belongs before its end. "
                      "\"dvload replay --from start\" begins with the imported history, and "
                      "\"dvload import --undo %s\" takes it back.",
                      b->imported);
}

static bool refuse_pruned(const planner *p, const batch *b, dv_error *err)
{
    if (b->imported)
        return refuse_imported(p, b, err);
    instant last = NO_INSTANT;
    for (size_t i = 0; i < p->all.count; i++)
        if (p->all.items[i]->batch.pruned && p->all.items[i]->batch.extract_dts > last)
            last = p->all.items[i]->batch.extract_dts;
    error_set(err, DV_USAGE, "cannot %s: that needs batch %s (%s, %s), whose file is pruned",
              p->request->reload ? "replay" : "roll back", text_number(p->a, b->id), b->source,
              clock_brief(p->a, b->extract_dts));
    error_detail(err, "The newest pruned batch is of %s. Nothing was changed.",
                 clock_brief(p->a, last));
    return error_hint(err,
                      "Start behind the pruned batches, and skip a late batch that belongs before "
                      "them. \"dvload replay --from start\" begins with the baseline.");
}

static bool is_needed_again(const planner *p, const plan_entry *e, mark_list marks)
{
    bool needed = e->asked || e->dropped;
    for (const size_t *mark = marks.items; mark < marks.items + marks.count; mark++) {
        const plan_entry **first = &p->first_inserted[*mark];
        needed |=
            p->changed[*mark] || p->altered[*mark] || (*first && by_load_order(first, &e) < 0);
    }
    return needed;
}

static bool lay_out_steps(planner *p, dv_error *err)
{
    mark_list *marks = ARENA_NEW(p->a, mark_list, p->m->source_count);
    for (size_t i = 0; i < p->m->source_count; i++)
        marks[i] = marks_of(p, &p->m->sources[i]);
    entries old = {0};
    for (size_t i = 0; i < p->all.count; i++) {
        plan_entry *e = p->all.items[i];
        if (is_inserted(e))
            insert(p, e, marks[e->source - p->m->sources]);
        else if (is_loaded(e) || e->wanted || (e->dropped && e->batch.load_dts != NO_INSTANT))
            push(p->a, &old, e);
    }
    sort(old, by_load_dts);
    for (size_t i = 0; i < old.count; i++) {
        plan_entry *e = old.items[i];
        const mark_list own = marks[e->source - p->m->sources];
        if (!e->batch.pruned)
            place_old_batch(p, e, own);
        else if (is_needed_again(p, e, own))
            return refuse_pruned(p, &e->batch, err);
    }
    sort(p->renewed, by_load_order);
    for (size_t i = 0; i < p->renewed.count; i++) {
        batch step = p->renewed.items[i]->batch;
        step.load_dts = NO_INSTANT;
        add(p->a, &p->out->steps, &step);
    }
    return true;
}

static void list_pruned(const planner *p)
{
    instant last_load = NO_INSTANT;
    instant last_extract = NO_INSTANT;
    for (const batch *b = p->ledger.items; b < p->ledger.items + p->ledger.count; b++) {
        if (!b->pruned || b->status != BATCH_LOADED)
            continue;
        last_load = b->load_dts > last_load ? b->load_dts : last_load;
        last_extract = b->extract_dts > last_extract ? b->extract_dts : last_extract;
        if (p->request->restores)
            add(p->a, &p->out->restored, b);
    }
    const batches steps = p->out->steps;
    for (const batch *b = steps.items; b < steps.items + steps.count; b++)
        p->out->precedes_pruned |=
            b->extract_dts < last_extract || (b->load_dts != NO_INSTANT && b->load_dts < last_load);
}

static bool list_dropped(const planner *p, dv_error *err)
{
    for (size_t i = 0; i < p->all.count; i++) {
        const plan_entry *e = p->all.items[i];
        batch b = e->batch;
        if (!e->dropped)
            continue;
        if (is_loaded(e) && !batch_move(&b, EVENT_ROLL_BACK, err))
            return false;
        if (!batch_move(&b, e->end, err))
            return false;
        add(p->a, &p->out->dropped, &b);
    }
    return true;
}

static void read_entries(planner *p, batches ledger)
{
    p->last_id = ledger_last_id(ledger);
    p->by_id = ARENA_NEW(p->a, plan_entry *, (size_t)p->last_id + 1);
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        if (!batch_is_in_force(b))
            continue;
        plan_entry *e = p->by_id[b->id] = ARENA_NEW(p->a, plan_entry, 1);
        *e = (plan_entry){.batch = *b, .source = model_source(p->m, b->source)};
        if (e->source)
            push(p->a, &p->all, e);
    }
    for (size_t i = 0; i < p->request->reread.count; i++)
        p->by_id[p->request->reread.items[i]]->reread = true;
}

bool replay_plan_make(arena *a, const model *m, batches ledger, const replay_request *request,
                      replay_plan *out, dv_error *err)
{
    const size_t size = m->target_count + m->source_count;
    planner p = {.a = a,
                 .m = m,
                 .request = request,
                 .ledger = ledger,
                 .affected = ARENA_NEW(a, bool, size),
                 .changed = ARENA_NEW(a, bool, size),
                 .altered = ARENA_NEW(a, bool, size),
                 .first_inserted = ARENA_NEW(a, const plan_entry *, size),
                 .out = out};
    *out = (replay_plan){0};
    read_entries(&p, ledger);
    choose_wanted(&p);
    if (request->takes_open || request->without.count + request->reread.count > 0)
        query_all_again(&p);
    if (!check_order(&p, err))
        return false;
    if (!lay_out_steps(&p, err))
        return false;
    list_pruned(&p);
    return list_dropped(&p, err);
}
