#include "stage/lineage/query_columns.h"

#include "stage/lineage/query_tables.h"

typedef struct {
    const char *input; /* NULL for any input, and for a subquery's result */
    const char *column;
} column_ref;

typedef struct {
    column_ref from;
    const char *result;
    flow_kind kind;
    bool is_in_from;        /* so it is a result of the whole query only if that selects it */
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
    blind_spot blind;
};

typedef enum {
    USE_TESTED,   /* outside the select lists */
    USE_SELECTED, /* in an expression that makes a column */
    USE_TABLE,    /* a table's name or alias in FROM, or a star that is a whole item */
} word_use;

typedef struct {
    arena *a;
    names inputs;
    query_words w;
    word_use *uses; /* for each word */
    query_tables tables;
    query_columns *out;
} query_parser;

static const char *text_at(const query_parser *p, size_t at)
{
    return p->w.items[at].text;
}

static void note_blind(const query_parser *p, blind_kind kind, size_t at)
{
    if (p->out->blind.kind == BLIND_NONE)
        p->out->blind = (blind_spot){kind, text_at(p, at)};
}

/* The input that qualifies the word. NULL also if several tables go by that name. */
static const char *input_of(const query_parser *p, size_t at)
{
    if (!word_is(p->w, at - 1, ".") || !word_is_name(p->w, at - 2))
        return NULL;
    names meant = {0};
    for (const query_table *t = p->tables.items; t < p->tables.items + p->tables.count; t++)
        if (text_equal(text_at(p, at - 2), text_at(p, t->name)))
            names_add_new(p->a, &meant, text_at(p, t->first));
    return meant.count == 1 && names_have(p->inputs, meant.items[0]) ? meant.items[0] : NULL;
}

static column_ref ref_at(const query_parser *p, size_t at)
{
    return (column_ref){input_of(p, at), text_at(p, at)};
}

/* `is_renamed` says that the columns are matched to others by position. */
static void read_star(const query_parser *p, size_t at, bool is_renamed)
{
    p->uses[at] = USE_TABLE;
    if (is_renamed)
        note_blind(p, BLIND_STAR, at);
    if (word_is(p->w, at - 1, ".") && word_is(p->w, at - 2, ")"))
        note_blind(p, BLIND_UNNAMED, at);
    const char *input = input_of(p, at);
    p->out->starred = names_union(p->a, p->out->starred, input ? (names){&input, 1} : p->inputs);
}

static bool is_in_from(const query_parser *p, size_t at)
{
    for (size_t i = 0; i < p->tables.count; i++)
        if (p->tables.items[i].first <= at && at < p->tables.items[i].end)
            return true;
    return false;
}

static void read_expression(const query_parser *p, size_t first, size_t last, const char *result)
{
    column_flow flow = {.result = result,
                        .kind = expression_flow(p->w, first, last),
                        .is_in_from = is_in_from(p, first)};
    for (size_t at = first; at <= last; at++) {
        if (p->uses[at] == USE_TABLE || expression_only_compares(p->w, first, at))
            continue;
        p->uses[at] = USE_SELECTED;
        flow.from = ref_at(p, at);
        if (word_is_column(p->w, at))
            *ARENA_PUSH(p->a, p->out->flows, p->out->flow_count) = flow;
    }
}

/* One item of a select list, from `first` up to `end`. `given`, if not NULL, is its name. Returns
 * the name. */
static const char *read_item(const query_parser *p, size_t first, size_t end, const char *given)
{
    size_t last = end - 1;
    const bool has_alias = expression_has_alias(p->w, first, last);
    const char *own = has_alias ? text_at(p, last) : expression_default_name(p->w, first, last);
    const char *result = given ? given : own;
    if (has_alias)
        last -= 1 + word_is(p->w, last - 1, "as");
    read_expression(p, first, last, result);
    return result;
}

/* The table of a FROM clause that has no other, or NULL. */
static const char *sole_table(const query_parser *p, size_t from)
{
    const size_t table = from + (word_is(p->w, from + 2, ".") ? 3 : 1);
    if (!word_is(p->w, from, "from") || !word_is_name(p->w, table))
        return NULL;
    for (size_t at = table; at < p->w.count; at = word_skip(p->w, at)) {
        if (word_is(p->w, at, ")") || word_is_set_operator(p->w, at) ||
            word_is(p->w, at, "where") || word_is(p->w, at, "by"))
            break;
        if (word_is(p->w, at, ",") || word_is(p->w, at, "join"))
            return NULL;
    }
    return text_at(p, table);
}

