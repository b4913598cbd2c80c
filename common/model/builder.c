/* What every kind of section needs: other sections by name, columns, keys, feeds and payloads. */
#include "common/model/builder.h"

#include <strings.h>

#include "common/model/identifier.h"
#include "common/time/date_parser.h"

source_builder *builder_source(model_builder *b, int line, const char *name)
{
    const source *found = model_source(b->model, name);
    if (found)
        return &b->sources[found - b->model->sources];
    names choices = {0};
    for (size_t i = 0; i < b->model->source_count; i++)
        names_add(b->a, &choices, b->model->sources[i].name);
    config_unknown(b->config, line, "source", name, choices);
    return NULL;
}

target_builder *builder_find_target(const model_builder *b, target_kind kind, const char *name)
{
    for (size_t i = 0; i < b->model->target_count; i++)
        if (b->model->targets[i].kind == kind && strcmp(b->model->targets[i].name, name) == 0)
            return &b->targets[i];
    return NULL;
}

static names target_names(const model_builder *b, target_kind first, target_kind last)
{
    names list = {0};
    for (size_t i = 0; i < b->model->target_count; i++)
        if (b->model->targets[i].kind >= first && b->model->targets[i].kind <= last)
            names_add(b->a, &list, b->model->targets[i].name);
    return list;
}

target_builder *builder_target(model_builder *b, int line, target_kind kind, const char *name)
{
    target_builder *found = builder_find_target(b, kind, name);
    if (!found)
        config_unknown(b->config, line, CONFIG_SECTION_NAMES[kind], name,
                       target_names(b, kind, kind));
    return found;
}

target_builder *builder_of(const model_builder *b, const target *t)
{
    return &b->targets[t - b->model->targets];
}

source_builder *builder_sole_source(model_builder *b, const target_builder *t)
{
    const setting *where = config_require(b->config, t->section, "source");
    const char *name = config_name(b->config, where);
    return name ? builder_source(b, where->line, name) : NULL;
}

target_builder *builder_parent(model_builder *b, const target_builder *t)
{
    const setting *where = config_require(b->config, t->section, "parent");
    const char *name = config_name(b->config, where);
    if (!name)
        return NULL;
    target_builder *parent = builder_find_target(b, TARGET_HUB, name);
    if (!parent)
        parent = builder_find_target(b, TARGET_LINK, name);
    if (!parent) {
        config_unknown(b->config, where->line, "hub or link", name,
                       target_names(b, TARGET_HUB, TARGET_LINK));
        return NULL;
    }
    t->target->parent = parent->target;
    t->target->hash_key = parent->target->hash_key;
    return parent;
}

const char *builder_column_name(model_builder *b, const source_builder *s, const char *header)
{
    const char *name = identifier_column(b->a, (span){header, strlen(header)});
    return names_have(s->own_names, name) ? identifier_set_apart(b->a, name) : name;
}

/* Whether a name holds what looks like a comment, or a list with the wrong separator. */
static bool has_stray_comment_mark(const char *list, const char *item)
{
    const char *sign = strpbrk(item, ";#");
    if (!sign || (*sign == '#' && !sign[1]))
        return false;
    const char *at = strstr(list, item);
    return !at || at == list || (at[-1] != '"' && at[-1] != '\'');
}

static const char *read_column_name(model_builder *b, const source_builder *s, const setting *where,
                                    const char *list, const char *written)
{
    config *c = b->config;
    const char *item = config_unquote(b->a, (span){written, strlen(written)});
    const char *name = builder_column_name(b, s, item);
    if (has_stray_comment_mark(list, item)) {
        config_fail(c, where->line, "the column name \"%s\" holds a # or ;", item);
        config_hint(c, "Separate columns with commas, and put a comment on a line of its own.");
    } else if (!*name) {
        config_fail(c, where->line, "\"%s\" is not a column name", item);
    }
    return name;
}

static void add_once(model_builder *b, const setting *where, names *columns, const char *name)
{
    if (names_have(*columns, name))
        config_fail(b->config, where->line, "\"%s%s\" lists the column \"%s\" twice", where->key,
                    where->subject, name);
    names_add(b->a, columns, name);
}

names builder_column_names(model_builder *b, const source_builder *s, const setting *where,
                           const char *list)
{
    const names items = config_written_items(b->config, where, list);
    names columns = {0};
    for (size_t i = 0; i < items.count && config_ok(b->config); i++)
        add_once(b, where, &columns, read_column_name(b, s, where, list, items.items[i]));
    return config_ok(b->config) ? columns : (names){0};
}

