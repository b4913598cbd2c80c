/* Each source has a cut: its batches of earlier dates go. A replay restores the baseline and then
 * loads the batches that are kept, so that must give the rows that the true order gave.
 *
 * For hubs and links it does in any order: a key belongs to the batch that had it first, and that
 * batch either is in the baseline or finds the key missing again. Three things move a cut back:
 *
 *   - A dimension's rows depend on all its earlier batches, and on those of the facts that infer or
 *     reject by it. With d2 kept, the order d1 f1 d2 f2 loses only d1 and f1.
 *   - A query on the stage may have to run again, and needs its inputs for that.
 *   - A late or rolled-back batch waits for a replay, which loads its neighbours again.
 *
 * Moving one cut can call for moving another, so the first two are repeated until none moves. */
#include "vault/prune/prune_plan.h"

#include "common/time/clock.h"
#include "vault/replay/replay_plan.h"
#include "vault/target/target_ops.h"

typedef struct {
    arena *a;
    const model *m;
    batches ledger;
    source_cut *cuts;
    source_cut **cut_of; /* for each batch; NULL if the config lacks its source */
    bool has_moved;
} planner;

static instant start_of_day(instant when)
{
    return clock_end_of_day(when) + 1 - ONE_DAY;
}

static source_cut *cut_of_source(const planner *p, const source *s)
{
    return &p->cuts[s - p->m->sources];
}

static bool goes(const planner *p, size_t i)
{
    const batch *b = &p->ledger.items[i];
    return p->cut_of[i] && !b->pruned && !batch_is_open(b) && b->extract_dts < p->cut_of[i]->before;
}

static bool is_loaded_from(const planner *p, size_t i, names sources)
{
    const batch *b = &p->ledger.items[i];
    return b->status == BATCH_LOADED && !b->pruned && names_have(sources, b->source);
}

/* Keeps the loaded batches of these sources from this extract date on, and from this load_dts on.
 */
static void keep_from(planner *p, names sources, instant extract_dts, instant load_dts,
                      const char *why)
{
    for (size_t i = 0; i < p->ledger.count; i++) {
        const batch *b = &p->ledger.items[i];
        if (!is_loaded_from(p, i, sources) || !goes(p, i) ||
            (b->extract_dts < extract_dts && b->load_dts < load_dts))
            continue;
        p->cut_of[i]->before = b->extract_dts;
        p->cut_of[i]->why = why;
        p->has_moved = true;
    }
}

static bool are_neighbours(const planner *p, const source *x, const source *y)
{
    bool shares = names_have(x->after, y->name) || names_have(y->after, x->name);
    for (const target *t = p->m->targets; !shares && t < p->m->targets + p->m->target_count; t++)
        shares = !target_ops_of(t)->is_derived && target_is_touched(p->a, t, x) &&
                 target_is_touched(p->a, t, y);
    return shares;
}

/* The source, and all that a replay of it can reach. */
static names connected_sources(const planner *p, const source *first)
{
    names found = {0};
    names_add(p->a, &found, first->name);
    for (size_t i = 0; i < found.count; i++)
        for (const source *s = p->m->sources; s < p->m->sources + p->m->source_count; s++)
            if (!names_have(found, s->name) &&
                are_neighbours(p, model_source(p->m, found.items[i]), s))
                names_add(p->a, &found, s->name);
    return found;
}

static void keep_for_replay(planner *p, const batch *open, names sources)
{
    const instant day = start_of_day(open->extract_dts);
    instant load_dts = open->load_dts == NO_INSTANT ? INT64_MAX : open->load_dts;
    for (size_t i = 0; i < p->ledger.count; i++) {
        const batch *b = &p->ledger.items[i];
        if (is_loaded_from(p, i, sources) && b->extract_dts >= day && b->load_dts < load_dts)
            load_dts = b->load_dts;
    }
    keep_from(p, sources, day, load_dts,
              arena_printf(p->a, "batch %s is %s, and waits for a replay or for \"dvload skip %s\"",
                           text_number(p->a, open->id),
                           open->status == BATCH_HELD ? "held" : "rolled back",
                           text_number(p->a, open->id)));
}

static void keep_for_open_batches(planner *p)
{
    names *connected = ARENA_NEW(p->a, names, p->m->source_count);
    for (size_t i = 0; i < p->ledger.count; i++) {
        const batch *b = &p->ledger.items[i];
        if (!p->cut_of[i] || (!batch_awaits_replay(b) && b->status != BATCH_ROLLED_BACK) ||
            replay_plan_is_too_old(p->ledger, b))
            continue;
        names *sources = &connected[p->cut_of[i] - p->cuts];
        if (sources->count == 0)
            *sources = connected_sources(p, p->cut_of[i]->source);
        keep_for_replay(p, b, *sources);
    }
}

