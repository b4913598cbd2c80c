/* A query as a read setting: only its tokens count. */
#include <strings.h>

#include "common/db/sql_token.h"
#include "common/settings/read_settings_parts.h"

static bool is_last(sql_token t)
{
    return t.kind == TOKEN_END || t.kind == TOKEN_UNCLOSED;
}

static bool is_one_of(sql_token t, const char *signs)
{
    return t.end == t.start + 1 && strchr(signs, *t.start);
}

static const char *gap_between(sql_token left, sql_token right)
{
    /* PostgreSQL joins two strings only across a line end. */
    if (left.end[-1] == '\'' && *right.start == '\'')
        return "\n";
    if (is_one_of(left, "([") || is_one_of(right, ",)];"))
        return "";
    return right.start > left.end || is_one_of(left, ",") ? " " : "";
}

const char *read_settings_query(arena *a, const char *query)
{
    buffer text = {0};
    size_t body = 0;
    sql_token before = {0};
    sql_token t = sql_token_next(query);
    for (; !is_last(t); before = t, t = sql_token_next(t.end)) {
        if (before.start)
            buffer_add_text(&text, gap_between(before, t));
        buffer_add(&text, t.start, (size_t)(t.end - t.start));
        if (!is_one_of(t, ";"))
            body = text.length;
    }
    text.length = body;
    const char *tidy = buffer_finish(&text, a);
    return t.kind == TOKEN_UNCLOSED || body == 0 ? query : tidy;
}

bool read_settings_same_query(const char *x, const char *y)
{
    sql_token left = sql_token_next(x);
    sql_token right = sql_token_next(y);
    while (!is_last(left) && left.end - left.start == right.end - right.start) {
        const size_t length = (size_t)(left.end - left.start);
        const int order = left.kind == TOKEN_WORD ? strncasecmp(left.start, right.start, length)
                                                  : strncmp(left.start, right.start, length);
        if (order != 0)
            return false;
        left = sql_token_next(left.end);
        right = sql_token_next(right.end);
    }
    return strcmp(left.start, right.start) == 0;
}