names builder_key_in(model_builder *b, source_builder *s, const setting *where, const char *list)
{
    const names items = config_written_items(b->config, where, list);
    names columns = {0};
    names plain = {0};
    for (size_t i = 0; i < items.count; i++)
        if (!config_constant(b->a, items.items[i]))
            add_once(b, where, &plain, read_column_name(b, s, where, list, items.items[i]));
    for (size_t i = 0; i < items.count && config_ok(b->config); i++) {
        const char *constant = config_constant(b->a, items.items[i]);
        const char *column = constant ? builder_add_constant(b, s, where, constant, plain)
                                      : read_column_name(b, s, where, list, items.items[i]);
        if (constant && names_have(columns, column))
            config_fail(b->config, where->line, "\"%s%s\" lists the constant '%s' twice",
                        where->key, where->subject, constant);
        names_add(b->a, &columns, column);
        builder_use_column(b, s, where->line, column);
    }
    return config_ok(b->config) ? columns : (names){0};
}

void builder_check_column(model_builder *b, const source_builder *s, int line, const char *column)
{
    const file_format *format = &s->source->format;
    /* A file of the past may lack a column that has been added since. */
    bool possible = s->undated || format->has_header || names_have(format->columns, column) ||
                    names_have(s->source->optional, column) ||
                    names_have(s->source->derived_columns, column) ||
                    model_constant(s->source, column);
    for (size_t i = 0; i < format->alias_count; i++) {
        const column_alias *alias = &format->aliases[i];
        if (strcmp(alias->column, column) == 0) {
            possible = true;
        } else if (names_have(alias->headers, column)) {
            config_fail(b->config, line,
                        "the column \"%s\" of source \"%s\" is renamed by alias.%s", column,
                        s->source->name, alias->column);
            config_hint(b->config, "Write \"%s\" here.", alias->column);
        }
    }
    if (!possible)
        config_unknown(b->config, line, "column", column, format->columns);
}

void builder_use_column(model_builder *b, source_builder *s, int line, const char *column)
{
    builder_check_column(b, s, line, column);
    names_add_new(b->a, &s->source->named_columns, column);
}

names builder_columns_in(model_builder *b, source_builder *s, const setting *where,
                         const char *list)
{
    const names columns = builder_column_names(b, s, where, list);
    for (size_t i = 0; i < columns.count; i++)
        builder_use_column(b, s, where->line, columns.items[i]);
    return columns;
}

static void refuse_none(model_builder *b, const setting *where)
{
    if (where && strcasecmp(where->value, "none") == 0) {
        config_fail(b->config, where->line, "\"%s = none\" is not possible here", where->key);
        config_hint(b->config,
                    "Only a satellite on a link takes \"columns = none\". "
                    "Put a column of that name in double quotes.");
    }
}

names builder_columns(model_builder *b, source_builder *s, const setting *where)
{
    refuse_none(b, where);
    return where ? builder_columns_in(b, s, where, where->value) : (names){0};
}

names builder_key(model_builder *b, source_builder *s, const setting *where)
{
    refuse_none(b, where);
    return where ? builder_key_in(b, s, where, where->value) : (names){0};
}

const char *builder_column_in(model_builder *b, source_builder *s, const setting *where,
                              const char *text)
{
    const names columns = builder_columns_in(b, s, where, text);
    if (columns.count > 1)
        config_fail(b->config, where->line, "\"%s%s\" takes one column here, not a list",
                    where->key, where->subject);
    return columns.count == 1 ? columns.items[0] : NULL;
}

const char *builder_column(model_builder *b, source_builder *s, const setting *where)
{
    return where ? builder_column_in(b, s, where, where->value) : NULL;
}

const char *builder_qualifier(model_builder *b, const setting *where, const char **columns)
{
    const size_t length = strcspn(where->value, ":\"'");
    const bool qualified = where->value[length] == ':';
    *columns = where->value + (qualified ? length + 1 : 0);
    return qualified ? identifier_normalise(b->a, (span){where->value, length}) : NULL;
}

key_case builder_key_case(model_builder *b, const target_builder *t)
{
    static const char *const WORDS[] = {"fold", "exact", NULL};
    const setting *where = config_find(t->section, "key_case");
    if (!where)
        return KEY_CASE_UNSET;
    return config_choice(b->config, where, WORDS, 0) == 0 ? KEY_CASE_FOLD : KEY_CASE_EXACT;
}

key_parts builder_parts(model_builder *b, names columns, key_case sensitivity)
{
    key_parts parts = {0};
    for (size_t i = 0; i < columns.count; i++)
        *ARENA_PUSH(b->a, parts.items, parts.count) =
            (key_part){columns.items[i], sensitivity == KEY_CASE_EXACT};
    return parts;
}

