#include "common/model/model_rename.h"

#include <strings.h>

#include "common/db/sql_token.h"
#include "common/model/builder.h"
#include "common/model/identifier.h"

const char *model_rename_section_name(const char *table)
{
    return strchr(table, '_') + 1;
}

renamings model_rename_stated(arena *a, const model *m)
{
    renamings list = {0};
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        if (s->renamed_from)
            *ARENA_PUSH(a, list.items, list.count) = (renaming){true, s->renamed_from, s->name};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (t->renamed_from)
            *ARENA_PUSH(a, list.items, list.count) = (renaming){false, t->renamed_from, t->table};
    return list;
}

static bool is_name(sql_token t, const char *name)
{
    const size_t quotes = t.kind == TOKEN_NAME;
    return (t.kind == TOKEN_WORD || quotes) &&
           (size_t)(t.end - t.start) == strlen(name) + 2 * quotes &&
           strncasecmp(t.start + quotes, name, strlen(name)) == 0;
}

static bool is_dot(sql_token t)
{
    return t.kind == TOKEN_OTHER && *t.start == '.';
}

/* Replaces the name behind "stage.", and before a dot unless `keeps_qualifiers`. `*is_alias` says
 * whether it also stands alone. */
static const char *replace_source(arena *a, const model *m, const char *query, renaming r,
                                  bool keeps_qualifiers, bool *is_alias)
{
    buffer out = {0};
    const char *copied = query;
    sql_token before[2] = {{.kind = TOKEN_END}, {.kind = TOKEN_END}};
    for (sql_token t = sql_token_next(query); t.end > t.start; t = sql_token_next(t.end)) {
        const bool follows_dot = is_dot(before[0]);
        const bool is_table =
            follows_dot && (is_name(before[1], "stage") || is_name(before[1], m->stage_schema));
        const bool qualifies = !follows_dot && is_dot(sql_token_next(t.end));
        before[1] = before[0];
        before[0] = t;
        if (!is_name(t, r.from))
            continue;
        *is_alias |= !follows_dot && !qualifies;
        if (!is_table && (!qualifies || keeps_qualifiers))
            continue;
        const char *quote = t.kind == TOKEN_NAME ? "\"" : "";
        buffer_printf(&out, "%.*s%s%s%s", (int)(t.start - copied), copied, quote, r.to, quote);
        copied = t.end;
    }
    buffer_add_text(&out, copied);
    return buffer_finish(&out, a);
}

const char *model_rename_in_query(arena *a, const model *m, const char *query, const char *from,
                                  const char *to)
{
    const renaming r = {true, from, to};
    bool is_alias = false;
    const char *renamed = replace_source(a, m, query, r, false, &is_alias);
    return is_alias ? replace_source(a, m, query, r, true, &is_alias) : renamed;
}

static names with_old_name(arena *a, names list, const char *name, const char *old)
{
    names out = {0};
    for (size_t i = 0; i < list.count; i++)
        names_add(a, &out, text_equal(list.items[i], name) ? old : list.items[i]);
    return out;
}

static void rename_source_back(const model *m, source *s, renaming r)
{
    arena *a = m->arena;
    if (text_equal(s->name, r.to)) {
        s->name = r.from;
        s->renamed_from = NULL;
        s->record_source = text_equal(s->record_source, r.from) ? NULL : s->record_source;
    }
    if (!names_have(s->after, r.to))
        return;
    s->after = with_old_name(a, s->after, r.to, r.from);
    s->latest = with_old_name(a, s->latest, r.to, r.from);
    s->query = model_rename_in_query(a, m, s->query, r.to, r.from);
}

/* `kind` is the start of the name behind "hk_", as builder_auxiliary_key has it. */
static void rename_keys_back(const model *m, const char *kind, const char *name, const char *old)
{
    arena *a = m->arena;
    const char *column = identifier_hash_key(a, arena_printf(a, "%s%s", kind, name));
    for (source *s = m->sources; s < m->sources + m->source_count; s++) {
        source_key *keys = ARENA_NEW(a, source_key, s->key_count);
        for (size_t i = 0; i < s->key_count; i++) {
            keys[i] = s->keys[i];
            if (text_equal(keys[i].name, column))
                keys[i].name = identifier_hash_key(a, arena_printf(a, "%s%s", kind, old));
        }
        s->keys = keys;
    }
}

/* A hub and a dimension may share the name, so it stays beside the old one. */
static void add_personal(arena *a, source *s, const char *name, const char *old)
{
    personal_columns *lists = NULL;
    size_t count = 0;
    for (const personal_columns *p = s->personal; p < s->personal + s->personal_count; p++) {
        *ARENA_PUSH(a, lists, count) = *p;
        if (text_equal(p->name, name))
            *ARENA_PUSH(a, lists, count) = (personal_columns){old, p->columns};
    }
    s->personal = lists;
    s->personal_count = count;
}

