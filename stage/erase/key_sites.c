#include "stage/erase/key_sites.h"

/* Where each source has the key of one hub or dimension. */
typedef struct {
    key_site *items;
    size_t count;
} key_uses;

names key_sites_columns_of(arena *a, const source *s, size_t key)
{
    names columns = {0};
    for (size_t i = 0; i < s->keys[key].part_count; i++)
        names_add(a, &columns, s->keys[key].parts[i].column);
    return columns;
}

static key_site site_of(arena *a, const source *s, names columns)
{
    key_site site = {.source = s, .columns = columns};
    for (size_t i = 0; i < columns.count; i++)
        names_add(a, &site.constants, model_constant(s, columns.items[i]));
    return site;
}

static void add_use(arena *a, key_uses *uses, const source *s, size_t key)
{
    *ARENA_PUSH(a, uses->items, uses->count) = site_of(a, s, key_sites_columns_of(a, s, key));
}

static key_uses uses_of(arena *a, const model *m, const target *t)
{
    key_uses uses = {0};
    for (size_t i = 0; t->kind == TARGET_HUB && i < t->feed_count; i++)
        for (size_t r = 0; r < t->feeds[i]->ref_count; r++)
            add_use(a, &uses, t->feeds[i]->source, t->feeds[i]->refs[r]);
    if (t->kind != TARGET_DIMENSION)
        return uses;
    add_use(a, &uses, t->feeds[0]->source, t->feeds[0]->key);
    for (const target *fact = m->targets; fact < m->targets + m->target_count; fact++)
        for (size_t i = 0; i < fact->lookup_count; i++)
            if (fact->lookups[i].dimension == t)
                add_use(a, &uses, fact->feeds[0]->source, fact->feeds[0]->refs[i]);
    return uses;
}

static void add_site(arena *a, key_sites *sites, key_site site)
{
    for (key_site *known = sites->items; known < sites->items + sites->count; known++)
        if (known->source == site.source && names_equal(known->columns, site.columns)) {
            known->is_guess &= site.is_guess;
            return;
        }
    *ARENA_PUSH(a, sites->items, sites->count) = site;
}

/* One constant has a column of its own in each key. */
const size_t *key_sites_places(arena *a, const key_site *site, names columns)
{
    const names constants = site_of(a, site->source, columns).constants;
    size_t *places = ARENA_NEW(a, size_t, site->columns.count);
    for (size_t part = 0; part < site->columns.count; part++) {
        const char *constant = site->constants.items[part];
        places[part] = names_find(columns, site->columns.items[part]);
        for (size_t i = 0; constant && places[part] == NOT_FOUND && i < columns.count; i++)
            places[part] = text_equal(constants.items[i], constant) ? i : NOT_FOUND;
        if (places[part] == NOT_FOUND)
            return NULL;
    }
    return places;
}

static const size_t *places_in(arena *a, const key_site *use, const key_site *site)
{
    return use->source == site->source ? key_sites_places(a, site, use->columns) : NULL;
}

/* If a target's key has the site's columns in one source, it has the key in all its sources. */
static void follow_target(arena *a, key_sites *sites, key_site site, const target *t, key_uses uses)
{
    for (const key_site *use = uses.items; use < uses.items + uses.count; use++) {
        const size_t *places = places_in(a, use, &site);
        if (!places)
            continue;
        if (use->columns.count == site.columns.count)
            names_add_new(a, &sites->targets, t->table);
        for (const key_site *other = uses.items; other < uses.items + uses.count; other++) {
            names columns = {0};
            for (size_t i = 0; i < site.columns.count; i++)
                names_add(a, &columns, other->columns.items[places[i]]);
            add_site(a, sites, site_of(a, other->source, columns));
        }
    }
}

/* An input's "id" may well be something else, and the model then says so. */
static bool is_other_key(arena *a, const key_sites *sites, const source *s, names columns)
{
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++) {
        const target_kind kind = f->target->kind;
        const bool names_things = kind == TARGET_HUB || kind == TARGET_DIMENSION;
        if (names_things && !names_have(sites->targets, f->target->table) &&
            names_equal(key_sites_columns_of(a, s, f->key), columns))
            return true;
    }
    return false;
}

/* `choices` has the candidates for each part. A key of one part may stand in several columns. */
static void add_guesses(arena *a, key_sites *sites, const key_site *from, const source *s,
                        const names *choices, bool is_certain)
{
    const size_t parts = from->columns.count;
    for (size_t n = 0; n < (parts == 1 ? choices[0].count : 1); n++) {
        key_site site = {.source = s, .constants = from->constants, .is_guess = true};
        for (size_t i = 0; i < parts; i++) {
            if (from->constants.items[i])
                names_add(a, &site.columns, from->columns.items[i]);
            else if (choices[i].count > 0)
                names_add(a, &site.columns, choices[i].items[n]);
        }
        if (site.columns.count == parts && (is_certain || !is_other_key(a, sites, s, site.columns)))
            add_site(a, sites, site);
    }
}

