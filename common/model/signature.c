/* What a finished model is compared by: each target's key definition and each source's
 * signature. Both are stored in the ledger, so their spelling must never change. */
#include "common/db/sql_token.h"
#include "common/model/builder.h"
#include "common/model/identifier.h"

static const char *yes_no(bool yes)
{
    return yes ? "yes" : "no";
}

static void add_fact(arena *a, names *facts, const char *topic, const char *value)
{
    names_add(a, facts, arena_printf(a, "%s = %s", topic, value && *value ? value : "none"));
}

static const char *column_text(arena *a, const source *s, const char *column)
{
    const value_type type = model_type(s, column);
    return type == TYPE_TEXT ? column : arena_printf(a, "%s %s", column, value_type_name(type));
}

static const char *key_text(arena *a, const source *s, size_t index)
{
    const source_key *key = &s->keys[index];
    names parts = {0};
    for (size_t i = 0; i < key->part_count; i++)
        names_add(a, &parts,
                  arena_printf(a, "%s%s", column_text(a, s, key->parts[i].column),
                               key->parts[i].exact ? " exact" : ""));
    return names_join(a, parts, ", ");
}

static const char *order_text(arena *a, const source *s)
{
    names columns = {0};
    for (size_t i = 0; i < s->order_columns.count; i++)
        names_add(a, &columns, column_text(a, s, s->order_columns.items[i]));
    return names_join(a, columns, ", ");
}

static const char *roles_text(arena *a, const target *link)
{
    names roles = {0};
    for (size_t i = 0; i < link->role_count; i++) {
        const link_role *role = &link->roles[i];
        const bool plain = strcmp(role->name, role->hub->name) == 0;
        names_add(a, &roles,
                  plain ? role->name : arena_printf(a, "%s: %s", role->name, role->hub->name));
    }
    return names_join(a, roles, ", ");
}

static const char *lookups_text(arena *a, const feed *f)
{
    names lookups = {0};
    for (size_t i = 0; i < f->target->lookup_count; i++) {
        const fact_lookup *lookup = &f->target->lookups[i];
        names_add(a, &lookups,
                  arena_printf(a, "%s (%s: %s at %s)", lookup->name, lookup->dimension->name,
                               key_text(a, f->source, f->refs[i]),
                               lookup->at ? column_text(a, f->source, lookup->at) : "extract_dts"));
    }
    return names_join(a, identifier_sorted(a, lookups), ", ");
}

static const char *satellites_text(arena *a, const target *pit)
{
    names satellites = {0};
    for (size_t i = 0; i < pit->satellite_count; i++)
        names_add(a, &satellites, pit->satellites[i]->name);
    return names_join(a, identifier_sorted(a, satellites), ", ");
}

static const char *path_text(arena *a, const target *bridge)
{
    names hops = {0};
    for (size_t i = 0; i < bridge->hop_count; i++) {
        const bridge_hop *hop = &bridge->hops[i];
        names_add(a, &hops,
                  arena_printf(a, "%s (%s to %s)", hop->link->name,
                               hop->link->roles[hop->from_role].name,
                               hop->link->roles[hop->to_role].name));
    }
    return names_join(a, hops, ", ");
}

/* The facts that hold whichever source feeds the target. */
static void add_target_facts(arena *a, names *facts, const target *t)
{
    if (t->parent)
        add_fact(a, facts, "parent", t->parent->table);
    switch (t->kind) {
    case TARGET_HUB:
    case TARGET_DIMENSION:
    case TARGET_FACT:
        add_fact(a, facts, "key", names_join(a, t->key_columns, ", "));
        add_fact(a, facts, "key_case", t->key_case == KEY_CASE_EXACT ? "exact" : "fold");
        break;
    case TARGET_LINK:
        add_fact(a, facts, "hubs", roles_text(a, t));
        add_fact(a, facts, "child", names_join(a, t->key_columns, ", "));
        add_fact(a, facts, "non-historized", yes_no(t->payload_count > 0));
        break;
    case TARGET_SATELLITE:
        add_fact(a, facts, "multi_active", yes_no(t->multi_active));
        add_fact(a, facts, "effectivity", yes_no(t->payload_count == 0));
        if (t->payload_count == 0 && t->parent)
            add_fact(a, facts, "driving_key", names_join(a, t->parent->driving_roles, ", "));
        break;
    case TARGET_PIT:
        add_fact(a, facts, "satellites", satellites_text(a, t));
        break;
    case TARGET_BRIDGE:
        add_fact(a, facts, "path", path_text(a, t));
        break;
    }
}

