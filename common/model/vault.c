/* The sections [hub], [link] and [satellite]. */
#include <strings.h>

#include "common/model/builder.h"

/* A hub without `key` has the names of the first columns that feed it. */
static void name_key_after(model_builder *b, target_builder *hub, const source_builder *s,
                           const setting *where, names columns)
{
    hub->target->key_columns = columns;
    for (size_t i = 0; i < columns.count; i++) {
        const char *constant = model_constant(s->source, columns.items[i]);
        if (!constant)
            continue;
        config_fail(b->config, where->line, "%s has no name for the column that holds '%s'",
                    hub->section->title, constant);
        config_hint(b->config,
                    "Name the hub's columns, as in \"key = system, customer_no\". If %s is a "
                    "column of the file, put it in double quotes.",
                    constant);
    }
}

static names read_key_names(model_builder *b, const target_builder *hub, const setting *where)
{
    const char *hash_key = hub->target->hash_key;
    const source_builder no_source = {.own_names = {&hash_key, 1}};
    if (strchr(where->value, '\''))
        config_fail(b->config, where->line,
                    "\"key\" names a hub's columns, so it takes no constant");
    return builder_column_names(b, &no_source, where, where->value);
}

/* Lets `columns` of the source feed the hub, as the key hk_<name>. */
static size_t feed_hub(model_builder *b, target_builder *hub, source_builder *s,
                       const setting *where, const char *name, names columns)
{
    target *t = hub->target;
    if (t->key_columns.count == 0)
        name_key_after(b, hub, s, where, columns);
    if (columns.count != t->key_columns.count)
        config_fail(b->config, where->line, "\"%s%s\" has %zu columns but the key of %s has %zu",
                    where->key, where->subject, columns.count, hub->section->title,
                    t->key_columns.count);
    const size_t key =
        builder_named_key(b, s, where->line, name, builder_parts(b, columns, t->key_case));
    feed_builder *f = builder_find_feed(hub, s);
    if (!f)
        f = builder_add_feed(b, hub, s, key);
    for (size_t i = 0; i < f->ref_count; i++)
        if (f->refs[i] == key)
            return key;
    builder_add_ref(b, f, key);
    return key;
}

void builder_read_hub(model_builder *b, target_builder *t)
{
    t->target->key_case = builder_key_case(b, t);
    const setting *key = config_find(t->section, "key");
    if (key)
        t->target->key_columns = read_key_names(b, t, key);
    for (size_t i = 0; i < t->section->count; i++) {
        const setting *where = &t->section->settings[i];
        if (strcmp(where->key, "from.") != 0)
            continue;
        source_builder *s = builder_source(b, where->line, where->subject);
        if (s)
            feed_hub(b, t, s, where, t->target->name, builder_key(b, s, where));
    }
}

/* `hubs` and the roles that it does not list, by their place in the section. */
static names role_names(model_builder *b, const section *s)
{
    const setting *hubs = config_find(s, "hubs");
    const names listed = config_names(b->config, hubs);
    names roles = {0};
    for (size_t i = 0; i < s->count; i++) {
        const setting *where = &s->settings[i];
        if (where == hubs)
            roles = names_union(b->a, roles, listed);
        if (strcmp(where->key, "role.") != 0 ||
            !config_check_name(b->config, where->line, where->subject))
            continue;
        if (!names_have(listed, where->subject))
            names_add(b->a, &roles, where->subject);
    }
    return roles;
}

static const target_builder *hub_of_role(model_builder *b, const target_builder *link,
                                         const char *name)
{
    const setting *role = config_find_subject(link->section, "role.", name);
    if (!role)
        return builder_target(b, config_find(link->section, "hubs")->line, TARGET_HUB, name);
    const char *columns = NULL;
    const char *hub = builder_qualifier(b, role, &columns);
    if (!hub) {
        config_fail(b->config, role->line, "\"role.%s\" must be <hub>: <columns>", name);
        return NULL;
    }
    const target_builder *same_name = builder_find_target(b, TARGET_LINK, name);
    if (!same_name && strcmp(name, hub) != 0)
        same_name = builder_find_target(b, TARGET_HUB, name);
    if (same_name)
        config_fail(b->config, role->line, "the role \"%s\" and %s would both have the key hk_%s",
                    name, same_name->section->title, name);
    return builder_target(b, role->line, TARGET_HUB, hub);
}

