#include "stage/lineage/query_columns.h"
#include "tests/support/model_support.h"

static const query_columns *read_of(const char *query)
{
    return query_columns_read(a, &(source){.query = query, .after = words("r s")});
}

/* The results into which the query copies column x of input s. */
static const char *copies_of_x(const char *query)
{
    return shown(query_columns_results(a, read_of(query), "s", "x", FLOW_COPY));
}

static void a_column_has_its_own_name_or_its_alias(void **state)
{
    (void)state;
    assert_string_equal(copies_of_x("SELECT x, s.x AS y, r.x z, upper(x) AS u FROM r, s"), "x y");
    assert_string_equal(copies_of_x("SELECT t.y AS z FROM (SELECT x AS y FROM s) t"), "y z");
}

static void a_keyword_in_quotes_or_behind_a_dot_is_a_column(void **state)
{
    (void)state;
    assert_string_equal(copies_of_x("SELECT \"from\", s.except, \"union\", x AS y FROM s"), "y");
    assert_string_equal(copies_of_x("SELECT \"t\".x AS y, \"r\".x AS z FROM r, s \"t\""), "y");
}

static void the_first_branch_names_the_columns_of_the_others(void **state)
{
    (void)state;
    static const char *const QUERIES[] = {
        "SELECT k, v FROM r UNION SELECT n, x FROM s",
        "SELECT 1 AS k, w AS v FROM r UNION ALL SELECT a, b FROM r EXCEPT SELECT n, x AS q FROM s",
        "(SELECT k, v FROM r) UNION DISTINCT ((SELECT n, x FROM s))",
        "WITH t AS (SELECT p, q FROM r) (SELECT k, v FROM t) INTERSECT ALL SELECT n, x FROM s",
        "SELECT k, v::text FROM r UNION SELECT n, x FROM s",
        "SELECT k, r.v::character varying(9) FROM r UNION SELECT n, x FROM s",
        "SELECT k::double precision, CAST((r.v) AS text) FROM r UNION SELECT n, x FROM s",
        "SELECT k, (SELECT v FROM r) UNION SELECT n, x FROM s",
        "SELECT k, v FROM r WHERE k IN (SELECT a, b FROM r) UNION SELECT n, x FROM s",
    };
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++)
        assert_string_equal(copies_of_x(QUERIES[i]), "v");
    assert_string_equal(copies_of_x("SELECT k FROM r WHERE k = ALL (SELECT x FROM s)"), "x");
    assert_string_equal(copies_of_x("SELECT *, v FROM r UNION SELECT n, x, y FROM s"), "x");
}

static void a_list_of_names_renames_by_position(void **state)
{
    (void)state;
    static const char *const QUERIES[] = {
        "WITH t (k, v) AS (SELECT n, x FROM s) SELECT k, v FROM t",
        "WITH t (k, v) AS NOT MATERIALIZED (SELECT n, x FROM s) SELECT v FROM t",
        "SELECT v FROM (SELECT n, x FROM s) t (k, v)",
        "SELECT v FROM (SELECT a, b FROM r UNION SELECT n, x FROM s) AS t (k, v)",
    };
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++)
        assert_string_equal(copies_of_x(QUERIES[i]), "v");
    assert_string_equal(copies_of_x("SELECT k FROM (SELECT n, x FROM s) t (k)"), "x");
    assert_string_equal(copies_of_x("(SELECT x FROM s) UNION (SELECT k FROM r)"), "x");
    assert_string_equal(copies_of_x("SELECT 1 WHERE EXISTS (SELECT x FROM s) AND (b)"), "x");
}

static void functions_and_values_in_from_are_followed(void **state)
{
    (void)state;
    assert_string_equal(
        copies_of_x("SELECT v.p AS q FROM s, LATERAL (VALUES (1, w), (2, s.x)) v (n, p)"), "p q");
    static const char *const QUERIES[] = {
        "SELECT u.v FROM s CROSS JOIN unnest(string_to_array(x, ',')) WITH ORDINALITY u (v, n)",
        "SELECT v FROM (r JOIN s USING (k)), jsonb_to_record(s.x::jsonb) AS u (n numeric(9, 2), v text)",
        "SELECT to_jsonb(u) AS v FROM s LEFT JOIN LATERAL jsonb_each(x::jsonb) u (k, n) ON true",
    };
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++) {
        const query_columns *q = read_of(QUERIES[i]);
        assert_true(names_have(query_columns_results(a, q, "s", "x", FLOW_ANY), "v"));
        assert_int_equal(query_columns_blind_spot(q).kind, BLIND_NONE);
    }
}

