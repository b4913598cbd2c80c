/* The lexer knows PostgreSQL's strings, quoted names and comments, so that it never looks inside
 * one. Everything else is a word or a single character. */
#include "stage/query_text.h"

#include <strings.h>

#include "common/sql.h"

typedef enum { TOKEN_END, TOKEN_UNCLOSED, TOKEN_WORD, TOKEN_NAME, TOKEN_OTHER } token_kind;

typedef struct {
    token_kind kind;
    const char *start;
    const char *end;
} token;

/* The words that can follow a table which has no alias. */
static const char *const CLAUSE_WORDS[] = {
    "cross", "except",      "fetch", "for",   "full",    "group",  "having", "inner",
    "join",  "intersect",   "left",  "limit", "natural", "offset", "on",     "order",
    "right", "tablesample", "union", "using", "where",   "window",
};

static bool starts_word(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (unsigned char)c > 127;
}

static const char *word_end(const char *at, bool with_dollar)
{
    while (starts_word(*at) || (*at >= '0' && *at <= '9') || (with_dollar && *at == '$'))
        at++;
    return at;
}

/* These give the place behind what starts at `at`, or NULL if it is never closed. */

static const char *comment_end(const char *at)
{
    for (size_t depth = 0; *at;) {
        const bool opens = at[0] == '/' && at[1] == '*';
        const bool closes = at[0] == '*' && at[1] == '/';
        at += opens || closes ? 2 : 1;
        depth = depth + opens - closes;
        if (depth == 0)
            return at;
    }
    return NULL;
}

static const char *quote_end(const char *at, bool backslashes)
{
    const char quote = *at++;
    for (; *at; at++) {
        if (at[1] && ((backslashes && *at == '\\') || (*at == quote && at[1] == quote)))
            at++;
        else if (*at == quote)
            return at + 1;
    }
    return NULL;
}

/* A dollar sign that starts no tag, as in $1, is a token by itself. */
static const char *dollar_end(const char *at)
{
    const char *last = starts_word(at[1]) ? word_end(at + 1, false) : at + 1;
    if (*last != '$')
        return at + 1;
    const size_t length = (size_t)(last + 1 - at);
    for (const char *next = last + 1; (next = strchr(next, '$')); next++)
        if (strncmp(next, at, length) == 0)
            return next + length;
    return NULL;
}

static const char *space_end(const char *at)
{
    while (at) {
        at += strspn(at, " \t\r\n\f\v");
        if (at[0] == '-' && at[1] == '-')
            at += strcspn(at, "\r\n");
        else if (at[0] == '/' && at[1] == '*')
            at = comment_end(at);
        else
            break;
    }
    return at;
}

static token next_token(const char *from)
{
    const char *at = space_end(from);
    token t = {TOKEN_OTHER, at, NULL};
    if (!at)
        t.end = NULL;
    else if (!*at)
        t = (token){TOKEN_END, at, at};
    else if (*at == '\'')
        t.end = quote_end(at, false);
    else if ((*at == 'e' || *at == 'E') && at[1] == '\'')
        t.end = quote_end(at + 1, true);
    else if (*at == '"')
        t = (token){TOKEN_NAME, at, quote_end(at, false)};
    else if (starts_word(*at))
        t = (token){TOKEN_WORD, at, word_end(at, true)};
    else
        t.end = *at == '$' ? dollar_end(at) : at + 1;
    return t.end ? t : (token){TOKEN_UNCLOSED, from, from};
}

static bool is_sign(token t, char sign)
{
    return t.kind == TOKEN_OTHER && *t.start == sign;
}

static bool is_name(token t, const char *name)
{
    const size_t quotes = t.kind == TOKEN_NAME;
    const size_t length = strlen(name);
    return (t.kind == TOKEN_WORD || t.kind == TOKEN_NAME) &&
           (size_t)(t.end - t.start) == length + 2 * quotes &&
           strncasecmp(t.start + quotes, name, length) == 0;
}

static bool is_keyword(token t, const char *word)
{
    return t.kind == TOKEN_WORD && is_name(t, word);
}

const char *query_text_body(arena *a, const char *query, dv_error *err)
{
    const char *end = query;
    const char *fault = NULL;
    bool ended = false;
    ptrdiff_t depth = 0;
    for (token t = next_token(query); !fault && t.kind != TOKEN_END; t = next_token(t.end)) {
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

static bool is_alias(token t)
{
    for (size_t i = 0; i < COUNT_OF(CLAUSE_WORDS); i++)
        if (is_keyword(t, CLAUSE_WORDS[i]))
            return false;
    return t.kind == TOKEN_WORD || t.kind == TOKEN_NAME;
}

/* The source that `schema` and the tokens behind it name, and its token; or NOT_FOUND. */
static size_t match_source(const stage_names *stage, token schema, token *name)
{
    if (!is_name(schema, "stage") && !is_name(schema, stage->schema))
        return NOT_FOUND;
    const token dot = next_token(schema.end);
    *name = next_token(dot.end);
    for (size_t i = 0; is_sign(dot, '.') && i < stage->sources.count; i++)
        if (is_name(*name, stage->sources.items[i]))
            return i;
    return NOT_FOUND;
}

/* As above, also with a database's name in front. */
static size_t match_table(const stage_names *stage, token first, token *name)
{
    const size_t found = match_source(stage, first, name);
    if (found != NOT_FOUND || (first.kind != TOKEN_WORD && first.kind != TOKEN_NAME))
        return found;
    const token dot = next_token(first.end);
    return is_sign(dot, '.') ? match_source(stage, next_token(dot.end), name) : NOT_FOUND;
}

/* The spaces keep the new names from running into their neighbours. */
static void add_table(buffer *out, const char *table, const char *name, token before, token behind)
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
    token before = {TOKEN_END, body, body};
    for (token t = next_token(body); t.kind > TOKEN_UNCLOSED; before = t, t = next_token(t.end)) {
        token name = t;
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
                  next_token(name.end));
        copied = name.end;
        t = name;
    }
    buffer_add_text(&out, copied);
    return buffer_finish(&out, a);
}
