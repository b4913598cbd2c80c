/* The sections [dimension] and [fact]. */
#include <ctype.h>
#include <strings.h>

#include "common/model/builder.h"

/* Reads `source`, `key` and `key_case`. NULL after a mistake. */
static feed_builder *read_feed(model_builder *b, target_builder *t, const char *kind)
{
    source_builder *s = builder_sole_source(b, t);
    if (!s)
        return NULL;
    t->target->key_case = builder_key_case(b, t);
    t->target->key_columns = builder_key(b, s, config_require(b->config, t->section, "key"));
    if (!config_ok(b->config))
        return NULL;
    const key_parts parts = builder_parts(b, t->target->key_columns, t->target->key_case);
    return builder_add_feed(b, t, s, builder_auxiliary_key(b, s, kind, t->target->name, parts));
}

static void check_disjoint(model_builder *b, const setting *where, names columns, const char *key,
                           names taken)
{
    for (size_t i = 0; where && i < columns.count; i++)
        if (names_have(taken, columns.items[i]))
            config_fail(b->config, where->line, "the column \"%s\" is in both \"%s\" and \"%s\"",
                        columns.items[i], key, where->key);
}

void builder_read_dimension(model_builder *b, target_builder *t)
{
    const feed_builder *f = read_feed(b, t, "dim");
    if (!f)
        return;
    const setting *type1 = config_find(t->section, "type1");
    const setting *type2 = config_find(t->section, "type2");
    payload *versioned = builder_add_payload(b, t, "_type2", builder_columns(b, f->from, type2));
    const payload *overwritten =
        builder_add_payload(b, t, "_type1", builder_columns(b, f->from, type1));
    if (!type1 && !type2)
        builder_open_payload(b, f, versioned);
    check_disjoint(b, type1, overwritten->columns, "key", t->target->key_columns);
    check_disjoint(b, type2, versioned->columns, "key", t->target->key_columns);
    check_disjoint(b, type2, versioned->columns, "type1", overwritten->columns);
}

/* The last "at" that stands between blanks and outside quotes, or NULL. */
static const char *find_at(const char *text)
{
    const char *found = NULL;
    for (const char *p = text; *p; p++) {
        const char *close = *p == '"' || *p == '\'' ? strchr(p + 1, *p) : NULL;
        if (close)
            p = close;
        else if (isspace((unsigned char)*p) && strncasecmp(p + 1, "at", 2) == 0 &&
                 isspace((unsigned char)p[3]))
            found = p + 1;
    }
    return found;
}

static void read_at(model_builder *b, source_builder *s, const setting *where, const char *text,
                    fact_lookup *lookup)
{
    lookup->at = builder_column_in(b, s, where, text);
    if (!lookup->at)
        return;
    const value_type type = model_type(s->source, lookup->at);
    if (type != TYPE_DATE && type != TYPE_TIMESTAMP) {
        config_fail(b->config, where->line, "\"at\" needs a column of type date or timestamp");
        config_hint(b->config, "Set type.%s in %s.", lookup->at, s->section->title);
    }
}

static bool read_lookup(model_builder *b, feed_builder *f, const setting *where,
                        fact_lookup *lookup)
{
    const char *list = NULL;
    const char *name = builder_qualifier(b, where, &list);
    const target_builder *dimension =
        builder_target(b, where->line, TARGET_DIMENSION, name ? name : where->subject);
    if (!dimension || !config_check_name(b->config, where->line, where->subject))
        return false;
    const char *at = find_at(list);
    if (at)
        list = arena_copy_bytes(b->a, list, (size_t)(at - list));
    *lookup = (fact_lookup){.name = where->subject,
                            .dimension = dimension->target,
                            .columns = builder_key_in(b, f->from, where, list)};
    if (at)
        read_at(b, f->from, where, at + strlen("at"), lookup);
    const size_t expected = dimension->target->key_columns.count;
    if (lookup->columns.count != expected)
        return config_fail(b->config, where->line,
                           "\"lookup.%s\" has %zu columns but the key of %s has %zu", lookup->name,
                           lookup->columns.count, dimension->section->title, expected);
    const key_parts parts = builder_parts(b, lookup->columns, dimension->target->key_case);
    builder_add_ref(b, f, builder_auxiliary_key(b, f->from, "lookup", lookup->name, parts));
    return true;
}