static void what_hides_a_column_is_found(void **state)
{
    (void)state;
    static const struct {
        blind_kind kind;
        const char *query;
    } CASES[] = {
        {BLIND_STAR, "SELECT k, v FROM r UNION ALL SELECT * FROM s"},
        {BLIND_STAR, "(SELECT r.* FROM r) UNION SELECT n, x FROM s"},
        {BLIND_STAR, "SELECT k, v FROM r EXCEPT TABLE s"},
        {BLIND_STAR, "WITH t (k, v) AS (SELECT * FROM s) SELECT v FROM t"},
        {BLIND_STAR, "SELECT v FROM (SELECT * FROM s) t (k, v)"},
        {BLIND_ROW, "SELECT k, to_jsonb(s) AS v FROM stage.s"},
        {BLIND_ROW, "SELECT k, c::text AS v FROM r JOIN s c USING (k)"},
        {BLIND_ROW, "SELECT ROW(c.*, 1)::text AS v FROM s AS c"},
        {BLIND_ROW, "WITH t AS (SELECT x FROM s) SELECT json_agg(t) AS v FROM t"},
        {BLIND_ROW, "SELECT (SELECT json_agg(t) FROM (SELECT x FROM s) t) AS v FROM r"},
        {BLIND_ROW, "SELECT v FROM s, jsonb_each(to_jsonb(s)) e (k, v)"},
        {BLIND_COLUMN_LIST, "SELECT v FROM r, stage.s c (k, v)"},
        {BLIND_UNNAMED, "SELECT value FROM s, jsonb_each(x::jsonb) e"},
        {BLIND_UNNAMED, "SELECT column1 FROM s, LATERAL (VALUES (x), (y)) v"},
        {BLIND_UNNAMED, "SELECT k, (jsonb_each_text(x::jsonb)).* FROM s"},
        {BLIND_NATURAL, "SELECT k, x FROM r NATURAL JOIN s"},
        {BLIND_NONE,
         "SELECT k FROM s, unnest(ARRAY['a', 'b']) k, generate_series(date '2027-01-01', current_date, interval '1 day') d"},
        {BLIND_NONE, "SELECT * FROM r JOIN s USING (k)"},
        {BLIND_NONE, "SELECT t.* FROM (SELECT k FROM r UNION SELECT x FROM s) t"},
        {BLIND_NONE, "WITH t AS (SELECT * FROM s) SELECT x FROM t UNION SELECT k FROM r"},
        {BLIND_NONE, "SELECT count(*), count(s.*), count(s), n * 2 FROM s UNION SELECT 1, 2, 3, 4"},
        {BLIND_NONE, "SELECT r.s, k AS r, (SELECT max(x) FROM s c WHERE c.k = r.k) FROM r"},
        {BLIND_NONE, "SELECT EXISTS (SELECT s.* FROM s) AS v, extract(year FROM d::date) FROM r"},
        {BLIND_NONE,
         "SELECT g, column1 FROM generate_series(1, 3) g, (VALUES ('a')) v ORDER BY g, lower(x)"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        if (query_columns_blind_spot(read_of(CASES[i].query)).kind != CASES[i].kind)
            fail_msg("%s", CASES[i].query);
}

static void a_result_is_traced_only_while_it_keeps_its_value(void **state)
{
    (void)state;
    static const char *const KEPT[] = {"x::varchar(9)",
                                       "CAST(s.x AS numeric(9, 0))",
                                       "nullif(upper(trim(x)), '')",
                                       "coalesce(r.y, s.x, '-')",
                                       "max(x)",
                                       "coalesce(x::int, -1)"};
    static const char *const COMPUTED[] = {"substr(x, 3)",
                                           "'C' || x",
                                           "x::int + 1",
                                           "ltrim(x, '0')",
                                           "trim(LEADING '0' FROM x)",
                                           "CASE y WHEN 'a' THEN x END"};
    static const char QUERY[] = "SELECT lower(v) AS id FROM (SELECT %s AS v FROM r, s) t";
    for (size_t i = 0; i < COUNT_OF(KEPT); i++) {
        const query_columns *q = read_of(arena_printf(a, QUERY, KEPT[i]));
        assert_true(names_have(query_columns_origins(a, q, "s", "id"), "x"));
        assert_false(query_columns_computes(a, q, "id"));
    }
    for (size_t i = 0; i < COUNT_OF(COMPUTED); i++)
        assert_true(query_columns_computes(a, read_of(arena_printf(a, QUERY, COMPUTED[i])), "id"));
}

static void an_item_is_read_however_it_ends(void **state)
{
    (void)state;
    static const char *const QUERIES[] = {
        "SELECT x::jsonb->>'city' v FROM s",
        "SELECT ARRAY[x, y] v FROM s",
        "SELECT ARRAY[k, n], v FROM r UNION SELECT ARRAY[k, n], x FROM s",
        "SELECT t.k, t.v FROM r t UNION ALL SELECT t.n, t.x FROM s t",
    };
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++)
        assert_string_equal(
            shown(query_columns_results(a, read_of(QUERIES[i]), "s", "x", FLOW_ANY)), "v");
}

static void only_what_gives_the_value_counts_for_a_key(void **state)
{
    (void)state;
    assert_string_equal(shown(query_columns_origins(
                            a, read_of("SELECT nullif(x, merged) AS id FROM s"), "s", "id")),
                        "x");
    assert_false(query_columns_computes(
        a, read_of("SELECT s.id FROM s, jsonb_to_recordset(s.x::jsonb) i (id text)"), "id"));
    assert_true(query_columns_computes(
        a, read_of("SELECT i.id FROM s, jsonb_to_recordset(s.x::jsonb) i (id text)"), "id"));
}

static const char *joined_to_k(const char *condition)
{
    const char *query = arena_printf(a, "SELECT 1 FROM r JOIN s ON %s WHERE n > 1", condition);
    return shown(query_columns_joined(a, read_of(query), "r", "k", "s"));
}

static void a_join_is_followed_while_it_keeps_the_values(void **state)
{
    (void)state;
    static const char *const CONDITIONS[] = {"trim(s.x) = r.k",
                                             "(r.n, r.k) = (s.n, trim(s.x))",
                                             "(r.k) = (s.x)",
                                             "CAST(s.x AS int) = r.k::int",
                                             "(r.k = s.x::varchar(9) AND r.n = s.n)",
                                             "r.n < 2 OR upper(r.k) = upper(nullif(s.x, s.y))"};
    for (size_t i = 0; i < COUNT_OF(CONDITIONS); i++)
        assert_string_equal(joined_to_k(CONDITIONS[i]), "x");
    assert_string_equal(joined_to_k("r.k >= s.x AND r.k = s.y || s.z"), "");
}

/* The reader meets a query before any server has checked it. */
static void a_query_that_is_cut_anywhere_is_read_to_its_end(void **state)
{
    (void)state;
    static const char QUERY[] =
        "SELECT x AS v, ARRAY[nullif(a, 'b'), trim(c)] d FROM (r JOIN stage.s ON (r.k, n) = (s.k, 1)), "
        "LATERAL (VALUES (y), (z)) t (p), unnest(w) WITH ORDINALITY u (q, n) UNION (TABLE r)";
    for (size_t length = strlen("SELECT x AS v"); length < sizeof QUERY; length++)
        assert_true(names_have(words(copies_of_x(arena_copy_bytes(a, QUERY, length))), "v"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_has_its_own_name_or_its_alias),
        cmocka_unit_test(a_keyword_in_quotes_or_behind_a_dot_is_a_column),
        cmocka_unit_test(the_first_branch_names_the_columns_of_the_others),
        cmocka_unit_test(a_list_of_names_renames_by_position),
        cmocka_unit_test(functions_and_values_in_from_are_followed),
        cmocka_unit_test(what_hides_a_column_is_found),
        cmocka_unit_test(a_result_is_traced_only_while_it_keeps_its_value),
        cmocka_unit_test(an_item_is_read_however_it_ends),
        cmocka_unit_test(only_what_gives_the_value_counts_for_a_key),
        cmocka_unit_test(a_join_is_followed_while_it_keeps_the_values),
        cmocka_unit_test(a_query_that_is_cut_anywhere_is_read_to_its_end),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
