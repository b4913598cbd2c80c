#include "stage/erase/column_roles.h"

#include <strings.h>

#include "common/base/blank.h"

typedef struct {
    arena *a;
    const key_sites *sites;
    const key_site *site;
    const source *source;
} place;

static bool stores(const target *t, const char *column)
{
    for (const payload *p = t->payloads; p < t->payloads + t->payload_count; p++)
        if (names_have(p->columns, column) || (p->open && !names_have(p->excluded, column)))
            return true;
    return false;
}

/* Whether the feed keeps the history of the key at this site. */
static bool describes_key(place p, const feed *f)
{
    const target *t = f->target;
    const target *keyed = t->kind == TARGET_SATELLITE ? t->parent : t;
    if (t->kind == TARGET_HUB || !names_have(p.sites->targets, keyed->table))
        return false;
    const names columns = key_sites_columns_of(p.a, p.source, f->key);
    return names_without(p.a, columns, p.site->columns).count == 0;
}

names column_roles_other_targets(arena *a, const key_sites *sites, const key_site *site,
                                 const char *column)
{
    const source *s = site->source;
    names tables = {0};
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++)
        if (stores(f->target, column) && !describes_key((place){a, sites, site, s}, f))
            names_add(a, &tables, f->target->table);
    return tables;
}

names column_roles_listed(arena *a, const key_sites *sites, const source *s)
{
    names columns = {0};
    for (size_t t = 0; t < sites->targets.count; t++) {
        const char *name = model_target(sites->model, sites->targets.items[t])->name;
        for (size_t i = 0; i < s->personal_count; i++)
            if (text_equal(s->personal[i].name, name))
                columns = names_union(a, columns, s->personal[i].columns);
    }
    return columns;
}

static bool is_structural(place p, const char *column)
{
    const source *s = p.source;
    for (size_t k = 0; k < s->key_count; k++)
        if (names_have(key_sites_columns_of(p.a, s, k), column))
            return true;
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++)
        for (size_t i = 0; i < f->target->lookup_count; i++)
            if (text_equal(f->target->lookups[i].at, column))
                return true;
    /* Another site may hold somebody else's key. */
    for (const key_site *site = p.sites->items; site < p.sites->items + p.sites->count; site++)
        if (site->source == p.site->source && names_have(site->columns, column))
            return true;
    return names_have(s->order_columns, column) || text_equal(s->delete_column, column);
}

/* The columns that a derived one is made from, directly or through others. */
static names inputs_of(place p, const char *derived)
{
    names inputs = {0};
    for (size_t next = 0; derived; derived = next < inputs.count ? inputs.items[next++] : NULL)
        for (size_t i = 0; i < p.source->rule_count; i++)
            if (text_equal(p.source->rules[i].column, derived))
                inputs = names_union(p.a, inputs, p.source->rules[i].names);
    return inputs;
}

static bool is_input_of(place p, const char *column, names derived)
{
    for (size_t i = 0; i < derived.count; i++)
        if (names_have(inputs_of(p, derived.items[i]), column))
            return true;
    return false;
}

static bool is_personal(place p, const char *column);
static bool is_used(place p, const char *column);

/* The query on the stage that `site` belongs to, if it reads the place's source. */
static const query_columns *query_over(place p, const key_site *site)
{
    if (!names_have(site->source->after, p.source->name))
        return NULL;
    return p.sites->queries[site->source - p.sites->model->sources];
}

/* Whether a query makes a personal column of it. The queries form no cycle. */
static bool flows_into_personal(place p, const char *column, flow_kind most)
{
    for (const key_site *site = p.sites->items; site < p.sites->items + p.sites->count; site++) {
        const query_columns *q = query_over(p, site);
        const names results =
            q ? query_columns_results(p.a, q, p.source->name, column, most) : (names){0};
        const place there = {p.a, p.sites, site, site->source};
        for (size_t i = 0; i < results.count; i++)
            if (is_personal(there, results.items[i]) && !is_structural(there, results.items[i]))
                return true;
    }
    return false;
}

names column_roles_queried_personal(arena *a, const key_sites *sites, const source *s,
                                    names columns)
{
    const place p = {a, sites, &(key_site){.source = s}, s};
    names found = {0};
    for (size_t i = 0; i < columns.count; i++)
        if (flows_into_personal(p, columns.items[i], FLOW_ANY))
            names_add(a, &found, columns.items[i]);
    return found;
}

/* Whether a query needs it for its rows, or for a column that stays. */
static bool is_queried(place p, const char *column)
{
    const model *m = p.sites->model;
    for (const source *query = m->sources; query < m->sources + m->source_count; query++) {
        if (!names_have(query->after, p.source->name))
            continue;
        const query_columns *q = p.sites->queries[query - m->sources];
        if (query_columns_tests(q, p.source->name, column) &&
            !flows_into_personal(p, column, FLOW_ANY))
            return true;
        place there = {p.a, p.sites, &(key_site){.source = query}, query};
        for (size_t i = p.sites->count; i-- > 0;)
            if (p.sites->items[i].source == query)
                there.site = &p.sites->items[i];
        const names results = query_columns_results(p.a, q, p.source->name, column, FLOW_ANY);
        for (size_t i = 0; i < results.count; i++) {
            const char *result = results.items[i];
            if (is_structural(there, result) ||
                (is_used(there, result) && !is_personal(there, result)))
                return true;
            if (query->rule_count > 0 && !is_personal(there, result))
                return true;
        }
    }
    return false;
}

