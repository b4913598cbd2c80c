#include "common/model/model_copy.h"

typedef struct {
    arena *a;
    const model *from;
    source *sources;
    target *targets;
} model_copier;

static void *copy_array(arena *a, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(a, count, size);
    return count > 0 ? memcpy(copy, items, count * size) : copy;
}

#define COPY(a, type, items, count) ((type *)copy_array(a, items, count, sizeof(type)))

static const target *copy_of(const model_copier *m, const target *t)
{
    return t ? &m->targets[t - m->from->targets] : NULL;
}

static void relink_source(const model_copier *m, source *s)
{
    feed *feeds = COPY(m->a, feed, s->feeds, s->feed_count);
    for (size_t i = 0; i < s->feed_count; i++) {
        feeds[i].source = s;
        feeds[i].target = copy_of(m, feeds[i].target);
    }
    source *dated = COPY(m->a, source, s->dated, s->dated_count);
    for (size_t i = 0; i < s->dated_count; i++)
        dated[i].feeds = feeds;
    s->feeds = feeds;
    s->dated = dated;
}

static void relink_target(const model_copier *m, target *t)
{
    const feed **feeds = COPY(m->a, const feed *, t->feeds, t->feed_count);
    for (size_t i = 0; i < t->feed_count; i++) {
        const source *from = feeds[i]->source;
        feeds[i] = &m->sources[from - m->from->sources].feeds[feeds[i] - from->feeds];
    }
    link_role *roles = COPY(m->a, link_role, t->roles, t->role_count);
    for (size_t i = 0; i < t->role_count; i++)
        roles[i].hub = copy_of(m, roles[i].hub);
    fact_lookup *lookups = COPY(m->a, fact_lookup, t->lookups, t->lookup_count);
    for (size_t i = 0; i < t->lookup_count; i++)
        lookups[i].dimension = copy_of(m, lookups[i].dimension);
    const target **satellites = COPY(m->a, const target *, t->satellites, t->satellite_count);
    for (size_t i = 0; i < t->satellite_count; i++)
        satellites[i] = copy_of(m, satellites[i]);
    bridge_hop *hops = COPY(m->a, bridge_hop, t->hops, t->hop_count);
    for (size_t i = 0; i < t->hop_count; i++)
        hops[i].link = copy_of(m, hops[i].link);
    t->feeds = feeds;
    t->roles = roles;
    t->lookups = lookups;
    t->satellites = satellites;
    t->hops = hops;
    t->parent = copy_of(m, t->parent);
}

model *model_copy(arena *a, const model *m)
{
    const model_copier copy = {a, m, COPY(a, source, m->sources, m->source_count),
                               COPY(a, target, m->targets, m->target_count)};
    for (size_t i = 0; i < m->source_count; i++)
        relink_source(&copy, &copy.sources[i]);
    for (size_t i = 0; i < m->target_count; i++)
        relink_target(&copy, &copy.targets[i]);
    model *out = COPY(a, model, m, 1);
    out->sources = copy.sources;
    out->targets = copy.targets;
    return out;
}
