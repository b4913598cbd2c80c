#include "stage/lineage/query_words.h"

#include <ctype.h>

#include "common/db/sql_token.h"

bool word_is(query_words w, size_t at, const char *text)
{
    return at < w.count && !w.items[at].is_no_keyword && strcmp(w.items[at].text, text) == 0;
}

bool word_is_among(query_words w, size_t at, const char *const *texts)
{
    while (*texts && !word_is(w, at, *texts))
        texts++;
    return *texts != NULL;
}

/* A type's second word would be taken for a column or an alias. */
static bool continues_type(query_words w, const char *next)
{
    return (word_is(w, w.count - 1, "character") && text_equal(next, "varying")) ||
           (word_is(w, w.count - 1, "double") && text_equal(next, "precision"));
}

query_words query_words_split(arena *a, const char *query)
{
    query_words w = {0};
    for (sql_token t = sql_token_next(query); t.end > t.start; t = sql_token_next(t.end)) {
        const size_t quote = t.kind == TOKEN_NAME;
        char *text = arena_copy_bytes(a, t.start + quote, (size_t)(t.end - t.start) - 2 * quote);
        for (char *at = text; !quote && *at; at++)
            *at = (char)tolower((unsigned char)*at);
        const bool is_name = quote || (t.kind == TOKEN_WORD && !isdigit((unsigned char)*text));
        const bool is_no_keyword = quote || (is_name && word_is(w, w.count - 1, "."));
        if (is_no_keyword || !continues_type(w, text))
            *ARENA_PUSH(a, w.items, w.count) =
                (query_word){.text = text, .is_name = is_name, .is_no_keyword = is_no_keyword};
    }
    return w;
}

bool word_is_name(query_words w, size_t at)
{
    return at < w.count && w.items[at].is_name;
}

bool word_is_set_operator(query_words w, size_t at)
{
    return word_is(w, at, "union") || word_is(w, at, "intersect") || word_is(w, at, "except");
}

bool word_is_column(query_words w, size_t at)
{
    static const char *const NO_COLUMNS[] = {
        "as", "array", "null", "true", "false", "current_date", "current_timestamp", NULL};
    if (!word_is_name(w, at) || word_is_among(w, at, NO_COLUMNS))
        return false;
    const bool is_type =
        word_is(w, at - 1, ":") || (at + 1 < w.count && *w.items[at + 1].text == '\'');
    return !is_type && !word_is(w, at + 1, "(") && !word_is(w, at + 1, ".") &&
           !word_is(w, at - 1, "as");
}

bool word_ends_list(query_words w, size_t at)
{
    return at >= w.count || word_is(w, at, ")") || word_is_set_operator(w, at) ||
           (word_is(w, at, "from") && !word_is(w, at - 1, "distinct"));
}

size_t word_skip(query_words w, size_t at)
{
    int depth = 0;
    do {
        depth +=
            word_is(w, at, "(") + word_is(w, at, "[") - word_is(w, at, ")") - word_is(w, at, "]");
        at++;
    } while (depth > 0 && at < w.count);
    return at;
}

size_t word_item_end(query_words w, size_t at)
{
    while (!word_ends_list(w, at) && !word_is(w, at, ","))
        at = word_skip(w, at);
    return at;
}

names word_name_list(arena *a, query_words w, size_t open)
{
    names list = {0};
    if (!word_is(w, open, "("))
        return list;
    for (size_t at = open + 1; at < w.count && !word_is(w, at, ")"); at = word_skip(w, at))
        if (word_is_name(w, at) && (at == open + 1 || word_is(w, at - 1, ",")))
            names_add(a, &list, w.items[at].text);
    return list;
}
