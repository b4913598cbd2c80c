/* The sections of the query assistance tables: [pit] and [bridge]. */
#include "common/model/builder.h"
#include "common/model/identifier.h"

void builder_read_pit(model_builder *b, target_builder *t)
{
    const target_builder *parent = builder_parent(b, t);
    const setting *where = config_require(b->config, t->section, "satellites");
    const names list = config_names(b->config, where);
    const target **satellites = ARENA_NEW(b->a, const target *, list.count);
    t->target->satellites = satellites;
    for (size_t i = 0; parent && i < list.count; i++) {
        const target_builder *satellite =
            builder_target(b, where->line, TARGET_SATELLITE, list.items[i]);
        if (!satellite)
            return;
        if (satellite->target->parent != parent->target)
            config_fail(b->config, where->line, "%s does not hang on %s", satellite->section->title,
                        parent->section->title);
        satellites[t->target->satellite_count++] = satellite->target;
    }
}

/* A path is a row of stops, each with the link that leads on from it. */
typedef struct {
    const char *name;   /* of a hub or role; NULL if it is left out */
    const target *hub;  /* NULL while it is not known */
    const target *link; /* NULL at the last stop */
} stop;

typedef struct {
    stop *items;
    size_t count;
    int line;
} route;

static const target *hub_in(const target *link, const char *role)
{
    for (size_t i = 0; link && i < link->role_count; i++)
        if (strcmp(link->roles[i].name, role) == 0)
            return link->roles[i].hub;
    return NULL;
}

static bool is_known(const model_builder *b, const char *name, names *choices)
{
    for (size_t i = 0; i < b->model->target_count; i++) {
        const target *t = &b->model->targets[i];
        if (t->kind == TARGET_HUB || t->kind == TARGET_LINK)
            names_add(b->a, choices, t->name);
        for (size_t j = 0; j < t->role_count; j++)
            names_add_new(b->a, choices, t->roles[j].name);
    }
    return names_have(*choices, name);
}

static bool add_step(model_builder *b, route *r, const char *name)
{
    stop *last = &r->items[r->count - 1];
    const target_builder *link = builder_find_target(b, TARGET_LINK, name);
    names choices = {0};
    if (!link && !is_known(b, name, &choices))
        return config_unknown(b->config, r->line, "hub, role or link", name, choices);
    if (!link && last->name)
        return config_fail(b->config, r->line, "\"path\" needs a link between \"%s\" and \"%s\"",
                           last->name, name);
    if (!link) {
        last->name = name;
        return true;
    }
    if (!r->items[0].name)
        return config_fail(b->config, r->line, "\"path\" must start at a hub");
    for (size_t i = 0; i < r->count; i++)
        if (r->items[i].link == link->target)
            return config_fail(b->config, r->line, "\"path\" has the link \"%s\" twice", name);
    last->link = link->target;
    r->count++;
    return true;
}

static bool resolve_stop(model_builder *b, const route *r, size_t at)
{
    stop *s = &r->items[at];
    if (!s->name)
        return true;
    const target_builder *hub = builder_find_target(b, TARGET_HUB, s->name);
    s->hub = hub ? hub->target : hub_in(at > 0 ? r->items[at - 1].link : NULL, s->name);
    if (!s->hub)
        s->hub = hub_in(s->link, s->name);
    if (!s->hub)
        return config_fail(b->config, r->line,
                           "\"%s\" is not a role of a link beside it in \"path\"", s->name);
    return true;
}

static bool can_stop(const stop *s, const link_role *role)
{
    if (s->hub)
        return role->hub == s->hub;
    bool leads_on = !s->link;
    for (size_t i = 0; s->link && i < s->link->role_count; i++)
        leads_on |= s->link->roles[i].hub == role->hub;
    return leads_on;
}

/* Of the ways over a link, takes the one whose roles the path names most often. */
static bool choose_hop(model_builder *b, const route *r, size_t at, bridge_hop *hop)
{
    const stop *from = &r->items[at];
    stop *to = &r->items[at + 1];
    const link_role *roles = from->link->roles;
    int best = -1;
    bool ambiguous = false;
    for (size_t i = 0; i < from->link->role_count; i++) {
        for (size_t j = 0; j < from->link->role_count; j++) {
            if (i == j || !can_stop(from, &roles[i]) || !can_stop(to, &roles[j]))
                continue;
            const int named =
                text_equal(roles[i].name, from->name) + text_equal(roles[j].name, to->name);
            if (named >= best) {
                ambiguous = named == best;
                best = named;
                *hop = (bridge_hop){from->link, i, j};
            }
        }
    }
    if (best < 0)
        return config_fail(b->config, r->line, "the link \"%s\" does not lead from \"%s\" to %s",
                           from->link->name, from->hub->name,
                           to->name ? arena_printf(b->a, "\"%s\"", to->name) : "the next step");
    if (ambiguous) {
        config_fail(b->config, r->line, "\"path\" can cross the link \"%s\" in several ways",
                    from->link->name);
        return config_hint(b->config, "Name the hub or role before and after it.");
    }
    to->hub = roles[hop->to_role].hub;
    return true;
}

void builder_read_bridge(model_builder *b, target_builder *t)
{
    const setting *where = config_require(b->config, t->section, "path");
    if (!where)
        return;
    const names steps = config_items(b->config, where, where->value);
    route r = {ARENA_NEW(b->a, stop, steps.count + 1), 1, where->line};
    for (size_t i = 0; i < steps.count; i++)
        if (!add_step(b, &r,
                      identifier_normalise(b->a, (span){steps.items[i], strlen(steps.items[i])})))
            return;
    if (r.count < 2) {
        config_fail(b->config, r.line, "\"path\" needs a link");
        return;
    }
    for (size_t i = 0; i < r.count; i++)
        if (!resolve_stop(b, &r, i))
            return;
    bridge_hop *hops = ARENA_NEW(b->a, bridge_hop, r.count - 1);
    for (size_t i = 0; i + 1 < r.count; i++)
        if (!choose_hop(b, &r, i, &hops[i]))
            return;
    t->target->hops = hops;
    t->target->hop_count = r.count - 1;
    t->target->parent = r.items[0].hub;
    t->target->hash_key = r.items[0].hub->hash_key;
}