static void follow_query(arena *a, key_sites *sites, key_site site, const source *query)
{
    const query_columns *q = sites->queries[query - sites->model->sources];
    const char *name = site.source->name;
    const size_t parts = site.columns.count;
    names *choices = ARENA_NEW(a, names, parts);
    const bool is_input = names_have(query->after, name);
    if (!is_input && site.source != query)
        return;
    for (size_t n = 0; n < query->after.count; n++) {
        const char *other = query->after.items[n];
        for (size_t i = 0; i < parts; i++)
            choices[i] = is_input ? query_columns_joined(a, q, name, site.columns.items[i], other)
                                  : query_columns_origins(a, q, other, site.columns.items[i]);
        if (!text_equal(other, name))
            add_guesses(a, sites, &site, model_source(sites->model, other), choices, false);
    }
    if (!is_input)
        return;
    for (size_t i = 0; i < parts; i++)
        choices[i] = query_columns_results(a, q, name, site.columns.items[i], FLOW_SAME);
    add_guesses(a, sites, &site, query, choices, !site.is_guess);
}

static void add_spelled(arena *a, key_sites *sites, const char *spelled)
{
    char *rest = arena_copy(a, spelled);
    const source *s = model_source(sites->model, strsep(&rest, " "));
    names columns = {0};
    while (rest)
        names_add(a, &columns, strsep(&rest, " "));
    if (!s)
        return;
    key_site site = site_of(a, s, columns);
    site.is_guess = true;
    add_site(a, sites, site);
}

const key_sites *key_sites_find(arena *a, const model *m, names targets, size_t part_count,
                                names spelled)
{
    key_sites *sites = ARENA_NEW(a, key_sites, 1);
    *sites =
        (key_sites){.model = m, .queries = ARENA_NEW(a, const query_columns *, m->source_count)};
    for (size_t i = 0; i < m->source_count; i++)
        if (m->sources[i].kind == SOURCE_STAGE_QUERY)
            sites->queries[i] = query_columns_read(a, &m->sources[i]);
    key_uses *uses = ARENA_NEW(a, key_uses, m->target_count);
    for (size_t t = 0; t < m->target_count; t++)
        uses[t] = uses_of(a, m, &m->targets[t]);

    /* The first target gives the order of the parts. The others are found from it. */
    for (size_t i = 0; i < targets.count && sites->count == 0; i++) {
        const target *t = model_target(m, targets.items[i]);
        if (t && t->key_columns.count == part_count && (i == 0 || part_count == 1))
            add_site(a, sites, uses[t - m->targets].items[0]);
    }
    const bool is_lost = sites->count == 0;
    for (size_t i = 0; is_lost && i < spelled.count; i++)
        add_spelled(a, sites, spelled.items[i]);

    /* What the model says comes first, so that a guess cannot take one of its keys. */
    for (size_t followed = 0, queried = 0; queried < sites->count; queried++) {
        for (; followed < sites->count; followed++)
            for (size_t t = 0; t < m->target_count; t++)
                follow_target(a, sites, sites->items[followed], &m->targets[t], uses[t]);
        for (size_t i = 0; i < m->source_count; i++)
            if (sites->queries[i])
                follow_query(a, sites, sites->items[queried], &m->sources[i]);
    }
    return sites;
}

names key_sites_spell(arena *a, const key_sites *sites, const char *source_name)
{
    names spelled = {0};
    for (const key_site *site = sites->items; site < sites->items + sites->count; site++)
        if (!site->is_guess && (!source_name || text_equal(site->source->name, source_name)))
            names_add(
                a, &spelled,
                arena_printf(a, "%s %s", site->source->name, names_join(a, site->columns, " ")));
    return spelled;
}

bool key_sites_concern(const key_sites *sites, const char *source_name)
{
    for (size_t i = 0; i < sites->count; i++)
        if (text_equal(sites->items[i].source->name, source_name))
            return true;
    return false;
}

bool key_sites_share_part(arena *a, const key_sites *sites, size_t part)
{
    const model *m = sites->model;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        const key_uses uses =
            names_have(sites->targets, t->table) ? (key_uses){0} : uses_of(a, m, t);
        for (const key_site *use = uses.items; use < uses.items + uses.count; use++)
            for (const key_site *site = sites->items; site < sites->items + sites->count; site++)
                if (use->source == site->source && !places_in(a, use, site) &&
                    names_have(use->columns, site->columns.items[part]))
                    return true;
    }
    return false;
}