static void add_feed_facts(arena *a, names *facts, const feed *f)
{
    const source *s = f->source;
    const target *t = f->target;
    if (t->kind == TARGET_HUB) {
        for (size_t i = 0; i < f->ref_count; i++)
            add_fact(a, facts, arena_printf(a, "%s from %s", s->keys[f->refs[i]].name, s->name),
                     key_text(a, s, f->refs[i]));
        return;
    }
    add_fact(a, facts, arena_printf(a, "key from %s", s->name), key_text(a, s, f->key));
    if (t->kind == TARGET_LINK)
        return;
    add_fact(a, facts, "source", s->name);
    add_fact(a, facts, "order_by", order_text(a, s));
    if (t->kind == TARGET_FACT)
        add_fact(a, facts, "lookups", lookups_text(a, f));
}

static names hash_facts(arena *a, const model *m)
{
    names facts = {0};
    add_fact(a, &facts, "hash", HASH_ALGORITHM_NAMES[m->hash.algorithm]);
    add_fact(a, &facts, "hash_rules", HASH_RULES_NAMES[m->hash.rules]);
    return facts;
}

/* So that neither layout nor comments count. */
static const char *tokens_of(arena *a, const char *expression)
{
    names tokens = {0};
    for (sql_token t = sql_token_next(expression); t.end > t.start; t = sql_token_next(t.end))
        names_add(a, &tokens, arena_copy_bytes(a, t.start, (size_t)(t.end - t.start)));
    return names_join(a, tokens, " ");
}

/* The rules behind a key's derived columns, and behind those that they read. A new dated section
 * changes the topic: with it the user says that the rule was meant to change from then on. */
static void add_rule_facts(arena *a, names *facts, const source *s, size_t key)
{
    const char *period =
        s->dated_count > 0
            ? arena_printf(a, " after %s", clock_brief(a, s->dated[s->dated_count - 1].until))
            : "";
    names columns = builder_key_columns(a, &s->keys[key]);
    for (size_t i = 0; i < columns.count; i++)
        for (const hard_rule *rule = s->rules; rule < s->rules + s->rule_count; rule++) {
            if (!text_equal(rule->column, columns.items[i]))
                continue;
            columns = names_union(a, columns, rule->names);
            names_add_new(a, facts,
                          arena_printf(a, "%s of %s%s = %s", rule->key, s->name, period,
                                       tokens_of(a, rule->expression)));
        }
}

names builder_key_definition(arena *a, const model *m, const target *t)
{
    names facts = hash_facts(a, m);
    add_target_facts(a, &facts, t);
    for (size_t i = 0; i < t->feed_count; i++) {
        const feed *f = t->feeds[i];
        add_feed_facts(a, &facts, f);
        add_rule_facts(a, &facts, f->source, f->key);
        for (size_t r = 0; r < f->ref_count; r++)
            add_rule_facts(a, &facts, f->source, f->refs[r]);
    }
    return facts;
}

/* The length comes first, or ("ab", "c") and ("a", "bc") would be signed alike. */
static void sign(buffer *b, const char *text)
{
    buffer_printf(b, "%zu:%s", text ? strlen(text) + 1 : 0, text ? text : "");
}

static void sign_all(buffer *b, names list)
{
    for (size_t i = 0; i < list.count; i++)
        sign(b, list.items[i]);
    buffer_add_text(b, ";");
}

