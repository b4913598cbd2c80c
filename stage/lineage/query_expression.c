#include "stage/lineage/query_expression.h"

static bool is_operator(query_words w, size_t at)
{
    return at < w.count && !word_is_name(w, at) && strchr("+-*/<>=~!@#%^&|?[", *w.items[at].text);
}

/* Whether the function at `at` gives one of its arguments, but for its case, blanks or type. */
static bool keeps_value(query_words w, size_t at)
{
    static const char *const KEEPING[] = {"cast", "coalesce", "nullif", "min",
                                          "max",  "upper",    "lower",  NULL};
    static const char *const TRIMMING[] = {"trim", "btrim", "ltrim", "rtrim", NULL};
    /* A second argument names other characters to trim. */
    if (word_is_among(w, at, TRIMMING))
        return word_is(w, word_item_end(w, at + 2), ")");
    return word_is_among(w, at, KEEPING);
}

flow_kind expression_flow(query_words w, size_t first, size_t last)
{
    if (last == first || (last == first + 2 && word_is(w, first + 1, ".")))
        return FLOW_COPY;
    for (size_t at = first; at <= last; at++) {
        const bool is_type = word_is(w, at - 1, ":") || word_is(w, at - 1, "as");
        const bool is_call = word_is_name(w, at) && word_is(w, at + 1, "(") && !is_type;
        const bool is_negative_constant =
            word_is(w, at, "-") && word_is(w, at - 1, ",") && !word_is_name(w, at + 1);
        if ((is_operator(w, at) && !is_negative_constant) || word_is(w, at, "case") ||
            (is_call && !keeps_value(w, at)))
            return FLOW_ANY;
    }
    return FLOW_SAME;
}

bool expression_only_compares(query_words w, size_t first, size_t at)
{
    for (size_t call = first; call < at; call++)
        if (word_is(w, call, "nullif") && word_item_end(w, call + 2) < at &&
            at < word_skip(w, call + 1))
            return true;
    return false;
}

bool expression_has_alias(query_words w, size_t first, size_t last)
{
    return last > first && word_is_name(w, last) && !is_operator(w, last - 1) &&
           !word_is(w, last - 1, ".") && !word_is(w, last - 1, ":");
}

const char *expression_default_name(query_words w, size_t first, size_t last)
{
    static const char *const OPENING[] = {"(", "cast", "select", ".", NULL};
    size_t at = first;
    while (at < last && (word_is_among(w, at, OPENING) || word_is(w, at + 1, ".")))
        at++;
    return w.items[at].text;
}

static bool parts_operands(query_words w, size_t at)
{
    static const char *const PARTING[] = {",",     "=",      "and",    "or",    "not",    "on",
                                          "where", "having", "when",   "then",  "select", "as",
                                          "join",  "inner",  "left",   "right", "full",   "cross",
                                          "group", "order",  "window", "limit", NULL};
    return word_ends_list(w, at) || word_is_among(w, at, PARTING);
}

size_t expression_before(query_words w, size_t sign)
{
    size_t first = sign;
    for (int depth = 0; first > 0; first--) {
        depth += word_is(w, first - 1, ")") - word_is(w, first - 1, "(");
        if (depth < 0 || (depth == 0 && parts_operands(w, first - 1)))
            break;
    }
    return first;
}

size_t expression_behind(query_words w, size_t sign)
{
    size_t end = sign + 1;
    while (!parts_operands(w, end))
        end = word_skip(w, end);
    return end - 1;
}
