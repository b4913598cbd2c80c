/* The sections [hub], [link] and [satellite]. */
#include <strings.h>

#include "common/model/builder.h"

/* Lets `columns` of the source feed the hub, as the key hk_<name>. */
static size_t feed_hub(model_builder *d, target_builder *hub, source_builder *s,
                       const setting *where, const char *name, names columns)
{
    target *t = hub->target;
    if (hub->feed_count == 0)
        t->key_columns = columns;
    if (columns.count != t->key_columns.count)
        config_fail(d->config, where->line, "\"%s%s\" has %zu columns but the key of %s has %zu",
                    where->key, where->subject, columns.count, hub->section->title,
                    t->key_columns.count);
    const size_t key =
        builder_named_key(d, s, where->line, name, builder_parts(d, columns, t->key_case));
    feed_builder *f = builder_find_feed(hub, s);
    if (!f)
        f = builder_add_feed(d, hub, s, key);
    for (size_t i = 0; i < f->ref_count; i++)
        if (f->refs[i] == key)
            return key;
    builder_add_ref(d, f, key);
    return key;
}

void builder_read_hub(model_builder *d, target_builder *t)
{
    t->target->key_case = builder_key_case(d, t);
    for (size_t i = 0; i < t->section->count; i++) {
        const setting *where = &t->section->settings[i];
        source_builder *s = strcmp(where->key, "from.") == 0
                                ? builder_source(d, where->line, where->subject)
                                : NULL;
        if (s)
            feed_hub(d, t, s, where, t->target->name, builder_columns(d, s, where));
    }
}

/* `hubs` and the roles that it does not list, by their place in the section. */
static names role_names(model_builder *d, const section *s)
{
    const setting *hubs = config_find(s, "hubs");
    const names listed = config_names(d->config, hubs);
    names roles = {0};
    for (size_t i = 0; i < s->count; i++) {
        const setting *where = &s->settings[i];
        if (where == hubs)
            roles = names_union(d->a, roles, listed);
        else if (strcmp(where->key, "role.") == 0 && builder_check_subject(d, where) &&
                 !names_have(listed, where->subject))
            names_add(d->a, &roles, where->subject);
    }
    return roles;
}

static const target_builder *hub_of_role(model_builder *d, const target_builder *link,
                                         const char *name)
{
    const setting *role = config_find_subject(link->section, "role.", name);
    if (!role)
        return builder_target(d, config_find(link->section, "hubs")->line, TARGET_HUB, name);
    const char *columns = NULL;
    const char *hub = builder_qualifier(d, role, &columns);
    if (!hub) {
        config_fail(d->config, role->line, "\"role.%s\" must be <hub>: <columns>", name);
        return NULL;
    }
    const target_builder *namesake = builder_find_target(d, TARGET_LINK, name);
    if (!namesake && strcmp(name, hub) != 0)
        namesake = builder_find_target(d, TARGET_HUB, name);
    if (namesake)
        config_fail(d->config, role->line, "the role \"%s\" and %s would both have the key hk_%s",
                    name, namesake->section->title, name);
    return builder_target(d, role->line, TARGET_HUB, hub);
}

static void read_roles(model_builder *d, target_builder *t)
{
    const names list = role_names(d, t->section);
    link_role *roles = ARENA_NEW(d->a, link_role, list.count);
    for (size_t i = 0; i < list.count; i++) {
        const target_builder *hub = hub_of_role(d, t, list.items[i]);
        roles[i] = (link_role){list.items[i], hub ? hub->target : NULL};
    }
    t->target->roles = roles;
    t->target->role_count = list.count;
    if (list.count < (config_find(t->section, "child") ? 1 : 2)) {
        config_fail(d->config, t->section->line, "%s needs two hubs, or one and \"child\"",
                    t->section->title);
        config_hint(d->config, "List them in \"hubs\", or add role.<name> = <hub>: <columns>.");
    }

    const setting *where = config_find(t->section, "driving_key");
    const names driving = config_names(d->config, where);
    const names unknown = names_without(d->a, driving, list);
    if (unknown.count > 0)
        config_unknown(d->config, where->line, "hub or role", unknown.items[0], list);
    if (where && driving.count == list.count && !config_find(t->section, "child"))
        config_fail(d->config, where->line, "\"driving_key\" must leave out a hub of the link");
    t->target->driving_roles = names_without(d->a, list, names_without(d->a, list, driving));
}

