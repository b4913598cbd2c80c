#include "vault/erase/saved_sites.h"

#include "common/model/identifier.h"

static const char *origin_in_key(arena *a, const feed *f, const baseline_key *key, size_t part)
{
    const char *column = key->columns.items[part];
    const char *dot = strchr(column, '.');
    if (!dot)
        return column;
    const char *name = identifier_hash_key(a, arena_copy_bytes(a, column, (size_t)(dot - column)));
    size_t index = f->key;
    for (size_t k = 0; f->target->kind != TARGET_HUB && k < f->source->key_count; k++)
        index = text_equal(f->source->keys[k].name, name) ? k : index;
    const source_key *found = &f->source->keys[index];
    return part < found->part_count ? found->parts[part].column : NULL;
}

static names find_origins(arena *a, const baseline_table *t, const feed *f)
{
    static const char CHILD[] = "_child.";
    const names origins = {ARENA_NEW(a, const char *, t->columns.count), t->columns.count};
    for (size_t i = 0; i < t->columns.count; i++) {
        const char *column = t->columns.items[i];
        if (strncmp(column, CHILD, strlen(CHILD)) == 0)
            column += strlen(CHILD);
        origins.items[i] = *t->types.items[i] && *column != '_' ? column : NULL;
    }
    for (const baseline_key *key = t->keys; key < t->keys + t->key_count; key++)
        for (size_t i = 0; i < key->columns.count; i++)
            origins.items[names_find(t->columns, key->columns.items[i])] =
                origin_in_key(a, f, key, i);
    return origins;
}

size_t saved_site_column(const saved_site *s, const char *origin)
{
    for (size_t i = 0; i < s->origins.count; i++)
        if (text_equal(s->origins.items[i], origin))
            return i;
    return NOT_FOUND;
}

static saved_site fit_site(arena *a, const baseline_table *t, const key_set *set,
                           const key_site *site, const feed *f)
{
    saved_site s = {.set = set,
                    .site = site,
                    .feed = f,
                    .origins = find_origins(a, t, f),
                    .roles = ARENA_NEW(a, column_role, t->columns.count),
                    .has_site = true,
                    .parts = ARENA_NEW(a, delivered_part, site->columns.count)};
    for (size_t i = 0; i < t->columns.count; i++) {
        const char *origin = s.origins.items[i];
        s.roles[i] = origin ? column_role_of(a, set->sites, site, f->source, origin) : COLUMN_KEPT;
    }
    for (size_t i = 0; i < site->columns.count; i++)
        s.has_site &=
            site->constants.items[i] || saved_site_column(&s, site->columns.items[i]) != NOT_FOUND;
    return s;
}

saved_sites saved_sites_fit(arena *a, const model *m, const erased_keys *keys,
                            const baseline_table *t)
{
    const target *own = model_target(m, t->target);
    saved_sites fitted = {0};
    for (size_t i = 0; own && i < own->feed_count; i++)
        for (const key_set *set = keys->sets; set < keys->sets + keys->count; set++)
            for (size_t n = 0; n < set->sites->count; n++)
                if (set->sites->items[n].source == own->feeds[i]->source)
                    *ARENA_PUSH(a, fitted.items, fitted.count) =
                        fit_site(a, t, set, &set->sites->items[n], own->feeds[i]);
    return fitted;
}

const erased_key *saved_site_match(const saved_site *s, key_finder *finder, const span *row)
{
    if (!s->has_site)
        return NULL;
    for (size_t i = 0; i < s->site->columns.count; i++) {
        const size_t at = saved_site_column(s, s->site->columns.items[i]);
        const char *constant = s->site->constants.items[i];
        s->parts[i].value = at != NOT_FOUND ? row[at] : (span){constant, strlen(constant)};
    }
    return key_finder_find(finder, s->set, s->parts);
}