/* `given` names its first items. Returns the items' names, as far as their positions are known. */
static names read_select_list(const query_parser *p, size_t first, names given, bool is_renamed)
{
    names own = {0};
    bool has_star = false;
    const size_t first_flow = p->out->flow_count;
    if (word_is(p->w, first, "distinct"))
        first = word_is(p->w, first + 1, "on") ? word_skip(p->w, first + 2) : first + 1;
    size_t end = 0;
    do {
        end = word_item_end(p->w, first);
        if (word_is(p->w, end - 1, "*")) {
            read_star(p, end - 1, is_renamed);
            has_star = true;
        } else if (end > first) {
            const bool is_named = !has_star && own.count < given.count;
            const char *name = read_item(p, first, end, is_named ? given.items[own.count] : NULL);
            if (!has_star)
                names_add(p->a, &own, name);
        }
        first = end + 1;
    } while (word_is(p->w, end, ","));
    const char *table = sole_table(p, end);
    for (size_t i = first_flow; i < p->out->flow_count; i++)
        p->out->flows[i].sole_table = table;
    return own;
}

/* The a and b of "t (a, b) AS (...)" or of "(...) AS t (a, b)", for the parentheses at `open`. */
static names read_column_aliases(const query_parser *p, size_t open)
{
    size_t as = open - 1;
    while (word_is(p->w, as, "materialized") || word_is(p->w, as, "not"))
        as--;
    if (word_is(p->w, as, "as") && word_is(p->w, as - 1, ")")) {
        size_t list = as - 1;
        while (list > 0 && !word_is(p->w, list, "("))
            list--;
        return word_name_list(p->a, p->w, list);
    }
    for (size_t i = 0; i < p->tables.count; i++)
        if (p->tables.items[i].first == open)
            return p->tables.items[i].columns;
    return (names){0};
}

/* Whether the parentheses at `open` hold a whole branch of the query that starts at `first`. After
 * a closing parenthesis, they follow the last CTE. */
static bool is_branch(const query_parser *p, size_t first, size_t open)
{
    const size_t before =
        open - 1 - (word_is(p->w, open - 1, "all") || word_is(p->w, open - 1, "distinct"));
    return open == first || word_is(p->w, open - 1, ")") || word_is_set_operator(p->w, before);
}

/* Reads every select list from `first` up to the parenthesis that closes it. A query's columns have
 * the `given` names, or else those of its first branch. Returns them. */
