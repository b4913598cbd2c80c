#include "stage/erase/query_columns.h"

#include <ctype.h>

#include "common/db/sql_token.h"

typedef struct {
    const char *input; /* NULL for any input, and for a subquery's result */
    const char *column;
} column_ref;

typedef struct {
    column_ref from;
    const char *result;
    flow_kind kind;
    const char *sole_table; /* what its SELECT reads, if that is one named table; or NULL */
} column_flow;

typedef struct {
    column_ref left;
    column_ref right;
} column_join;

struct query_columns {
    column_flow *flows;
    size_t flow_count;
    column_join *joins;
    size_t join_count;
    column_ref *tested;
    size_t tested_count;
    names starred; /* inputs whose columns all pass under their own names */
};

typedef struct {
    const char *text; /* a name in lower case or without its quotes, or a sign */
    bool is_name;
    bool is_no_keyword; /* it is quoted, or a name behind a dot */
    bool is_selected;   /* it is in a select list */
} word;

typedef struct {
    arena *a;
    names inputs;
    word *words;
    size_t count;
    key_values aliases;
    query_columns *out;
} query_parser;

/* Whether that keyword or sign is there. A position before the first word has wrapped round, and so
 * is no word either. */
static bool is(const query_parser *p, size_t at, const char *text)
{
    return at < p->count && !p->words[at].is_no_keyword && strcmp(p->words[at].text, text) == 0;
}

/* A type's second word would be taken for a column or an alias. */
static bool continues_type(const query_parser *p, const char *next)
{
    return (is(p, p->count - 1, "character") && text_equal(next, "varying")) ||
           (is(p, p->count - 1, "double") && text_equal(next, "precision"));
}

static void split_words(query_parser *p, const char *query)
{
    for (sql_token t = sql_token_next(query); t.end > t.start; t = sql_token_next(t.end)) {
        const size_t quote = t.kind == TOKEN_NAME;
        char *text = arena_copy_bytes(p->a, t.start + quote, (size_t)(t.end - t.start) - 2 * quote);
        for (char *at = text; !quote && *at; at++)
            *at = (char)tolower((unsigned char)*at);
        const bool is_name = quote || (t.kind == TOKEN_WORD && !isdigit((unsigned char)*text));
        const bool is_no_keyword = quote || (is_name && is(p, p->count - 1, "."));
        if (is_no_keyword || !continues_type(p, text))
            *ARENA_PUSH(p->a, p->words, p->count) =
                (word){.text = text, .is_name = is_name, .is_no_keyword = is_no_keyword};
    }
}

static bool is_name(const query_parser *p, size_t at)
{
    return at < p->count && p->words[at].is_name;
}

static void find_aliases(query_parser *p)
{
    for (size_t at = 0; at < p->count; at++) {
        const char *name = p->words[at].text;
        if (!names_have(p->inputs, name) || is(p, at + 1, "."))
            continue;
        const size_t alias = at + 1 + is(p, at + 1, "as");
        *ARENA_PUSH(p->a, p->aliases.items, p->aliases.count) = (key_value){name, name};
        if (is_name(p, alias))
            *ARENA_PUSH(p->a, p->aliases.items, p->aliases.count) =
                (key_value){p->words[alias].text, name};
    }
}

/* The input that qualifies the word, or NULL. */
static const char *input_of(const query_parser *p, size_t at)
{
    for (size_t i = 0; is(p, at - 1, ".") && is_name(p, at - 2) && i < p->aliases.count; i++)
        if (text_equal(p->words[at - 2].text, p->aliases.items[i].key))
            return p->aliases.items[i].value;
    return NULL;
}

static bool is_column(const query_parser *p, size_t at)
{
    return is_name(p, at) && !is(p, at + 1, "(") && !is(p, at + 1, ".") && !is(p, at - 1, ":") &&
           !is(p, at, "as") && !is(p, at - 1, "as");
}

static column_ref ref_at(const query_parser *p, size_t at)
{
    return (column_ref){input_of(p, at), p->words[at].text};
}

static void read_star(const query_parser *p, size_t at)
{
    const char *input = input_of(p, at);
    p->out->starred = names_union(p->a, p->out->starred, input ? (names){&input, 1} : p->inputs);
}

/* An item without an alias is named after its column or its function, also through a cast. */
static const char *default_name(const query_parser *p, size_t first, size_t last)
{
    size_t at = first;
    while (at < last && (is(p, at, "(") || is(p, at, "cast") || is(p, at, "select") ||
                         is(p, at, ".") || is(p, at + 1, ".")))
        at++;
    return p->words[at].text;
}

/* One item of a select list, from `first` up to `end`. `given`, if not NULL, is its name. Returns
 * the name, or NULL for a star. */
