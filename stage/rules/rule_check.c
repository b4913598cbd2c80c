/* Each expression becomes the CHECK constraint of a temporary table. So PostgreSQL refuses wrong
 * types, subqueries, aggregates and set-returning functions, and its catalog then shows which
 * functions the expression calls. */
#include "stage/rules/rule_check.h"

#include "common/db/sql_token.h"
#include "common/db/transaction.h"
#include "common/model/identifier.h"

static const char CONDITION[] =
    "CREATE TEMP TABLE _rule (_row integer{,inputs:% @}, CHECK {expression})";
static const char VALUE[] =
    "CREATE TEMP TABLE _rule (_row integer{,inputs:% @}, CHECK ({expression}::text IS NULL))";

/* The functions in the pattern are not immutable only because they follow the session's time zone,
 * date style or locale, and dvload fixes those. */
static const char CALLS[] =
    "SELECT conbin::text ~ 'SQLVALUEFUNCTION',\n"
    "       (SELECT min(proname) FROM regexp_matches(conbin::text, 'funcid (\\d+)', 'g') called\n"
    "          JOIN pg_proc p ON p.oid = called[1]::oid\n"
    "         WHERE provolatile <> 'i'\n"
    "           AND NOT (provolatile = 's' AND pronamespace = 'pg_catalog'::regnamespace\n"
    "                    AND proname ~ $1))\n"
    "  FROM pg_constraint c WHERE conrelid = 'pg_temp._rule'::regclass";
static const char FIXED_BY_SESSION[] =
    "^(concat|concat_ws|format|textanycat|anytextcat|array_to_string|quote_literal|quote_nullable"
    "|length|convert|convert_from|convert_to|to_char|to_date|to_number|to_timestamp|to_jsonb?"
    "|jsonb?_build_(array|object)|date|time|timestamp|timestamptz|timezone|make_timestamptz"
    "|date_part|date_trunc|date_add|date_subtract|extract|overlaps"
    "|(date|timestamp|timestamptz|interval)_(eq|ne|lt|le|gt|ge|cmp|pl|mi)_.*)$";

static const char RESULT_TYPE[] =
    "SELECT typcategory FROM pg_type\n"
    " WHERE oid = pg_typeof((SELECT {expression}\n"
    "                          FROM (SELECT{inputs: NULL::@ AS %} OFFSET 0) _rows WHERE false))";

static bool is_mistake(const dv_error *err)
{
    return err->code == DV_FAILED &&
           (strncmp(err->sqlstate, "42", 2) == 0 || strncmp(err->sqlstate, "22", 2) == 0 ||
            strncmp(err->sqlstate, "0A", 2) == 0 || strncmp(err->sqlstate, "3F", 2) == 0) &&
           !text_equal(err->sqlstate, "42501");
}

static bool blame(const hard_rule *rule, dv_error *err)
{
    if (!is_mistake(err))
        return false;
    if (text_equal(err->sqlstate, "42883") || text_equal(err->sqlstate, "42804"))
        error_hint(err,
                   "A column is text unless type.<column> declares another type, or the "
                   "expression casts it. A function of your own needs its schema.");
    if (text_equal(err->sqlstate, "42703"))
        error_hint(
            err,
            "Write a column as the stage has it, in lower snake_case, and a text in single quotes.");
    if (text_equal(err->sqlstate, "42883") && rule->column && names_have(rule->names, rule->column))
        error_hint(
            err,
            "In its own rule \"%s\" is the file's text, whatever its type. Cast it, as in %s::numeric.",
            rule->column, rule->column);
    err->code = DV_USAGE;
    return error_context(err, "%s: \"%s\" is not valid", rule->place, rule->key);
}

/* The expression with the word garbled in its strings; NULL if none has it. */
static const char *garble_word(arena *a, const char *expression, const char *word)
{
    char *garbled = arena_copy(a, expression);
    bool has_word = false;
    for (sql_token t = sql_token_next(garbled); t.end > t.start; t = sql_token_next(t.end)) {
        const char *found = t.kind == TOKEN_OTHER ? strcasestr(t.start, word) : NULL;
        for (; found && found < t.end; found = strcasestr(found + 1, word)) {
            garbled[found - garbled] = 'q';
            has_word = true;
        }
    }
    return has_word ? garbled : NULL;
}

/* The server turns 'now'::timestamptz into a constant at once, which leaves no trace. If a string
 * is read as a time, the expression no longer parses once the word in it is garbled. */
static const char *find_moving_date(db *conn, arena *a, const rule_plan *plan,
                                    const rule_step *step)
{
    static const char *const WORDS[] = {"now", "today", "tomorrow", "yesterday"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        hard_rule rule = *step->rule;
        rule_step garbled = *step;
        garbled.rule = &rule;
        rule.expression = garble_word(a, rule.expression, WORDS[i]);
        dv_error failure = {0};
        if (rule.expression &&
            !sql_run(conn, rule_plan_bind(a, plan, &garbled), RESULT_TYPE, DB_NO_ARGS, &failure) &&
            text_equal(failure.sqlstate, "22007"))
            return WORDS[i];
    }
    return NULL;
}

