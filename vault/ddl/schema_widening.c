#include "vault/ddl/schema_widening.h"

#include "common/db/sql_token.h"

bool schema_widening_of_type(const char *stored, const char *wanted)
{
    return text_equal(stored, value_sql_type(TYPE_INTEGER)) &&
           text_equal(wanted, value_sql_type(TYPE_DECIMAL));
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A type follows its column after a space, as in "key from crm = id integer, line". A column may
 * itself be called "integer", and then follows one of these signs. */
bool schema_widening_of_entry(const char *was, const char *is)
{
    if (starts_with(was, "derive."))
        return false;
    const char *integer = " integer";
    const char *decimal = " decimal";
    char before = '=';
    while (*was && *is) {
        if (!strchr("=,:", before) && starts_with(was, integer) && starts_with(is, decimal) &&
            strchr(" ,)", was[strlen(integer)])) {
            was += strlen(integer);
            is += strlen(decimal);
        } else if (*was == *is) {
            before = *was++;
            is++;
        } else {
            return false;
        }
    }
    return *was == *is;
}

bool schema_widening_describe(const warehouse *w, arena *a, const target *of, const char *original,
                              table *t, names *widened, dv_error *err)
{
    names columns;
    names types;
    if (!table_describe(w, a, original, &columns, &types, err))
        return false;
    for (size_t i = 0; of->feed_count > 0 && i < columns.count; i++) {
        const size_t at = names_find(t->columns, columns.items[i]);
        const char *wanted =
            at != NOT_FOUND ? t->types.items[at]
                            : value_sql_type(model_type(of->feeds[0]->source, columns.items[i]));
        if (schema_widening_of_type(types.items[i], wanted)) {
            types.items[i] = wanted;
            names_add_new(a, widened, columns.items[i]);
        }
    }
    t->columns = columns;
    t->types = types;
    return true;
}

table schema_widening_undone(arena *a, const table *t, names widened)
{
    table narrow = *t;
    narrow.types = (names){0};
    for (size_t i = 0; i < t->columns.count; i++)
        names_add(a, &narrow.types,
                  names_have(widened, t->columns.items[i]) ? value_sql_type(TYPE_INTEGER)
                                                           : t->types.items[i]);
    return narrow;
}

static bool divides(const hard_rule *rule)
{
    for (sql_token t = sql_token_next(rule->expression); t.end > t.start; t = sql_token_next(t.end))
        if (t.kind == TOKEN_OTHER && *t.start == '/')
            return true;
    return false;
}

/* 7 / 2 is 3 for integers, and 3.5 for decimals. */
static const char *division_in(arena *a, const source *s, names widened)
{
    for (const hard_rule *rule = s->rules; rule < s->rules + s->rule_count; rule++)
        for (size_t i = 0; i < widened.count; i++)
            if (names_have(rule->names, widened.items[i]) && divides(rule))
                return arena_printf(a,
                                    "was loaded with \"%s\" as an integer, and the division in "
                                    "\"%s\" gives other results for a decimal",
                                    widened.items[i], rule->key);
    return NULL;
}

const char *schema_widening_obstacle(arena *a, const target *t, names widened)
{
    const char *why = NULL;
    for (size_t i = 0; !why && i < t->feed_count; i++) {
        const source *s = t->feeds[i]->source;
        why = division_in(a, s, widened);
        for (size_t d = 0; !why && d < s->dated_count; d++)
            why = division_in(a, &s->dated[d], widened);
    }
    return why;
}