static const char *read_item(const query_parser *p, size_t first, size_t end, const char *given)
{
    if (is(p, end - 1, "*")) {
        read_star(p, end - 1);
        return NULL;
    }
    size_t last = end - 1;
    const bool has_alias =
        last > first && is_name(p, last) && (is_name(p, last - 1) || is(p, last - 1, ")"));
    const char *own = has_alias ? p->words[last].text : default_name(p, first, last);
    const char *result = given ? given : own;
    if (has_alias)
        last -= 1 + is(p, last - 1, "as");
    size_t columns = 0;
    for (size_t at = first; at <= last; at++)
        columns += is_column(p, at);
    const bool is_copy = last == first || (last == first + 2 && is(p, first + 1, "."));
    const flow_kind computed = columns == 1 ? FLOW_SINGLE : FLOW_ANY;
    for (size_t at = first; at <= last; at++) {
        p->words[at].is_selected = true;
        if (is_column(p, at))
            *ARENA_PUSH(p->a, p->out->flows, p->out->flow_count) = (column_flow){
                .from = ref_at(p, at), .result = result, .kind = is_copy ? FLOW_COPY : computed};
    }
    return result;
}

/* Gives the place behind the parenthesis that closes the one at `at`. */
static size_t skip_parentheses(const query_parser *p, size_t at)
{
    int depth = 0;
    do {
        depth += is(p, at, "(") - is(p, at, ")");
        at++;
    } while (depth > 0 && at < p->count);
    return at;
}

static bool is_set_operator(const query_parser *p, size_t at)
{
    return is(p, at, "union") || is(p, at, "intersect") || is(p, at, "except");
}

/* The table of a FROM clause that has no other, or NULL. */
static const char *sole_table(const query_parser *p, size_t from)
{
    const size_t table = from + (is(p, from + 2, ".") ? 3 : 1);
    if (!is(p, from, "from") || !is_name(p, table))
        return NULL;
    for (size_t at = table; at < p->count; at = skip_parentheses(p, at)) {
        if (is(p, at, ")") || is_set_operator(p, at) || is(p, at, "where") || is(p, at, "by"))
            break;
        if (is(p, at, ",") || is(p, at, "join"))
            return NULL;
    }
    return p->words[table].text;
}

/* `given` names its first items. Returns the items' names, as far as their positions are known. */
static names read_select_list(const query_parser *p, size_t first, names given)
{
    names own = {0};
    bool has_star = false;
    const size_t first_flow = p->out->flow_count;
    if (is(p, first, "distinct"))
        first = is(p, first + 1, "on") ? skip_parentheses(p, first + 2) : first + 1;
    for (size_t at = first;; at = skip_parentheses(p, at)) {
        const bool ends = at >= p->count || is(p, at, ")") || is_set_operator(p, at) ||
                          (is(p, at, "from") && !is(p, at - 1, "distinct"));
        if (!ends && !is(p, at, ","))
            continue;
        if (at > first) {
            const bool is_named = !has_star && own.count < given.count;
            const char *name = read_item(p, first, at, is_named ? given.items[own.count] : NULL);
            has_star |= !name;
            if (!has_star)
                names_add(p->a, &own, name);
        }
        first = at + 1;
        if (!ends)
            continue;
        for (size_t i = first_flow; i < p->out->flow_count; i++)
            p->out->flows[i].sole_table = sole_table(p, at);
        return own;
    }
}

/* The names in the parentheses that open at `open`, if there is nothing else in them. */
static names read_name_list(const query_parser *p, size_t open)
{
    names list = {0};
    for (size_t at = open; is(p, at, at == open ? "(" : ",") && is_name(p, at + 1); at += 2) {
        names_add(p->a, &list, p->words[at + 1].text);
        if (is(p, at + 2, ")"))
            return list;
    }
    return (names){0};
}

/* The a and b of "t (a, b) AS (...)" or of "(...) AS t (a, b)", for the parentheses at `open`. */
static names read_column_aliases(const query_parser *p, size_t open)
{
    size_t as = open - 1;
    while (is(p, as, "materialized") || is(p, as, "not"))
        as--;
    if (is(p, as, "as") && is(p, as - 1, ")")) {
        size_t list = as - 1;
        while (list > 0 && !is(p, list, "("))
            list--;
        return read_name_list(p, list);
    }
    const bool is_table = is(p, open - 1, "from") || is(p, open - 1, "join") ||
                          is(p, open - 1, "lateral") || is(p, open - 1, ",");
    size_t alias = skip_parentheses(p, open);
    alias += is(p, alias, "as");
    if (!is_table || !is_name(p, alias) || is(p, alias, "using") || is(p, alias, "on"))
        return (names){0};
    return read_name_list(p, alias + 1);
}

/* Whether the parentheses at `open` hold a whole branch of the query that starts at `first`. After
 * a closing parenthesis, they follow the last CTE. */
static bool is_branch(const query_parser *p, size_t first, size_t open)
{
    const size_t before = open - 1 - (is(p, open - 1, "all") || is(p, open - 1, "distinct"));
    return open == first || is(p, open - 1, ")") || is_set_operator(p, before);
}

/* Reads every select list from `first` up to the parenthesis that closes it. A query's columns have
 * the `given` names, or else those of its first branch. Returns them. */
