#include "stage/erase/query_columns.h"
#include "tests/support/model_support.h"

/* The results into which the query copies column x of input s. */
static const char *copies_of_x(const char *query)
{
    const source reader = {.query = query, .after = words("r s")};
    return shown(query_columns_results(a, query_columns_read(a, &reader), "s", "x", FLOW_COPY));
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_has_its_own_name_or_its_alias),
        cmocka_unit_test(a_keyword_in_quotes_or_behind_a_dot_is_a_column),
        cmocka_unit_test(the_first_branch_names_the_columns_of_the_others),
        cmocka_unit_test(a_list_of_names_renames_by_position),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
