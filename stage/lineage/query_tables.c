#include "stage/lineage/query_tables.h"

static bool ends_from(query_words w, size_t at)
{
    static const char *const CLAUSES[] = {"where", "group",  "having", "window", "order",
                                          "limit", "offset", "fetch",  NULL};
    return word_ends_list(w, at) || word_is_among(w, at, CLAUSES);
}

static bool is_alias(query_words w, size_t at)
{
    static const char *const JOINING[] = {"on",    "using", "join",  "inner",   "left",
                                          "right", "full",  "cross", "natural", NULL};
    return word_is_name(w, at) && !ends_from(w, at) && !word_is_among(w, at, JOINING);
}

static void read_from(arena *a, query_words w, size_t first, query_tables *out);

static void read_table(arena *a, query_words w, size_t first, query_tables *out)
{
    static const char *const QUERIES[] = {"select", "with", "table", NULL};
    first += word_is(w, first, "lateral") || word_is(w, first, "only");
    while (word_is(w, first + 1, "."))
        first += 2;
    if (first >= w.count)
        return;
    query_table t = {.kind = FROM_NAMED, .first = first, .end = word_skip(w, first), .name = first};
    if (word_is(w, first, "(")) {
        t.kind = word_is(w, first + 1, "values") ? FROM_VALUES : FROM_SUBQUERY;
        if (t.kind == FROM_SUBQUERY && !word_is_among(w, first + 1, QUERIES))
            read_from(a, w, first + 1, out); /* a join in parentheses */
    } else if (word_is(w, t.end, "(")) {
        t.kind = FROM_FUNCTION;
        t.end = word_skip(w, t.end);
    }
    size_t alias = t.end + (word_is(w, t.end + 1, "ordinality") ? 2 : 0);
    alias += word_is(w, alias, "as");
    if (is_alias(w, alias)) {
        t.name = alias;
        t.columns = word_name_list(a, w, alias + 1);
    }
    *ARENA_PUSH(a, out->items, out->count) = t;
}

static void read_from(arena *a, query_words w, size_t first, query_tables *out)
{
    for (size_t at = first; !ends_from(w, at); at = word_skip(w, at))
        if (at == first || word_is(w, at - 1, ",") || word_is(w, at - 1, "join"))
            read_table(a, w, at, out);
}

query_tables query_tables_find(arena *a, query_words w)
{
    query_tables found = {0};
    for (size_t select = 0; select < w.count; select++) {
        if (!word_is(w, select, "select"))
            continue;
        size_t at = select;
        while (!word_ends_list(w, at))
            at = word_skip(w, at);
        if (word_is(w, at, "from"))
            read_from(a, w, at + 1, &found);
    }
    return found;
}