void builder_read_fact(model_builder *b, target_builder *t)
{
    static const char *const NO_MATCH[] = {"infer", "unknown", "reject", NULL};
    feed_builder *f = read_feed(b, t, "fact");
    if (!f)
        return;
    target *fact = t->target;
    fact->no_match =
        (no_match)config_choice(b->config, config_find(t->section, "no_match"), NO_MATCH, 0);
    const setting *listed = config_find(t->section, "columns");
    names columns = builder_columns(b, f->from, listed);
    fact_lookup *lookups = ARENA_NEW(b->a, fact_lookup, t->section->count);
    fact->lookups = lookups;
    for (size_t i = 0; i < t->section->count; i++) {
        const setting *where = &t->section->settings[i];
        fact_lookup *lookup = &lookups[fact->lookup_count];
        if (strcmp(where->key, "lookup.") != 0 || !read_lookup(b, f, where, lookup))
            continue;
        fact->lookup_count++;
        for (size_t j = 0; j < lookup->columns.count; j++)
            names_add_new(b->a, &columns, lookup->columns.items[j]);
        if (lookup->at)
            names_add_new(b->a, &columns, lookup->at);
    }
    payload *p = builder_add_payload(b, t, "", names_without(b->a, columns, fact->key_columns));
    p->open = !listed;
    if (p->open)
        p->excluded = fact->key_columns;
}

/* Gives the lookup's untyped columns the types of the dimension's key. True if any got one. */
static bool inherit_types(model_builder *b, source_builder *s, const fact_lookup *lookup)
{
    const source *origin = builder_of(b, lookup->dimension)->feeds[0].from->source;
    bool inherited = false;
    for (size_t i = 0; i < lookup->columns.count; i++) {
        const char *column = lookup->columns.items[i];
        const size_t typed = model_type_index(origin, lookup->dimension->key_columns.items[i]);
        if (typed == NOT_FOUND || model_type_index(s->source, column) != NOT_FOUND ||
            names_have(s->text_columns, column))
            continue;
        value_format format = origin->types[typed].format;
        if (s->source->query)
            format = (value_format){.type = format.type, .zone = format.zone};
        if (s->locale.decimal_mark || s->unset_mark)
            format.decimal_mark = s->locale.decimal_mark;
        if (s->locale.zone || s->unset_zone)
            format.zone = s->locale.zone;
        builder_add_type(b, s, column, format);
        inherited = true;
    }
    return inherited;
}

static void check_types(model_builder *b, const target_builder *fact, const fact_lookup *lookup)
{
    const source *s = fact->feeds[0].from->source;
    const source *origin = builder_of(b, lookup->dimension)->feeds[0].from->source;
    for (size_t i = 0; i < lookup->columns.count; i++) {
        const char *key = lookup->dimension->key_columns.items[i];
        const value_type type = model_type(s, lookup->columns.items[i]);
        if (type == model_type(origin, key))
            continue;
        config_fail(b->config, config_find_subject(fact->section, "lookup.", lookup->name)->line,
                    "the column \"%s\" is %s but the key \"%s\" of dimension \"%s\" is %s",
                    lookup->columns.items[i], value_type_name(type), key, lookup->dimension->name,
                    value_type_name(model_type(origin, key)));
        config_hint(b->config, "Give both the same type, so that equal keys are spelled alike.");
    }
}

void builder_type_lookups(model_builder *b)
{
    /* A column that gains a type may itself be the key of a dimension. */
    for (bool inherited = true; inherited;) {
        inherited = false;
        for (size_t i = 0; i < b->model->target_count; i++) {
            const target_builder *t = &b->targets[i];
            for (size_t j = 0; j < t->target->lookup_count; j++)
                inherited |= inherit_types(b, t->feeds[0].from, &t->target->lookups[j]);
        }
    }
    for (size_t i = 0; i < b->model->target_count; i++)
        for (size_t j = 0; j < b->targets[i].target->lookup_count; j++)
            check_types(b, &b->targets[i], &b->targets[i].target->lookups[j]);
}