/* Only what is set, so that a config without these keys keeps the signature that it has had. */
static void sign_optional_format(buffer *b, const file_format *f)
{
    if (f->kind != FILE_BY_NAME || f->member || f->sheet || f->convert) {
        buffer_printf(b, "kind %d;", (int)f->kind);
        sign(b, f->member);
        sign(b, f->sheet);
        sign(b, f->convert);
    }
    if (f->long_delimiter) {
        sign(b, "delimiter");
        sign(b, f->long_delimiter);
    }
    if (f->comment) {
        sign(b, "comment");
        sign(b, f->comment);
    }
    if (f->extra_header_lines > 0 || f->footer_lines > 0)
        buffer_printf(b, "lines %zu %zu;", f->extra_header_lines, f->footer_lines);
    for (size_t i = 0; i < f->column_null_count; i++) {
        buffer_printf(b, "null %s;", f->column_nulls[i].column);
        sign_all(b, f->column_nulls[i].words);
    }
    for (size_t i = 0; i < f->pin_count; i++) {
        buffer_printf(b, "header %s;", f->pins[i].column);
        sign(b, f->pins[i].label);
    }
}

static void sign_format(buffer *b, const file_format *f)
{
    buffer_printf(b, "format %d %d %d %d %d %d %d %zu;", f->delimiter, f->quote, f->escape,
                  f->has_header, (int)f->trim, f->pad_short_rows, (int)f->total_rows,
                  f->skip_lines);
    sign(b, f->encoding);
    sign(b, f->trailer);
    sign_all(b, f->columns);
    sign_all(b, f->null_words);
    for (size_t i = 0; i < f->width_count; i++)
        buffer_printf(b, "width %zu;", f->widths[i]);
    for (size_t i = 0; i < f->alias_count; i++) {
        sign(b, f->aliases[i].column);
        sign_all(b, f->aliases[i].headers);
    }
    sign_optional_format(b, f);
}

static void sign_feed(arena *a, buffer *b, const feed *f)
{
    const target *t = f->target;
    names facts = {0};
    add_target_facts(a, &facts, t);
    add_feed_facts(a, &facts, f);
    buffer_printf(b, "feed %s %d %d %zu %zu;", t->table, (int)t->key_case, (int)t->no_match, f->key,
                  f->driving_key);
    sign_all(b, facts);
    for (size_t i = 0; i < t->payload_count; i++) {
        sign(b, yes_no(t->payloads[i].open));
        sign_all(b, t->payloads[i].columns);
        sign_all(b, t->payloads[i].excluded);
    }
}

const char *builder_signature(arena *a, const model *m, const source *s)
{
    buffer b = {0};
    sign_all(&b, hash_facts(a, m));
    sign(&b, yes_no(s->full));
    sign(&b, s->order_by ? names_join(a, s->order_columns, ", ") : NULL);
    sign(&b, s->delete_column);
    sign(&b, s->delete_value);
    sign_all(&b, s->optional);
    sign_format(&b, &s->format);
    for (size_t i = 0; i < s->type_count; i++) {
        const value_format *format = &s->types[i].format;
        buffer_printf(&b, "type %s %d %d;", s->types[i].column, (int)format->type,
                      format->decimal_mark);
        sign(&b, format->pattern);
        sign(&b, format->zone ? timezone_name(format->zone) : NULL);
        if (format->pivot_year)
            buffer_printf(&b, "pivot %d;", format->pivot_year);
    }
    if (s->record_source) {
        sign(&b, "record_source");
        sign(&b, s->record_source);
    }
    for (size_t i = 0; i < s->rule_count; i++) {
        sign(&b, s->rules[i].key);
        sign(&b, s->rules[i].expression);
    }
    for (size_t i = 0; i < s->key_count; i++)
        buffer_printf(&b, "key %s %d %s;", s->keys[i].name, s->keys[i].is_grain, key_text(a, s, i));
    for (size_t i = 0; i < s->feed_count; i++)
        sign_feed(a, &b, &s->feeds[i]);
    return text_digest(a, buffer_finish(&b, a));
}
