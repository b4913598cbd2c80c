#include "vault/target/target_ops.h"

#include "common/model/identifier.h"

const target_ops *target_ops_of(const target *t)
{
    static const target_ops *const KINDS[] = {
        [TARGET_HUB] = &HUB,
        [TARGET_LINK] = &LINK,
        [TARGET_SATELLITE] = &SATELLITE,
        [TARGET_DIMENSION] = &DIMENSION,
        [TARGET_FACT] = &FACT,
        [TARGET_PIT] = &PIT,
        [TARGET_BRIDGE] = &BRIDGE,
    };
    return KINDS[t->kind];
}

tables target_tables(arena *a, const model *m, const target *t, names stored)
{
    tables list = {0};
    target_ops_of(t)->shape(a, m, t, stored, &list);
    return list;
}

names target_auxiliary_suffixes(arena *a, const target *t)
{
    names suffixes = {0};
    for (const char *const *suffix = target_ops_of(t)->auxiliary_suffixes; *suffix; suffix++)
        names_add(a, &suffixes, *suffix);
    return suffixes;
}

const char *target_role_column(arena *a, const char *role)
{
    return identifier_hash_key(a, role);
}

const char *target_member_column(arena *a, const fact_lookup *lookup)
{
    return arena_printf(a, "_%s", identifier_hash_key(a, lookup->name));
}

static void add_feeding(arena *a, names *sources, const target *t)
{
    for (size_t i = 0; t && i < t->feed_count; i++)
        names_add_new(a, sources, t->feeds[i]->source->name);
}

names target_sources(arena *a, const target *t)
{
    names sources = {0};
    add_feeding(a, &sources, t);
    if (target_ops_of(t)->is_derived)
        add_feeding(a, &sources, t->parent);
    for (size_t i = 0; i < t->satellite_count; i++)
        add_feeding(a, &sources, t->satellites[i]);
    /* A link's satellites have no source that the link lacks. */
    for (size_t i = 0; i < t->hop_count; i++)
        add_feeding(a, &sources, t->hops[i].link);
    return sources;
}

static bool looks_up(const target *fact, const target *dimension)
{
    for (size_t i = 0; i < fact->lookup_count; i++)
        if (fact->lookups[i].dimension == dimension)
            return true;
    return false;
}

/* Whether the fact may infer a member that rows of the other target wait for. */
static bool infers_for(const target *fact, const target *other)
{
    for (size_t i = 0; fact->no_match == NO_MATCH_INFER && i < fact->lookup_count; i++)
        if (looks_up(other, fact->lookups[i].dimension))
            return true;
    return false;
}

bool target_is_touched(arena *a, const target *t, const source *s)
{
    for (size_t i = 0; i < s->feed_count; i++) {
        const target *fed = s->feeds[i].target;
        if (fed == t || looks_up(fed, t) || looks_up(t, fed) || infers_for(fed, t))
            return true;
    }
    return target_ops_of(t)->is_derived && names_have(target_sources(a, t), s->name);
}

effectivities target_effectivities(arena *a, const model *m, const target *link)
{
    effectivities found = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        if (!target_ops_of(t)->adds_versions || t->parent != link || t->payload_count > 0)
            continue;
        *ARENA_PUSH(a, found.satellites, found.count) = t;
        names_add_new(a, &found.sources, t->feeds[0]->source->name);
    }
    return found;
}
