#include "vault/run/stopped_sources.h"

#include "vault/rebuild/widen.h"
#include "vault/target/target_ops.h"

typedef struct {
    arena *a;
    const model *m;
    const schema_review *review;
    stopped_sources *out;
    names causes; /* of each stopped source */
} finder;

static void stop(finder *f, const char *source_name, const char *cause)
{
    if (names_have(f->out->sources, source_name))
        return;
    names_add(f->a, &f->out->sources, source_name);
    names_add(f->a, &f->causes, cause);
}

static void stop_target(finder *f, const target *t)
{
    names_add_new(f->a, &f->out->targets, t->table);
    for (const source *s = f->m->sources; s < f->m->sources + f->m->source_count; s++)
        if (target_is_touched(f->a, t, s))
            stop(f, s->name, t->table);
}

static bool is_stopped(const finder *f, const target *t)
{
    return names_have(f->out->targets, t->table);
}

/* A satellite's views read its parent, and a link's hubs. */
static bool views_read_stopped(const finder *f, const target *t)
{
    if (!target_ops_of(t)->views)
        return false;
    bool reads = is_stopped(f, t->parent);
    for (size_t i = 0; i < t->parent->role_count; i++)
        reads |= is_stopped(f, t->parent->roles[i].hub);
    return reads;
}

static bool is_derived_from(const target *derived, const target *t)
{
    bool reads = target_ops_of(derived)->is_derived && derived->parent == t;
    for (size_t i = 0; i < derived->satellite_count; i++)
        reads |= derived->satellites[i] == t;
    for (size_t i = 0; i < derived->hop_count; i++)
        reads |= derived->hops[i].link == t || derived->hops[i].link == t->parent;
    return reads;
}

/* A pit or bridge reads only keys and times, so it goes on unless the table lacks those. */
static void stop_dependent_targets(finder *f)
{
    const target_review *end = f->review->items + f->review->count;
    for (const target_review *r = f->review->items; r < end; r++) {
        if (views_read_stopped(f, r->target))
            stop_target(f, r->target);
        if (!is_stopped(f, r->target) || (r->fit != FIT_NEW && !r->lacks_fixed_columns))
            continue;
        for (const target_review *derived = r; derived < end; derived++)
            if (is_derived_from(derived->target, r->target))
                stop_target(f, derived->target);
    }
}

/* A query would read an old extract of the input. A fact would reject the rows of new members. */
static bool depends_on(const source *s, const char *other)
{
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++)
        for (size_t i = 0; f->target->no_match == NO_MATCH_REJECT && i < f->target->lookup_count;
             i++)
            if (text_equal(f->target->lookups[i].dimension->feeds[0]->source->name, other))
                return true;
    return names_have(s->after, other);
}

static void stop_dependent_sources(finder *f)
{
    for (size_t i = 0; i < f->out->sources.count; i++) {
        const char *stopped = f->out->sources.items[i];
        for (const source *s = f->m->sources; s < f->m->sources + f->m->source_count; s++)
            if (depends_on(s, stopped))
                stop(f, s->name, arena_printf(f->a, "the need for source \"%s\"", stopped));
    }
}

static void stop_everything(finder *f, const char *cause)
{
    for (size_t i = 0; i < f->m->source_count; i++)
        stop(f, f->m->sources[i].name, cause);
    for (size_t i = 0; i < f->m->target_count; i++)
        stop_target(f, &f->m->targets[i]);
}

static void find_all(finder *f, bool can_widen)
{
    const schema_review *review = f->review;
    for (const target_review *r = review->items; r < review->items + review->count; r++) {
        if (r->history.count > 0 && r->is_hashed_otherwise)
            stop_everything(f, "the change of hashing");
        if (r->history.count > 0 || (r->widens && !can_widen))
            stop_target(f, r->target);
    }
    if (review->to_distribute && f->out->targets.count > 0)
        stop_everything(f, "the move to the cluster, which waits for the replay");
    stop_dependent_targets(f);
    stop_dependent_sources(f);
    /* No widening can be put back, so one that no load needs yet waits. */
    for (const target_review *r = review->items; r < review->items + review->count; r++)
        if ((r->widens || r->widens_key) &&
            names_without(f->a, target_sources(f->a, r->target), f->out->sources).count == 0)
            names_add_new(f->a, &f->out->targets, r->target->table);
}

/* A sentence for each cause. */
static const char *describe(const finder *f)
{
    const names causes = names_union(f->a, f->causes, (names){0});
    names sentences = {0};
    for (size_t c = 0; c < causes.count; c++) {
        names sources = {0};
        for (size_t i = 0; i < f->causes.count; i++)
            if (text_equal(f->causes.items[i], causes.items[c]))
                names_add(f->a, &sources, f->out->sources.items[i]);
        const bool is_one = sources.count == 1;
        names_add(f->a, &sentences,
                  arena_printf(f->a, "%s \"%s\" %s stopped by %s.", is_one ? "Source" : "Sources",
                               names_join(f->a, sources, "\", \""), is_one ? "is" : "are",
                               causes.items[c]));
    }
    return names_join(f->a, sentences, " ");
}

bool stopped_sources_find(const warehouse *w, arena *a, const dv_error *failed_widening,
                          stopped_sources *out, dv_error *err)
{
    *out = (stopped_sources){0};
    schema_review review;
    if (!schema_review_make(w, a, &review, err))
        return false;
    out->config_has_changed = !review.settled;
    if (failed_widening)
        out->why = *failed_widening;
    const bool can_widen = !failed_widening && widen_check(w, a, &review, &out->why);
    if (!can_widen && out->why.code != DV_FAILED) {
        *err = out->why;
        return false;
    }
    for (const target_review *r = review.items; r < review.items + review.count; r++)
        if (r->widens)
            names_add(a, &out->widening, r->target->table);
    finder f = {.a = a, .m = w->model, .review = &review, .out = out};
    find_all(&f, can_widen);
    out->widening = names_without(a, out->widening, out->targets);
    const bool fits = schema_allow(&review, &out->why);
    const char *obstacle = arena_copy(a, fits ? out->why.detail : "");
    error_detail(&out->why, "%s%s%s%s", obstacle, *obstacle ? " " : "", describe(&f),
                 out->sources.count < w->model->source_count ? " The other sources go on." : "");
    return true;
}

bool stopped_sources_allow(const stopped_sources *stopped, names selected, dv_error *err)
{
    bool is_concerned = selected.count == 0 && stopped->targets.count > 0;
    for (size_t i = 0; i < selected.count; i++)
        is_concerned |= names_have(stopped->sources, selected.items[i]);
    if (is_concerned)
        *err = stopped->why;
    return !is_concerned;
}

const char *stopped_sources_note(arena *a, const stopped_sources *stopped)
{
    return arena_printf(a, "%s \"dvload status\" says more.", stopped->why.detail);
}