static names read_select_lists(const query_parser *p, size_t first, names given)
{
    bool is_first_branch = true;
    for (size_t at = first; at < p->count && !is(p, at, ")"); at = skip_parentheses(p, at)) {
        names own;
        if (is(p, at, "select")) {
            own = read_select_list(p, at + 1, given);
        } else if (is(p, at, "(") && is_branch(p, first, at)) {
            own = read_select_lists(p, at + 1, given);
        } else {
            if (is(p, at, "("))
                read_select_lists(p, at + 1, read_column_aliases(p, at));
            continue;
        }
        if (is_first_branch && own.count > given.count)
            given = own;
        is_first_branch = false;
    }
    return given;
}

static void add_join(const query_parser *p, column_ref left, column_ref right)
{
    *ARENA_PUSH(p->a, p->out->joins, p->out->join_count) = (column_join){left, right};
    *ARENA_PUSH(p->a, p->out->joins, p->out->join_count) = (column_join){right, left};
}

/* Either side may have a cast. */
static void read_equality(const query_parser *p, size_t sign)
{
    const size_t left = sign - (is(p, sign - 2, ":") ? 4 : 1);
    size_t right = sign + 1;
    while (is(p, right + 1, "."))
        right += 2;
    if (is_column(p, left) && is_column(p, right))
        add_join(p, ref_at(p, left), ref_at(p, right));
}

static void read_using(const query_parser *p, size_t open)
{
    const size_t end = skip_parentheses(p, open);
    for (size_t at = open; at < end; at++)
        if (is_column(p, at))
            add_join(p, ref_at(p, at), ref_at(p, at));
}

static void read_query(arena *a, const source *s, query_columns *out)
{
    query_parser p = {.a = a, .inputs = s->after, .out = out};
    split_words(&p, s->query);
    find_aliases(&p);
    read_select_lists(&p, 0, (names){0});
    for (size_t at = 0; at < p.count; at++) {
        if (is(&p, at, "table"))
            read_star(&p, at);
        else if (is(&p, at, "="))
            read_equality(&p, at);
        else if (is(&p, at, "using") && is(&p, at + 1, "("))
            read_using(&p, at + 1);
        if (is_column(&p, at) && !p.words[at].is_selected)
            *ARENA_PUSH(a, out->tested, out->tested_count) = ref_at(&p, at);
    }
}

const query_columns *query_columns_read(arena *a, const source *query)
{
    query_columns *q = ARENA_NEW(a, query_columns, 1);
    read_query(a, query, q);
    for (size_t i = 0; i < query->dated_count; i++)
        read_query(a, &query->dated[i], q);
    return q;
}

static bool means(column_ref ref, const char *input, const char *column)
{
    return (!ref.input || text_equal(ref.input, input)) && text_equal(ref.column, column);
}

names query_columns_results(arena *a, const query_columns *q, const char *input, const char *column,
                            flow_kind most)
{
    names results = {0};
    if (names_have(q->starred, input))
        names_add(a, &results, column);
    for (size_t i = 0; i < q->flow_count; i++)
        if (q->flows[i].kind <= most && means(q->flows[i].from, input, column))
            names_add_new(a, &results, q->flows[i].result);
    /* A subquery's result may go on into another. */
    for (size_t r = 0; r < results.count; r++)
        for (size_t i = 0; i < q->flow_count; i++)
            if (q->flows[i].kind <= most && means(q->flows[i].from, NULL, results.items[r]))
                names_add_new(a, &results, q->flows[i].result);
    return results;
}

names query_columns_origins(arena *a, const query_columns *q, const char *input, const char *result)
{
    names origins = {0};
    for (size_t i = 0; i <= q->flow_count; i++) {
        const char *column = i < q->flow_count ? q->flows[i].from.column : result;
        if (names_have(query_columns_results(a, q, input, column, FLOW_SINGLE), result))
            names_add_new(a, &origins, column);
    }
    return origins;
}

names query_columns_copied(arena *a, const query_columns *q, const char *input)
{
    names copied = {0};
    names made = {0};
    for (const column_flow *f = q->flows; f < q->flows + q->flow_count; f++) {
        const bool may_read = !f->sole_table || text_equal(f->sole_table, input);
        if (f->kind == FLOW_COPY && may_read && means(f->from, input, f->from.column))
            names_add_new(a, &copied, f->from.column);
        if (!text_equal(f->from.column, f->result))
            names_add(a, &made, f->result);
    }
    return names_without(a, copied, made);
}

names query_columns_joined(arena *a, const query_columns *q, const char *input, const char *column,
                           const char *other)
{
    names joined = {0};
    for (size_t i = 0; i < q->join_count; i++) {
        const column_join *join = &q->joins[i];
        if (means(join->left, input, column) && means(join->right, other, join->right.column))
            names_add_new(a, &joined, join->right.column);
    }
    return joined;
}

bool query_columns_tests(const query_columns *q, const char *input, const char *column)
{
    for (size_t i = 0; i < q->tested_count; i++)
        if (means(q->tested[i], input, column))
            return true;
    return false;
}
