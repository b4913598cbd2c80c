/* A source's hard rules: derive.<column>, where and check.<name>, and the constants in its keys.
 *
 * The expressions are PostgreSQL's, and stage/rules has the server check and evaluate them. Here
 * they are only read far enough to know that each is one expression, and which names it uses. */
#include <ctype.h>
#include <strings.h>

#include "common/db/sql_token.h"
#include "common/model/builder.h"
#include "common/model/identifier.h"

enum { MAX_CONSTANT_NAME_BYTES = 56 };

static bool is_sign(sql_token t, char sign)
{
    return t.start && t.end == t.start + 1 && *t.start == sign;
}

static bool is_word(sql_token t, const char *word)
{
    return t.kind == TOKEN_WORD && (size_t)(t.end - t.start) == strlen(word) &&
           strncasecmp(t.start, word, strlen(word)) == 0;
}

/* What keeps the text from standing between two parentheses, or NULL. */
static const char *find_fault(const char *text)
{
    int depth = 0;
    sql_token t = sql_token_next(text);
    if (t.kind == TOKEN_END)
        return "has no expression";
    for (; t.kind != TOKEN_END; t = sql_token_next(t.end)) {
        if (t.kind == TOKEN_UNCLOSED)
            return "has a quote or a comment that is not closed";
        if (is_sign(t, ';'))
            return "has a semicolon, and an expression takes none; start a comment with --";
        if (is_word(t, "select"))
            return "has a subquery, which could give another answer at a replay";
        if (is_sign(t, ',') && depth == 0)
            return "has a comma outside parentheses, and a rule is one expression";
        depth += (is_sign(t, '(') || is_sign(t, '[')) - (is_sign(t, ')') || is_sign(t, ']'));
        if (depth < 0)
            return "closes a parenthesis that is not open";
    }
    return depth > 0 ? "has a parenthesis that is not closed" : NULL;
}

/* A function, a type, a schema or the field in extract(year FROM x) is no column. */
static bool may_be_column(sql_token second_before, sql_token before, sql_token t)
{
    if (t.kind != TOKEN_NAME && (t.kind != TOKEN_WORD || isdigit((unsigned char)*t.start)))
        return false;
    const sql_token after = sql_token_next(t.end);
    if (is_sign(after, '(') || is_sign(after, '.') || *after.start == '\'')
        return false;
    if (is_sign(before, ':') && is_sign(second_before, ':'))
        return false;
    return !is_word(before, "as") && !(is_sign(before, '(') && is_word(second_before, "extract"));
}

static const char *name_of(arena *a, sql_token t)
{
    const size_t length = (size_t)(t.end - t.start);
    if (t.kind == TOKEN_NAME)
        return arena_copy_bytes(a, t.start + 1, length - 2);
    char *name = arena_copy_bytes(a, t.start, length);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

static names find_names(arena *a, const char *text)
{
    names found = {0};
    sql_token second_before = {0};
    sql_token before = {0};
    for (sql_token t = sql_token_next(text); t.end > t.start; t = sql_token_next(t.end)) {
        if (may_be_column(second_before, before, t))
            names_add_new(a, &found, name_of(a, t));
        second_before = before;
        before = t;
    }
    return found;
}

static hard_rule read_rule(model_builder *b, source_builder *s, const setting *where,
                           rule_kind kind)
{
    hard_rule rule = {.kind = kind,
                      .key = arena_printf(b->a, "%s%s", where->key, where->subject),
                      .expression = where->value,
                      .place = config_place(b->config, where->line)};
    const char *fault = find_fault(where->value);
    if (fault) {
        config_fail(b->config, where->line, "\"%s\" %s", rule.key, fault);
        return rule;
    }
    rule.names = find_names(b->a, where->value);
    if (kind != RULE_DERIVE)
        return rule;
    rule.column = builder_column_name(b, s, where->subject);
    if (names_have(s->source->derived_columns, rule.column))
        config_fail(b->config, where->line, "the column \"%s\" is derived twice", rule.column);
    names_add(b->a, &s->source->derived_columns, rule.column);
    builder_check_column(b, s, where->line, rule.column);
    return rule;
}

/* So the order of the rules never decides what a name means, and a dated section, whose own rules
 * come last, needs no order. */
static void check_names(model_builder *b, const source_builder *s, const hard_rule *rule, int line)
{
    const source *from = s->source;
    for (const hard_rule *below = rule + 1; !s->undated && below < from->rules + from->rule_count;
         below++) {
        if (!below->column || !names_have(rule->names, below->column))
            continue;
        config_fail(b->config, line, "\"%s\" reads \"%s\", which is derived further down",
                    rule->key, below->column);
        config_hint(
            b->config,
            "Move it below \"%s\". To keep the file's own value too, derive the new one under another name.",
            below->key);
    }
    for (size_t i = 0; i < from->format.alias_count; i++)
        for (size_t n = 0; n < rule->names.count; n++)
            if (names_have(from->format.aliases[i].headers, rule->names.items[n]) &&
                !names_have(from->derived_columns, rule->names.items[n]))
                builder_check_column(b, s, line, rule->names.items[n]);
}

void builder_read_rules(model_builder *b, source_builder *s)
{
    static const char *const KEYS[] = {
        [RULE_DERIVE] = "derive.", [RULE_WHERE] = "where", [RULE_CHECK] = "check."};
    hard_rule *rules = ARENA_NEW(b->a, hard_rule, s->section->count);
    s->source->rules = rules;
    int *lines = ARENA_NEW(b->a, int, s->section->count);
    for (const setting *at = s->section->settings; at < s->section->settings + s->section->count;
         at++)
        for (rule_kind kind = RULE_DERIVE; kind <= RULE_CHECK; kind++)
            if (text_equal(at->key, KEYS[kind])) {
                lines[s->source->rule_count] = at->line;
                rules[s->source->rule_count++] = read_rule(b, s, at, kind);
            }
    for (size_t i = 0; i < s->source->rule_count; i++)
        check_names(b, s, &rules[i], lines[i]);
    /* What is derived today need not have been delivered in the past. */
    s->source->computed_columns = names_union(
        b->a, s->source->derived_columns, s->undated ? s->undated->derived_columns : (names){0});
}

/* const_crm_id for 'CRM' beside the one column id. Anything less plain gets a digest, so that no
 * two share a name. */
static const char *constant_name(arena *a, const char *value, names beside)
{
    const bool is_plain = !value[strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")];
    char *name = beside.count == 0 ? arena_printf(a, "const_%s", value)
                                   : arena_printf(a, "const_%s_%s", value, beside.items[0]);
    if (!is_plain || beside.count > 1 || strlen(name) > MAX_CONSTANT_NAME_BYTES)
        return arena_printf(
            a, "const_%s",
            text_digest(a, arena_printf(a, "%s\n%s", value, names_join(a, beside, ","))));
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

const char *builder_add_constant(model_builder *b, source_builder *s, const setting *where,
                                 const char *value, names beside)
{
    if (!value[strspn(value, " \t")])
        config_fail(b->config, where->line, "\"%s%s\" has an empty constant", where->key,
                    where->subject);
    const char *column = constant_name(b->a, value, beside);
    if (names_have(s->source->derived_columns, column))
        config_fail(b->config, where->line, "the constant '%s' needs the name of derive.%s", value,
                    column);
    if (model_constant(s->source, column))
        return column;
    *ARENA_PUSH(b->a, s->constants, s->source->constant_count) =
        (key_constant){column, value, beside};
    s->source->constants = s->constants;
    names_add(b->a, &s->source->computed_columns, column);
    return column;
}