/* NOT_FOUND after a mistake. */
static size_t role_key(model_builder *d, const target_builder *link, source_builder *s,
                       const link_role *role)
{
    target_builder *hub = builder_of(d, role->hub);
    const setting *where = config_find_subject(link->section, "role.", role->name);
    if (where) {
        const char *list = NULL;
        builder_qualifier(d, where, &list);
        return feed_hub(d, hub, s, where, role->name, builder_columns_in(d, s, where, list));
    }
    if (config_find_subject(hub->section, "from.", s->source->name))
        return builder_find_feed(hub, s)->key;
    config_fail(d->config, config_find(link->section, "hubs")->line,
                "%s does not say which columns of source \"%s\" are its key", hub->section->title,
                s->source->name);
    config_hint(d->config, "Add \"from.%s = <columns>\" to it.", s->source->name);
    return NOT_FOUND;
}

static void feed_link(model_builder *d, target_builder *t, source_builder *s)
{
    feed_builder *f = builder_add_feed(d, t, s, NOT_FOUND);
    key_parts parts = {0};
    for (size_t i = 0; i < t->target->role_count; i++) {
        const size_t key = role_key(d, t, s, &t->target->roles[i]);
        if (key == NOT_FOUND)
            return;
        builder_add_ref(d, f, key);
        builder_add_parts(d, &parts, s->keys[key].parts, s->keys[key].part_count);
    }
    t->target->key_columns = builder_columns(d, s, config_find(t->section, "child"));
    const key_parts child = builder_parts(d, t->target->key_columns, t->target->key_case);
    builder_add_parts(d, &parts, child.items, child.count);
    f->key = builder_named_key(d, s, t->section->line, t->target->name, parts);
}

void builder_read_link(model_builder *d, target_builder *t)
{
    const target_builder *namesake = builder_find_target(d, TARGET_HUB, t->target->name);
    if (namesake)
        config_fail(d->config, t->section->line, "%s and %s would both have the key %s",
                    t->section->title, namesake->section->title, t->target->hash_key);
    const setting *where = config_require(d->config, t->section, "source");
    const names sources = config_names(d->config, where);
    read_roles(d, t);
    config_needs(d->config, t->section, "key_case", "child");
    t->target->key_case = builder_key_case(d, t);
    const setting *stored = config_find(t->section, "columns");
    names columns = {0};
    for (size_t i = 0; i < sources.count && config_ok(d->config); i++) {
        source_builder *s = builder_source(d, where->line, sources.items[i]);
        if (!s)
            return;
        feed_link(d, t, s);
        columns = builder_columns(d, s, stored);
    }
    if (stored && config_ok(d->config))
        builder_add_payload(d, t, "", names_without(d->a, columns, t->target->key_columns));
}

/* How the satellite's source feeds its parent. */
static const feed_builder *parent_feed(model_builder *d, const target_builder *t,
                                       const target_builder *parent)
{
    const setting *where = config_find(t->section, "source");
    if (!where && parent->feed_count == 1)
        return &parent->feeds[0];
    const source_builder *s = builder_sole_source(d, t);
    const feed_builder *f = s ? builder_find_feed(parent, s) : NULL;
    if (where && s && !f) {
        config_fail(d->config, where->line, "source \"%s\" does not feed %s", s->source->name,
                    parent->section->title);
        config_hint(d->config,
                    parent->target->kind == TARGET_HUB ? "Add \"from.%s = <columns>\" to the hub."
                                                       : "Add \"%s\" to the link's \"source\".",
                    s->source->name);
    }
    return f;
}

