/* Plans as EXPLAIN writes them, which the tests' small loads do not produce. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/diagnose/explain_plan.h"

static explain_plan digest_of(arena *a, const char *quoted_with_apostrophes)
{
    char *text = arena_copy(a, quoted_with_apostrophes);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    json_t *plan = json_loads(text, 0, NULL);
    assert_non_null(plan);
    const explain_plan digest = explain_plan_read(a, plan);
    json_decref(plan);
    return digest;
}

static void spill_is_charged_to_the_node_that_wrote(void **state)
{
    (void)state;
    arena *a = arena_new();
    const explain_plan digest = digest_of(
        a,
        "[{'Plan': {'Node Type': 'Unique', 'Temp Written Blocks': 90, 'Plans': ["
        "  {'Node Type': 'Sort', 'Sort Space Type': 'Disk', 'Temp Written Blocks': 90, 'Plans': ["
        "    {'Node Type': 'Hash', 'Hash Batches': 4}, {'Node Type': 'Result'}]}]}}]");
    assert_string_equal(names_join(a, digest.spills, " "), "Sort Hash");
    arena_free(a);
}

static void workers_plans_and_triggers_are_shown(void **state)
{
    (void)state;
    arena *a = arena_new();
    const explain_plan digest = digest_of(
        a,
        "[{'Plan': {'Node Type': 'Custom Scan', 'Plan Rows': 1200, 'Total Cost': 7.2,"
        "  'Distributed Query': {'Job': {'Tasks': [{'Remote Plan': [[{'Plan':"
        "    {'Node Type': 'Seq Scan', 'Relation Name': 'hub_1', 'Filter': '(n > 1)',"
        "     'Plan Rows': 9, 'Actual Rows': 1, 'Actual Loops': 1, 'Actual Total Time': 0.5}"
        "  }]]}]}}}, 'Triggers': [{'Trigger Name': 'audit', 'Calls': 2, 'Time': 40}]}]");
    assert_string_equal(names_join(a, digest.lines, "\n"),
                        "-> Custom Scan (about 1,200 rows, cost 7)\n"
                        "   -> Seq Scan on hub_1 (1 row, expected 9, 0.5 ms)\n"
                        "        Filter: (n > 1)\n"
                        "Trigger audit (2 calls, 40.0 ms)");
    assert_int_equal(digest.spills.count, 0);
    arena_free(a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spill_is_charged_to_the_node_that_wrote),
        cmocka_unit_test(workers_plans_and_triggers_are_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