static void read_roles(model_builder *b, target_builder *t)
{
    const names list = role_names(b, t->section);
    link_role *roles = ARENA_NEW(b->a, link_role, list.count);
    for (size_t i = 0; i < list.count; i++) {
        const target_builder *hub = hub_of_role(b, t, list.items[i]);
        roles[i] = (link_role){list.items[i], hub ? hub->target : NULL};
    }
    t->target->roles = roles;
    t->target->role_count = list.count;
    if (list.count < (config_find(t->section, "child") ? 1 : 2)) {
        config_fail(b->config, t->section->line, "%s needs two hubs, or one and \"child\"",
                    t->section->title);
        config_hint(b->config, "List them in \"hubs\", or add role.<name> = <hub>: <columns>.");
    }

    const setting *where = config_find(t->section, "driving_key");
    const names driving = config_names(b->config, where);
    const names unknown = names_without(b->a, driving, list);
    if (unknown.count > 0)
        config_unknown(b->config, where->line, "hub or role", unknown.items[0], list);
    if (where && driving.count == list.count && !config_find(t->section, "child"))
        config_fail(b->config, where->line, "\"driving_key\" must leave out a hub of the link");
    t->target->driving_roles = names_without(b->a, list, names_without(b->a, list, driving));
}

/* NOT_FOUND after a mistake. */
static size_t role_key(model_builder *b, const target_builder *link, source_builder *s,
                       const link_role *role)
{
    target_builder *hub = builder_of(b, role->hub);
    const setting *where = config_find_subject(link->section, "role.", role->name);
    if (where) {
        const char *list = NULL;
        builder_qualifier(b, where, &list);
        return feed_hub(b, hub, s, where, role->name, builder_key_in(b, s, where, list));
    }
    if (config_find_subject(hub->section, "from.", s->source->name))
        return builder_find_feed(hub, s)->key;
    config_fail(b->config, config_find(link->section, "hubs")->line,
                "%s does not say which columns of source \"%s\" are its key", hub->section->title,
                s->source->name);
    config_hint(b->config, "Add \"from.%s = <columns>\" to it.", s->source->name);
    return NOT_FOUND;
}

static void feed_link(model_builder *b, target_builder *t, source_builder *s)
{
    feed_builder *f = builder_add_feed(b, t, s, NOT_FOUND);
    key_parts parts = {0};
    for (size_t i = 0; i < t->target->role_count; i++) {
        const size_t key = role_key(b, t, s, &t->target->roles[i]);
        if (key == NOT_FOUND)
            return;
        builder_add_ref(b, f, key);
        builder_add_parts(b, &parts, s->keys[key].parts, s->keys[key].part_count);
    }
    t->target->key_columns = builder_key(b, s, config_find(t->section, "child"));
    const key_parts child = builder_parts(b, t->target->key_columns, t->target->key_case);
    builder_add_parts(b, &parts, child.items, child.count);
    f->key = builder_named_key(b, s, t->section->line, t->target->name, parts);
}

void builder_read_link(model_builder *b, target_builder *t)
{
    const target_builder *same_name = builder_find_target(b, TARGET_HUB, t->target->name);
    if (same_name)
        config_fail(b->config, t->section->line, "%s and %s would both have the key %s",
                    t->section->title, same_name->section->title, t->target->hash_key);
    const setting *where = config_require(b->config, t->section, "source");
    const names sources = config_names(b->config, where);
    read_roles(b, t);
    config_needs(b->config, t->section, "key_case", "child");
    t->target->key_case = builder_key_case(b, t);
    const setting *stored = config_find(t->section, "columns");
    names columns = {0};
    for (size_t i = 0; i < sources.count && config_ok(b->config); i++) {
        source_builder *s = builder_source(b, where->line, sources.items[i]);
        if (!s)
            return;
        feed_link(b, t, s);
        columns = builder_columns(b, s, stored);
    }
    if (stored && config_ok(b->config))
        builder_add_payload(b, t, "", names_without(b->a, columns, t->target->key_columns));
}

/* How the satellite's source feeds its parent. */
static const feed_builder *parent_feed(model_builder *b, const target_builder *t,
                                       const target_builder *parent)
{
    const setting *where = config_find(t->section, "source");
    if (!where && parent->feed_count == 1)
        return &parent->feeds[0];
    const source_builder *s = builder_sole_source(b, t);
    const feed_builder *f = s ? builder_find_feed(parent, s) : NULL;
    if (where && s && !f) {
        config_fail(b->config, where->line, "source \"%s\" does not feed %s", s->source->name,
                    parent->section->title);
        config_hint(b->config,
                    parent->target->kind == TARGET_HUB ? "Add \"from.%s = <columns>\" to the hub."
                                                       : "Add \"%s\" to the link's \"source\".",
                    s->source->name);
    }
    return f;
}