static void track_effectivity(model_builder *d, feed_builder *f, const target *link,
                              const feed_builder *tie)
{
    source_builder *s = f->from;
    s->keys[f->key].is_grain = true;
    key_parts parts = {0};
    for (size_t i = 0; i < link->role_count; i++) {
        if (!names_have(link->driving_roles, link->roles[i].name))
            continue;
        f->driving_key = tie->refs[i];
        builder_add_parts(d, &parts, s->keys[tie->refs[i]].parts, s->keys[tie->refs[i]].part_count);
    }
    if (link->driving_roles.count > 1)
        f->driving_key = builder_inner_key(d, s, "driving", link->name, parts);
    if (f->driving_key != NOT_FOUND)
        s->keys[f->driving_key].is_grain = true;
}

static void read_exclude(model_builder *d, source_builder *s, const setting *where, payload *p)
{
    const names columns = builder_column_names(d, s, where, where->value);
    for (size_t i = 0; i < columns.count; i++)
        builder_check_column(d, s, where->line, columns.items[i]);
    p->excluded = names_union(d->a, p->excluded, columns);
    s->source->excluded_columns = names_union(d->a, s->source->excluded_columns, columns);
}

static void check_view_names(model_builder *d, const target_builder *t)
{
    static const char *const SUFFIXES[] = {"current", "history"};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        const target_builder *other = builder_find_target(
            d, TARGET_SATELLITE, arena_printf(d->a, "%s_%s", t->target->name, SUFFIXES[i]));
        if (other)
            config_fail(d->config, other->section->line, "%s would take the name of a view of %s",
                        other->section->title, t->section->title);
    }
}

void builder_read_satellite(model_builder *d, target_builder *t)
{
    config *c = d->config;
    check_view_names(d, t);
    config_excludes(c, t->section, "columns", "exclude");
    const target_builder *parent = builder_parent(d, t);
    const feed_builder *above = parent ? parent_feed(d, t, parent) : NULL;
    if (!above)
        return;
    source_builder *s = above->from;
    if (parent->target->kind == TARGET_HUB && above->ref_count > 1 &&
        strcmp(s->keys[above->key].name, parent->target->hash_key) != 0) {
        config_fail(c, t->section->line, "cannot tell which role of %s is described by %s",
                    parent->section->title, t->section->title);
        config_hint(c, "Add \"from.%s = <columns>\" to the hub.", s->source->name);
    }
    feed_builder *f = builder_add_feed(d, t, s, above->key);
    t->target->multi_active = config_boolean(c, config_find(t->section, "multi_active"), false);

    const setting *columns = config_find(t->section, "columns");
    if (columns && parent->target->kind == TARGET_LINK && strcasecmp(columns->value, "none") == 0) {
        if (t->target->multi_active)
            config_fail(c, columns->line, "\"columns = none\" does not go with \"multi_active\"");
        track_effectivity(d, f, parent->target, above);
        return;
    }
    payload *p = builder_add_payload(d, t, "", builder_columns(d, s, columns));
    if (!columns)
        builder_open_payload(d, f, p);
    const setting *exclude = config_find(t->section, "exclude");
    if (exclude)
        read_exclude(d, s, exclude, p);
}

static void check_same_types(model_builder *d, const target_builder *link, const char *key,
                             names columns)
{
    const source *first = link->feeds[0].from->source;
    for (size_t i = 1; i < link->feed_count; i++) {
        const source *other = link->feeds[i].from->source;
        for (size_t j = 0; j < columns.count; j++) {
            const char *column = columns.items[j];
            if (model_type(first, column) != model_type(other, column))
                config_fail(d->config, config_find(link->section, key)->line,
                            "the column \"%s\" is %s in source \"%s\" but %s in source \"%s\"",
                            column, value_type_name(model_type(first, column)), first->name,
                            value_type_name(model_type(other, column)), other->name);
        }
    }
}

void builder_check_vault(model_builder *d)
{
    for (size_t i = 0; i < d->model->target_count; i++) {
        const target_builder *t = &d->targets[i];
        if (t->target->kind == TARGET_HUB && t->feed_count == 0)
            config_fail(d->config, t->section->line, "%s needs \"from.<source> = <columns>\"",
                        t->section->title);
        if (t->target->kind == TARGET_LINK) {
            check_same_types(d, t, "child", t->target->key_columns);
            check_same_types(d, t, "columns", t->target->payloads[0].columns);
        }
    }
}
