#include "stage/fetch/query_text.h"

#include <strings.h>

#include "common/db/sql.h"
#include "common/db/sql_token.h"

/* The words that can follow a table which has no alias. */
static const char *const CLAUSE_WORDS[] = {
    "cross", "except",      "fetch", "for",   "full",    "group",  "having", "inner",
    "join",  "intersect",   "left",  "limit", "natural", "offset", "on",     "order",
    "right", "tablesample", "union", "using", "where",   "window",
};

static bool is_sign(sql_token t, char sign)
{
    return t.kind == TOKEN_OTHER && *t.start == sign;
}

static bool is_name(sql_token t, const char *name)
{
    const size_t quotes = t.kind == TOKEN_NAME;
    const size_t length = strlen(name);
    return (t.kind == TOKEN_WORD || t.kind == TOKEN_NAME) &&
           (size_t)(t.end - t.start) == length + 2 * quotes &&
           strncasecmp(t.start + quotes, name, length) == 0;
}

static bool is_keyword(sql_token t, const char *word)
{
    return t.kind == TOKEN_WORD && is_name(t, word);
}

const char *query_text_body(arena *a, const char *query, dv_error *err)
{
    const char *end = query;
    const char *fault = NULL;
    bool ended = false;
    ptrdiff_t depth = 0;
    for (sql_token t = sql_token_next(query); !fault && t.kind != TOKEN_END;
         t = sql_token_next(t.end)) {
        depth += is_sign(t, '(') - is_sign(t, ')');
        if (t.kind == TOKEN_UNCLOSED)
            fault = "has a quote or comment that is never closed";
        else if (is_sign(t, ';'))
            ended = true;
        else if (ended)
            fault = "has more than one statement";
        else if (depth < 0)
            break;
        else
            end = t.end;
    }
    if (!fault && depth != 0)
        fault = "has a parenthesis without its partner";
    if (!fault && end == query)
        fault = "is empty";
    if (!fault)
        return arena_copy_bytes(a, query, (size_t)(end - query));
    error_set(err, DV_USAGE, "the query %s", fault);
    return NULL;
}

static bool is_alias(sql_token t)
{
    for (size_t i = 0; i < COUNT_OF(CLAUSE_WORDS); i++)
        if (is_keyword(t, CLAUSE_WORDS[i]))
            return false;
    return t.kind == TOKEN_WORD || t.kind == TOKEN_NAME;
}

/* The source that `schema` and the tokens behind it name, and its token; or NOT_FOUND. */
static size_t match_source(const stage_names *stage, sql_token schema, sql_token *name)
{
    if (!is_name(schema, "stage") && !is_name(schema, stage->schema))
        return NOT_FOUND;
    const sql_token dot = sql_token_next(schema.end);
    *name = sql_token_next(dot.end);
    for (size_t i = 0; is_sign(dot, '.') && i < stage->sources.count; i++)
        if (is_name(*name, stage->sources.items[i]))
            return i;
    return NOT_FOUND;
}

/* As above, also with a database's name in front. */
static size_t match_table(const stage_names *stage, sql_token first, sql_token *name)
{
    const size_t found = match_source(stage, first, name);
    if (found != NOT_FOUND || (first.kind != TOKEN_WORD && first.kind != TOKEN_NAME))
        return found;
    const sql_token dot = sql_token_next(first.end);
    return is_sign(dot, '.') ? match_source(stage, sql_token_next(dot.end), name) : NOT_FOUND;
}

/* The spaces keep the new names from running into their neighbours. */
static void add_table(buffer *out, const char *table, const char *name, sql_token before,
                      sql_token behind)
{
    if (is_sign(behind, '.'))
        buffer_printf(out, " %s ", name);
    else if (is_alias(behind) || is_keyword(before, "table"))
        buffer_printf(out, " %s ", table);
    else
        buffer_printf(out, " %s AS %s ", table, name);
}

const char *query_text_redirect(arena *a, const char *body, const stage_names *stage, dv_error *err)
{
    buffer out = {0};
    const char *copied = body;
    sql_token before = {TOKEN_END, body, body};
    for (sql_token t = sql_token_next(body); t.kind > TOKEN_UNCLOSED;
         before = t, t = sql_token_next(t.end)) {
        sql_token name = t;
        const size_t found = match_table(stage, t, &name);
        if (found == NOT_FOUND)
            continue;
        const char *source = stage->sources.items[found];
        if (!stage->tables.items[found]) {
            buffer_free(&out);
            error_set(err, DV_USAGE, "the query reads stage.%s, which \"after\" does not name",
                      source);
            error_hint(err, "Add %s to \"after\".", source);
            return NULL;
        }
        buffer_add(&out, copied, (size_t)(t.start - copied));
        add_table(&out, stage->tables.items[found], sql_quote(a, source), before,
                  sql_token_next(name.end));
        copied = name.end;
        t = name;
    }
    buffer_add_text(&out, copied);
    return buffer_finish(&out, a);
}