static bool is_used(place p, const char *column)
{
    return column_roles_other_targets(p.a, p.sites, p.site, column).count > 0 ||
           is_queried(p, column);
}

/* By what the config says of this very column. */
static bool is_declared_personal(place p, const char *column)
{
    for (const feed *f = p.source->feeds; f < p.source->feeds + p.source->feed_count; f++)
        if (describes_key(p, f) && stores(f->target, column))
            return true;
    return names_have(column_roles_listed(p.a, p.sites, p.source), column) ||
           flows_into_personal(p, column, FLOW_COPY);
}

/* An amount that is worked out from a personal column still counts towards its totals. */
static bool is_personal(place p, const char *column)
{
    if (is_declared_personal(p, column))
        return true;
    const value_type type = model_type(p.source, column);
    if (type == TYPE_INTEGER || type == TYPE_DECIMAL || type == TYPE_BOOLEAN)
        return false;
    const names inputs = inputs_of(p, column);
    for (size_t i = 0; i < inputs.count; i++) {
        const char *input = inputs.items[i];
        /* An open payload would store any word of the expression, so the name must be a column. */
        const bool is_named = names_have(p.source->named_columns, input) ||
                              names_have(column_roles_listed(p.a, p.sites, p.source), input);
        if (is_named && !is_structural(p, input) && is_declared_personal(p, input))
            return true;
    }
    return false;
}

static bool is_own(place p)
{
    const source *s = p.source;
    bool has_other_key = false;
    for (size_t k = 0; k < s->key_count; k++)
        has_other_key |=
            names_without(p.a, key_sites_columns_of(p.a, s, k), p.site->columns).count > 0;
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++)
        if (describes_key(p, f))
            return true;
    if (s->feed_count > 0)
        return !has_other_key;
    for (const key_site *site = p.sites->items; site < p.sites->items + p.sites->count; site++)
        if (query_over(p, site) && is_own((place){p.a, p.sites, site, site->source}))
            return true;
    return false;
}

static bool reads_key(place p, const char *column)
{
    const names inputs = inputs_of(p, column);
    for (size_t i = 0; inputs.count > 0 && i < p.site->columns.count; i++) {
        const char *part = p.site->columns.items[i];
        const bool reads_part = names_have(inputs, part) ||
                                names_without(p.a, inputs, inputs_of(p, part)).count < inputs.count;
        if (reads_part && !key_sites_share_part(p.a, p.sites, i))
            return true;
    }
    return false;
}

column_role column_role_of(arena *a, const key_sites *sites, const key_site *site, const source *s,
                           const char *column)
{
    const place p = {a, sites, site, s};
    if (names_have(site->columns, column))
        return COLUMN_KEY;
    const column_role kept = reads_key(p, column) ? COLUMN_FROM_KEY : COLUMN_KEPT;
    const names listed = column_roles_listed(a, sites, s);
    if (is_structural(p, column))
        return kept == COLUMN_KEPT && names_have(listed, column) ? COLUMN_NEEDED : kept;
    if (is_input_of(p, column, site->columns))
        return COLUMN_KEY_INPUT;
    if (is_personal(p, column) || (kept == COLUMN_FROM_KEY && model_type(s, column) == TYPE_TEXT))
        return COLUMN_CLEARED;
    if (is_used(p, column))
        return kept;
    if (is_own(p) || is_input_of(p, column, listed) || flows_into_personal(p, column, FLOW_ANY))
        return COLUMN_CLEARED;
    return kept;
}

static bool stands_at(span text, size_t at, span part)
{
    return part.length > 0 && text.length - at >= part.length &&
           strncasecmp(text.data + at, part.data, part.length) == 0;
}

span column_roles_put_token(arena *a, column_role role, value_type type, span before, span now,
                            span part, span token)
{
    if (role != COLUMN_KEY_INPUT && role != COLUMN_FROM_KEY)
        return now;
    part = blank_trim(part);
    before = blank_trim(before);
    if (before.length == part.length && stands_at(before, 0, part))
        return token;
    if (role == COLUMN_KEY_INPUT || type != TYPE_TEXT || !now.data)
        return now;
    buffer out = {0};
    for (size_t at = 0; at < now.length;) {
        const bool is_part = stands_at(now, at, part);
        buffer_add(&out, is_part ? token.data : now.data + at, is_part ? token.length : 1);
        at += is_part ? part.length : 1;
    }
    const size_t length = out.length;
    return (span){buffer_finish(&out, a), length};
}