static void track_effectivity(model_builder *b, feed_builder *f, const target *link,
                              const feed_builder *link_feed)
{
    source_builder *s = f->from;
    s->keys[f->key].is_grain = true;
    key_parts parts = {0};
    for (size_t i = 0; i < link->role_count; i++) {
        if (!names_have(link->driving_roles, link->roles[i].name))
            continue;
        f->driving_key = link_feed->refs[i];
        builder_add_parts(b, &parts, s->keys[link_feed->refs[i]].parts,
                          s->keys[link_feed->refs[i]].part_count);
    }
    if (link->driving_roles.count > 1)
        f->driving_key = builder_auxiliary_key(b, s, "driving", link->name, parts);
    if (f->driving_key != NOT_FOUND)
        s->keys[f->driving_key].is_grain = true;
}

static void read_exclude(model_builder *b, source_builder *s, const setting *where, payload *p)
{
    const names columns = builder_column_names(b, s, where, where->value);
    for (size_t i = 0; i < columns.count; i++)
        builder_check_column(b, s, where->line, columns.items[i]);
    p->excluded = names_union(b->a, p->excluded, columns);
    s->source->excluded_columns = names_union(b->a, s->source->excluded_columns, columns);
}

static void check_view_names(model_builder *b, const target_builder *t)
{
    static const char *const SUFFIXES[] = {"current", "history"};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        const target_builder *other = builder_find_target(
            b, TARGET_SATELLITE, arena_printf(b->a, "%s_%s", t->target->name, SUFFIXES[i]));
        if (other)
            config_fail(b->config, other->section->line, "%s would take the name of a view of %s",
                        other->section->title, t->section->title);
    }
}

void builder_read_satellite(model_builder *b, target_builder *t)
{
    config *c = b->config;
    check_view_names(b, t);
    config_excludes(c, t->section, "columns", "exclude");
    const target_builder *parent = builder_parent(b, t);
    const feed_builder *of_parent = parent ? parent_feed(b, t, parent) : NULL;
    if (!of_parent)
        return;
    source_builder *s = of_parent->from;
    if (parent->target->kind == TARGET_HUB && of_parent->ref_count > 1 &&
        strcmp(s->keys[of_parent->key].name, parent->target->hash_key) != 0) {
        config_fail(c, t->section->line, "cannot tell which role of %s is described by %s",
                    parent->section->title, t->section->title);
        config_hint(c, "Add \"from.%s = <columns>\" to the hub.", s->source->name);
    }
    feed_builder *f = builder_add_feed(b, t, s, of_parent->key);
    t->target->multi_active = config_boolean(c, config_find(t->section, "multi_active"), false);

    const setting *columns = config_find(t->section, "columns");
    if (columns && parent->target->kind == TARGET_LINK && strcasecmp(columns->value, "none") == 0) {
        if (t->target->multi_active)
            config_fail(c, columns->line, "\"columns = none\" does not go with \"multi_active\"");
        track_effectivity(b, f, parent->target, of_parent);
        return;
    }
    payload *p = builder_add_payload(b, t, "", builder_columns(b, s, columns));
    if (!columns)
        builder_open_payload(b, f, p);
    const setting *exclude = config_find(t->section, "exclude");
    if (exclude)
        read_exclude(b, s, exclude, p);
}

static void check_same_types(model_builder *b, const target_builder *link, const char *key,
                             names columns)
{
    const source *first = link->feeds[0].from->source;
    for (size_t i = 1; i < link->feed_count; i++) {
        const source *other = link->feeds[i].from->source;
        for (size_t j = 0; j < columns.count; j++) {
            const char *column = columns.items[j];
            if (model_type(first, column) != model_type(other, column))
                config_fail(b->config, config_find(link->section, key)->line,
                            "the column \"%s\" is %s in source \"%s\" but %s in source \"%s\"",
                            column, value_type_name(model_type(first, column)), first->name,
                            value_type_name(model_type(other, column)), other->name);
        }
    }
}

void builder_check_vault(model_builder *b)
{
    for (size_t i = 0; i < b->model->target_count; i++) {
        const target_builder *t = &b->targets[i];
        if (t->target->kind == TARGET_HUB && t->feed_count == 0)
            config_fail(b->config, t->section->line, "%s needs \"from.<source> = <columns>\"",
                        t->section->title);
        if (t->target->kind == TARGET_LINK) {
            check_same_types(b, t, "child", t->target->key_columns);
            check_same_types(b, t, "columns", t->target->payloads[0].columns);
        }
    }
}
