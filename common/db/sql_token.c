#include "common/db/sql_token.h"

#include <stdbool.h>
#include <string.h>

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

sql_token sql_token_next(const char *from)
{
    const char *at = space_end(from);
    sql_token t = {TOKEN_OTHER, at, NULL};
    if (!at)
        t.end = NULL;
    else if (!*at)
        t = (sql_token){TOKEN_END, at, at};
    else if (*at == '\'')
        t.end = quote_end(at, false);
    else if ((*at == 'e' || *at == 'E') && at[1] == '\'')
        t.end = quote_end(at + 1, true);
    else if (*at == '"')
        t = (sql_token){TOKEN_NAME, at, quote_end(at, false)};
    else if (starts_word(*at))
        t = (sql_token){TOKEN_WORD, at, word_end(at, true)};
    else
        t.end = *at == '$' ? dollar_end(at) : at + 1;
    return t.end ? t : (sql_token){TOKEN_UNCLOSED, from, from};
}