/* A role or lookup that is called like its hub or dimension has taken that name. */
static void rename_references_back(arena *a, target *t, const target *renamed, const char *old)
{
    link_role *roles = ARENA_NEW(a, link_role, t->role_count);
    for (size_t i = 0; i < t->role_count; i++) {
        roles[i] = t->roles[i];
        if (roles[i].hub == renamed && text_equal(roles[i].name, renamed->name)) {
            t->driving_roles = with_old_name(a, t->driving_roles, renamed->name, old);
            roles[i].name = old;
        }
    }
    fact_lookup *lookups = ARENA_NEW(a, fact_lookup, t->lookup_count);
    for (size_t i = 0; i < t->lookup_count; i++) {
        lookups[i] = t->lookups[i];
        if (lookups[i].dimension == renamed && text_equal(lookups[i].name, renamed->name))
            lookups[i].name = old;
    }
    t->roles = roles;
    t->lookups = lookups;
}

static void rename_target_back(const model *m, target *t, const char *old_table)
{
    arena *a = m->arena;
    const char *old = model_rename_section_name(old_table);
    for (size_t i = 0; i < m->target_count; i++)
        rename_references_back(a, &m->targets[i], t, old);
    const bool names_things = t->kind == TARGET_HUB || t->kind == TARGET_DIMENSION;
    for (size_t i = 0; names_things && i < m->source_count; i++)
        add_personal(a, &m->sources[i], t->name, old);
    if (t->kind == TARGET_HUB || t->kind == TARGET_LINK)
        rename_keys_back(m, "", t->name, old);
    if (t->kind == TARGET_LINK)
        rename_keys_back(m, "driving_", t->name, old);
    if (t->kind == TARGET_FACT)
        rename_keys_back(m, "fact_", t->name, old);
    if (t->kind == TARGET_DIMENSION) {
        rename_keys_back(m, "dim_", t->name, old);
        rename_keys_back(m, "lookup_", t->name, old);
    }
    for (payload *p = t->payloads; p < t->payloads + t->payload_count; p++)
        p->name = arena_printf(a, "hd_%s%s", old_table, p->name + strlen("hd_") + strlen(t->table));
    t->name = old;
    t->table = old_table;
    t->hash_key = identifier_hash_key(a, old);
    t->renamed_from = NULL;
}

/* `s` may be a dated variant. */
static void finish_source(const model *m, source *s, renamings list)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].is_source)
            rename_source_back(m, s, list.items[i]);
}

static void finish_dated(const model *m, source *s, renamings list)
{
    source *dated = ARENA_NEW(m->arena, source, s->dated_count);
    for (size_t i = 0; i < s->dated_count; i++) {
        dated[i] = s->dated[i];
        dated[i].keys = s->keys;
        dated[i].personal = s->personal;
        dated[i].personal_count = s->personal_count;
        finish_source(m, &dated[i], list);
        dated[i].signature = builder_signature(m->arena, m, &dated[i]);
    }
    s->dated = dated;
}

void model_rename_back(const model *m, renamings list)
{
    for (const renaming *r = list.items; r < list.items + list.count; r++) {
        const target *t = r->is_source ? NULL : model_target(m, r->to);
        if (t)
            rename_target_back(m, &m->targets[t - m->targets], r->from);
    }
    for (source *s = m->sources; s < m->sources + m->source_count; s++) {
        finish_source(m, s, list);
        s->signature = builder_signature(m->arena, m, s);
        finish_dated(m, s, list);
    }
    for (target *t = m->targets; t < m->targets + m->target_count; t++) {
        t->hash_key = t->parent ? t->parent->hash_key : t->hash_key;
        t->key_definition = builder_key_definition(m->arena, m, t);
    }
}

/* Gives the old name. Any section of its kind that has it, or also claims it, is a mistake. */
static const char *read_old_name(config *c, const section *s)
{
    const setting *where = config_find(s, "renamed_from");
    const char *old = where ? config_name(c, where) : NULL;
    if (!old || !config_check_name(c, where->line, old))
        return NULL;
    for (const section *other = c->sections; other < c->sections + c->count; other++) {
        if (other->kind != s->kind || other->dated)
            continue;
        const setting *claim = config_find(other, "renamed_from");
        if (text_equal(other->name, old)) {
            config_fail(c, where->line, "%s is renamed from \"%s\", but the config still has %s",
                        s->title, old, other->title);
            config_hint(c, claim && other != s
                               ? "A name must be free before it is taken again. Make one rename at "
                                 "a time, with a run after each; a swap needs a third name."
                               : "Remove the old section. If the rename is done, and the old name "
                                 "is in use again, remove \"renamed_from\".");
        } else if (other != s && claim && text_equal(config_name(c, claim), old)) {
            config_fail(c, where->line, "both %s and %s are renamed from \"%s\"", s->title,
                        other->title, old);
            config_hint(c, "Only one can keep its history. Remove the other \"renamed_from\".");
        }
    }
    return old;
}

bool builder_read_old_names(model_builder *b)
{
    for (size_t i = 0; i < b->model->source_count; i++)
        b->sources[i].source->renamed_from = read_old_name(b->config, b->sources[i].section);
    for (size_t i = 0; i < b->model->target_count; i++) {
        target *t = b->targets[i].target;
        const char *old = read_old_name(b->config, b->targets[i].section);
        const int prefix = (int)(model_rename_section_name(t->table) - t->table);
        t->renamed_from = old ? arena_printf(b->a, "%.*s%s", prefix, t->table, old) : NULL;
    }
    return config_ok(b->config);
}