static void keep_for_dimension(planner *p, const target *dimension)
{
    names sources = target_sources(p->a, dimension);
    for (const target *t = p->m->targets; t < p->m->targets + p->m->target_count; t++)
        for (size_t i = 0; t->no_match != NO_MATCH_UNKNOWN && i < t->lookup_count; i++)
            if (t->lookups[i].dimension == dimension)
                sources = names_union(p->a, sources, target_sources(p->a, t));
    size_t first = 0;
    while (first < p->ledger.count && (!is_loaded_from(p, first, sources) || goes(p, first)))
        first++;
    if (first == p->ledger.count)
        return;
    const batch *kept = &p->ledger.items[first];
    keep_from(p, sources, INT64_MAX, kept->load_dts,
              arena_printf(p->a, "it shares %s with source \"%s\", whose batch of %s is kept",
                           dimension->table, kept->source, clock_brief(p->a, kept->extract_dts)));
}

/* The first day that the query may yet run for; NO_INSTANT if that is any. */
static instant first_open_day(const planner *p, const source *query)
{
    instant first_kept = INT64_MAX;
    instant after_last = NO_INSTANT;
    for (size_t i = 0; i < p->ledger.count; i++) {
        const batch *b = &p->ledger.items[i];
        if (p->cut_of[i] != cut_of_source(p, query) || !batch_is_in_force(b))
            continue;
        const instant day = start_of_day(b->extract_dts);
        if (!b->pruned && !goes(p, i))
            first_kept = day < first_kept ? day : first_kept;
        else if (day + ONE_DAY > after_last)
            after_last = day + ONE_DAY;
    }
    return first_kept < INT64_MAX ? first_kept : after_last;
}

/* The day of the source's newest loaded batch up to this day; or this day, if it has none. */
static instant latest_day(const planner *p, names input, instant day)
{
    instant latest = NO_INSTANT;
    for (size_t i = 0; i < p->ledger.count; i++) {
        const instant own = start_of_day(p->ledger.items[i].extract_dts);
        if (is_loaded_from(p, i, input) && own <= day && own > latest)
            latest = own;
    }
    return latest == NO_INSTANT ? day : latest;
}

/* A day's batches are one input, and so go or stay together. */
static void keep_for_query(planner *p, const source *query)
{
    const instant open = first_open_day(p, query);
    const char *why = arena_printf(p->a, "the query of source \"%s\" may need them", query->name);
    for (size_t i = 0; i < query->after.count; i++) {
        const names input = {&query->after.items[i], 1};
        const instant cut = cut_of_source(p, model_source(p->m, input.items[0]))->before;
        if (cut == NO_INSTANT)
            continue;
        const instant needed =
            names_have(query->latest, input.items[0]) ? latest_day(p, input, open) : open;
        keep_from(p, input, needed < start_of_day(cut) ? needed : start_of_day(cut), INT64_MAX,
                  why);
    }
}

static instant asked_of(const source *s, instant before, instant now)
{
    if (before != NO_INSTANT || s->keep_archive_seconds == 0)
        return before;
    return start_of_day(now - s->keep_archive_seconds * MICROSECONDS);
}

prune_plan prune_plan_make(arena *a, const model *m, batches ledger, instant before, instant now)
{
    planner p = {.a = a,
                 .m = m,
                 .ledger = ledger,
                 .cuts = ARENA_NEW(a, source_cut, m->source_count),
                 .cut_of = ARENA_NEW(a, source_cut *, ledger.count)};
    for (size_t i = 0; i < m->source_count; i++) {
        const instant asked = asked_of(&m->sources[i], before, now);
        p.cuts[i] = (source_cut){.source = &m->sources[i], .asked = asked, .before = asked};
    }
    for (size_t i = 0; i < ledger.count; i++) {
        const source *s = model_source(m, ledger.items[i].source);
        p.cut_of[i] = s ? cut_of_source(&p, s) : NULL;
    }

    keep_for_open_batches(&p);
    do {
        p.has_moved = false;
        for (const target *t = m->targets; t < m->targets + m->target_count; t++)
            if (target_ops_of(t)->has_surrogate_key)
                keep_for_dimension(&p, t);
        for (const source *s = m->sources; s < m->sources + m->source_count; s++)
            if (s->kind == SOURCE_STAGE_QUERY)
                keep_for_query(&p, s);
    } while (p.has_moved);

    prune_plan plan = {.cuts = p.cuts};
    for (size_t i = 0; i < ledger.count; i++) {
        const batch *b = &ledger.items[i];
        if (goes(&p, i)) {
            *ARENA_PUSH(a, plan.going.items, plan.going.count) = *b;
            p.cut_of[i]->batch_count++;
        }
        if (b->status == BATCH_LOADED && (b->pruned || goes(&p, i)))
            *ARENA_PUSH(a, plan.saved.items, plan.saved.count) = *b;
    }
    return plan;
}