void builder_add_parts(model_builder *b, key_parts *parts, const key_part *more, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARENA_PUSH(b->a, parts->items, parts->count) = more[i];
}

names builder_key_columns(arena *a, const source_key *key)
{
    names columns = {0};
    for (size_t i = 0; i < key->part_count; i++)
        names_add_new(a, &columns, key->parts[i].column);
    return columns;
}

static bool has_parts(const source_key *key, key_parts parts)
{
    bool same = key->part_count == parts.count;
    for (size_t i = 0; same && i < parts.count; i++)
        same = key->parts[i].exact == parts.items[i].exact &&
               strcmp(key->parts[i].column, parts.items[i].column) == 0;
    return same;
}

static size_t find_key(const source_builder *s, const char *name)
{
    for (size_t i = 0; i < s->source->key_count; i++)
        if (strcmp(s->keys[i].name, name) == 0)
            return i;
    return NOT_FOUND;
}

static size_t add_key(model_builder *b, source_builder *s, const char *name, key_parts parts)
{
    *ARENA_PUSH(b->a, s->keys, s->source->key_count) =
        (source_key){.name = name, .parts = parts.items, .part_count = parts.count};
    s->source->keys = s->keys;
    return s->source->key_count - 1;
}

size_t builder_named_key(model_builder *b, source_builder *s, int line, const char *name,
                         key_parts parts)
{
    const char *column = identifier_hash_key(b->a, name);
    const size_t found = find_key(s, column);
    if (found == NOT_FOUND)
        return add_key(b, s, column, parts);
    if (!has_parts(&s->keys[found], parts)) {
        config_fail(b->config, line, "\"%s\" has two definitions in source \"%s\"", name,
                    s->source->name);
        config_hint(b->config, "%s is already made of %s. Give the role another name.", column,
                    names_join(b->a, builder_key_columns(b->a, &s->keys[found]), ", "));
    }
    return found;
}

size_t builder_auxiliary_key(model_builder *b, source_builder *s, const char *kind,
                             const char *name, key_parts parts)
{
    for (size_t i = 0; i < s->source->key_count; i++)
        if (has_parts(&s->keys[i], parts))
            return i;
    const char *column = arena_printf(b->a, "hk_%s_%s", kind, name);
    for (size_t number = 2; find_key(s, column) != NOT_FOUND; number++)
        column = arena_printf(b->a, "hk_%s_%s_%zu", kind, name, number);
    return add_key(b, s, column, parts);
}

feed_builder *builder_find_feed(const target_builder *t, const source_builder *s)
{
    for (size_t i = 0; i < t->feed_count; i++)
        if (t->feeds[i].from == s)
            return &t->feeds[i];
    return NULL;
}

feed_builder *builder_add_feed(model_builder *b, target_builder *t, source_builder *s, size_t key)
{
    feed_builder *f = ARENA_PUSH(b->a, t->feeds, t->feed_count);
    *f = (feed_builder){.from = s, .key = key, .driving_key = NOT_FOUND};
    return f;
}

void builder_add_ref(model_builder *b, feed_builder *f, size_t key)
{
    *ARENA_PUSH(b->a, f->refs, f->ref_count) = key;
}

payload *builder_add_payload(model_builder *b, target_builder *t, const char *suffix, names columns)
{
    for (size_t i = 0; i < t->feed_count; i++)
        t->feeds[i].from->keys[t->feeds[i].key].is_grain = true;
    payload *p = &t->target->payloads[t->target->payload_count++];
    *p = (payload){.name = arena_printf(b->a, "hd_%s%s", t->target->table, suffix),
                   .columns = columns};
    return p;
}

void builder_open_payload(model_builder *b, const feed_builder *f, payload *p)
{
    p->open = true;
    p->without_order = true;
    p->excluded = names_union(b->a, builder_key_columns(b->a, &f->from->keys[f->key]),
                              f->from->source->order_columns);
}

void builder_add_type(model_builder *b, source_builder *s, const char *column, value_format format)
{
    /* A lookup's column comes with the pivot year of its dimension's source. */
    if (s->locale.pivot_year || s->unset_pivot)
        format.pivot_year = s->locale.pivot_year;
    if (format.pivot_year == DEFAULT_PIVOT_YEAR)
        format.pivot_year = 0;
    for (size_t i = 0; i < s->source->format.column_null_count; i++)
        if (text_equal(s->column_nulls[i].column, column))
            s->column_nulls[i].typed = true;
    *ARENA_PUSH(b->a, s->types, s->source->type_count) = (typed_column){column, format};
    s->source->types = s->types;
}