static bool refuse_unstable(const hard_rule *rule, const char *what, dv_error *err)
{
    error_set(err, DV_USAGE, "%s: \"%s\" uses %s, which could give another answer at a replay",
              rule->place, rule->key, what);
    return error_hint(err,
                      "Use extract_dts for the date of the extract. A function of your own must "
                      "be IMMUTABLE.");
}

static bool check_calls(db *conn, arena *a, const hard_rule *rule, dv_error *err)
{
    const db_rows *found = db_query(conn, a, CALLS, DB_ARGS(FIXED_BY_SESSION), err);
    if (!found)
        return false;
    if (db_text(found, 0, 1))
        return refuse_unstable(rule, arena_printf(a, "%s()", db_text(found, 0, 1)), err);
    if (!db_boolean(found, 0, 0))
        return true;
    refuse_unstable(rule, "a value such as current_date or user", err);
    return error_hint(
        err,
        "Use extract_dts for the date of the extract. Put a column of such a name in double quotes.");
}

static bool check_step(db *conn, arena *a, const model *m, const rule_plan *plan,
                       const rule_step *step, dv_error *err)
{
    if (!transaction_begin(conn, m, TRANSACTION_WRITE, err))
        return false;
    const char *create = step->rule->kind == RULE_DERIVE ? VALUE : CONDITION;
    const bool ok = sql_run(conn, rule_plan_bind(a, plan, step), create, DB_NO_ARGS, err)
                        ? check_calls(conn, a, step->rule, err)
                        : blame(step->rule, err);
    transaction_roll_back(conn);
    const char *word = ok ? find_moving_date(conn, a, plan, step) : NULL;
    return word ? refuse_unstable(step->rule, arena_printf(a, "'%s'", word), err) : ok;
}

static bool check_source(db *conn, const model *m, const source *s, dv_error *err)
{
    arena *a = arena_new();
    const rule_plan *plan = rule_plan_make(a, s, NULL);
    bool ok = true;
    for (size_t i = 0; ok && i < plan->step_count; i++)
        ok = check_step(conn, a, m, plan, &plan->steps[i], err);
    arena_free(a);
    return ok;
}

bool rule_check_model(db *conn, const model *m, dv_error *err)
{
    for (const source *s = m->sources; s < m->sources + m->source_count; s++) {
        if (!check_source(conn, m, s, err))
            return false;
        for (size_t i = 0; i < s->dated_count; i++)
            if (!check_source(conn, m, &s->dated[i], err))
                return false;
    }
    return true;
}

/* The server's message quotes the name in its own language, so the name is looked for in it. */
static bool explain_missing_column(arena *a, const source *s, const layout *l,
                                   const rule_plan *plan, const rule_step *step, dv_error *err)
{
    names unknown = names_without(a, step->rule->names, (names){0});
    for (size_t i = 0; i < step->input_count; i++)
        unknown = names_without(a, unknown, (names){&plan->inputs[step->inputs[i]].name, 1});
    const char *column = "";
    for (size_t i = 0; i < unknown.count; i++)
        if (strstr(err->message, unknown.items[i]) && strlen(unknown.items[i]) > strlen(column))
            column = unknown.items[i];
    const char *nearest = identifier_nearest(column, names_union(a, l->header, s->derived_columns));
    error_set(err, DV_BAD_INPUT, "it lacks the column \"%s\", which \"%s\" reads", column,
              step->rule->key);
    error_detail(err, "That rule is at %s.", step->rule->place);
    const bool suggests = nearest && !text_equal(nearest, step->rule->column);
    return error_hint(
        err,
        "%sIf '%s' is a text, put it in single quotes. If files may lack the column, list it under \"optional\".",
        suggests ? arena_printf(a, "Did you mean \"%s\"? ", nearest) : "", column);
}

/* A format is for the text of a file. A number, date or boolean from the server has its own. */
static void fit_format(value_format *format, char category)
{
    if (category == 'N')
        format->decimal_mark = '.';
    if (category == 'D' || category == 'B')
        *format = (value_format){.type = format->type, .zone = format->zone};
}

const rule_plan *rule_check_layout(db *conn, arena *a, const source *s, const layout *l,
                                   dv_error *err)
{
    rule_plan *plan = rule_plan_make(a, s, l);
    for (rule_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const db_rows *type =
            sql_query(conn, rule_plan_bind(a, plan, step), RESULT_TYPE, DB_NO_ARGS, err);
        if (type) {
            fit_format(&step->format, *db_text(type, 0, 0));
            continue;
        }
        if (text_equal(err->sqlstate, "42703"))
            explain_missing_column(a, s, l, plan, step, err);
        else
            blame(step->rule, err);
        return NULL;
    }
    return plan;
}