static names read_select_lists(const query_parser *p, size_t first, names given, bool is_renamed)
{
    bool is_first_branch = true;
    is_renamed |= given.count > 0;
    for (size_t at = first; at < p->w.count && !word_is(p->w, at, ")"); at = word_skip(p->w, at))
        is_renamed |= word_is_set_operator(p->w, at);
    for (size_t at = first; at < p->w.count && !word_is(p->w, at, ")"); at = word_skip(p->w, at)) {
        names own;
        if (word_is(p->w, at, "select")) {
            own = read_select_list(p, at + 1, given, is_renamed);
        } else if (word_is(p->w, at, "(") && is_branch(p, first, at)) {
            own = read_select_lists(p, at + 1, given, is_renamed);
        } else {
            if (word_is(p->w, at, "("))
                read_select_lists(p, at + 1, read_column_aliases(p, at), false);
            else if (word_is(p->w, at, "table"))
                read_star(p, at, is_renamed);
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

/* A column of the operand from `first` whose value it may have. */
static bool is_joining(const query_parser *p, size_t first, size_t at)
{
    return word_is_column(p->w, at) && !expression_only_compares(p->w, first, at);
}

/* Each operand runs up to its end. */
static void join_operands(const query_parser *p, size_t left, size_t left_end, size_t right,
                          size_t right_end)
{
    if (left >= left_end || right >= right_end ||
        expression_flow(p->w, left, left_end - 1) == FLOW_ANY ||
        expression_flow(p->w, right, right_end - 1) == FLOW_ANY)
        return;
    for (size_t x = left; x < left_end; x++)
        for (size_t y = right; y < right_end; y++)
            if (is_joining(p, left, x) && is_joining(p, right, y))
                add_join(p, ref_at(p, x), ref_at(p, y));
}

/* Two lists, as in "(a, b) = (c, d)", are equal item by item. */
static void read_equality(const query_parser *p, size_t sign)
{
    size_t left = expression_before(p->w, sign);
    size_t right = sign + 1;
    if (!word_is(p->w, left, "(") || !word_is(p->w, word_item_end(p->w, left + 1), ",")) {
        join_operands(p, left, sign, right, expression_behind(p->w, sign) + 1);
        return;
    }
    if (!word_is(p->w, right, "("))
        return;
    do {
        const size_t left_end = word_item_end(p->w, left + 1);
        const size_t right_end = word_item_end(p->w, right + 1);
        join_operands(p, left + 1, left_end, right + 1, right_end);
        left = left_end;
        right = right_end;
    } while (word_is(p->w, left, ",") && word_is(p->w, right, ","));
}

static void read_using(const query_parser *p, size_t open)
{
    const size_t end = word_skip(p->w, open);
    for (size_t at = open; at < end; at++)
        if (word_is_column(p->w, at))
            add_join(p, ref_at(p, at), ref_at(p, at));
}

static bool reads_column(const query_parser *p, const query_table *t)
{
    for (size_t at = t->first; at < t->end; at++)
        if (word_is_column(p->w, at) || word_is(p->w, at, "*"))
            return true;
    return false;
}

/* A function or VALUES in FROM makes its columns from those of the tables before it. */
static void read_table(const query_parser *p, const query_table *t)
{
    if (t->kind == FROM_NAMED && t->columns.count > 0)
        note_blind(p, BLIND_COLUMN_LIST, t->name);
    if (t->kind == FROM_NAMED || t->kind == FROM_SUBQUERY || !reads_column(p, t))
        return;
    if (t->columns.count == 0)
        note_blind(p, BLIND_UNNAMED, t->first + (t->kind == FROM_VALUES));
    for (size_t at = t->first + 2; t->kind == FROM_VALUES && at < t->end; at = word_skip(p->w, at))
        if (word_is(p->w, at, "("))
            read_select_list(p, at + 1, t->columns, true);
    for (size_t i = 0; t->kind == FROM_FUNCTION && i <= t->columns.count; i++)
        read_expression(p, t->first, t->end - 1,
                        i < t->columns.count ? t->columns.items[i] : text_at(p, t->name));
}

/* As the c of "to_jsonb(c)" or of "ROW(c.*)". A count of rows has none of their values. */
static bool is_whole_row(const query_parser *p, size_t at)
{
    if (p->uses[at] != USE_SELECTED || word_is(p->w, at - 2, "count"))
        return false;
    if (word_is(p->w, at + 1, ".") && word_is(p->w, at + 2, "*"))
        return p->uses[at + 2] == USE_SELECTED;
    if (!word_is_column(p->w, at) || word_is(p->w, at - 1, "."))
        return false;
    for (const query_table *t = p->tables.items; t < p->tables.items + p->tables.count; t++)
        if (t->kind != FROM_FUNCTION && text_equal(text_at(p, t->name), text_at(p, at)))
            return true;
    return false;
}

static void read_query(arena *a, const source *s, query_columns *out)
{
    query_parser p = {.a = a, .inputs = s->after, .w = query_words_split(a, s->query), .out = out};
    p.uses = ARENA_NEW(a, word_use, p.w.count);
    p.tables = query_tables_find(a, p.w);
    for (size_t i = 0; i < p.tables.count; i++)
        p.uses[p.tables.items[i].first] = p.uses[p.tables.items[i].name] = USE_TABLE;
    read_select_lists(&p, 0, (names){0}, false);
    for (size_t i = 0; i < p.tables.count; i++)
        read_table(&p, &p.tables.items[i]);
    for (size_t at = 0; at < p.w.count; at++) {
        if (word_is(p.w, at, "="))
            read_equality(&p, at);
        else if (word_is(p.w, at, "using") && word_is(p.w, at + 1, "("))
            read_using(&p, at + 1);
        else if (word_is(p.w, at, "natural"))
            note_blind(&p, BLIND_NATURAL, at);
        if (is_whole_row(&p, at))
            note_blind(&p, BLIND_ROW, at);
        if (word_is_column(p.w, at) && p.uses[at] == USE_TESTED)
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
    if (input && names_have(q->starred, input))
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
        if (names_have(query_columns_results(a, q, input, column, FLOW_SAME), result))
            names_add_new(a, &origins, column);
    }
    return origins;
}

bool query_columns_computes(arena *a, const query_columns *q, const char *result)
{
    for (const column_flow *f = q->flows; f < q->flows + q->flow_count; f++)
        if (f->kind == FLOW_ANY &&
            ((text_equal(f->result, result) && (!f->is_in_from || q->starred.count > 0)) ||
             names_have(query_columns_results(a, q, NULL, f->result, FLOW_SAME), result)))
            return true;
    return false;
}

blind_spot query_columns_blind_spot(const query_columns *q)
{
    return q->blind;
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
