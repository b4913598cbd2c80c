#include "cli/diagnose/explain_plan.h"

#include "cli/output/humanize.h"
#include "cli/output/print.h"

enum { SHOWN_CONDITION_WIDTH = 100 };

static const char *text(const json_t *node, const char *key)
{
    return json_string_value(json_object_get(node, key));
}

static double number(const json_t *node, const char *key)
{
    return json_number_value(json_object_get(node, key));
}

static const char *node_name(arena *a, const json_t *node)
{
    static const char *const PARTS[][2] = {
        {"Strategy", ", "},        {"Join Type", ", "},
        {"Operation", ", "},       {"Custom Plan Provider", ", "},
        {"Relation Name", " on "}, {"CTE Name", " on "},
        {"Function Name", " on "}, {"Index Name", " using "}};
    buffer name = {0};
    buffer_printf(&name, "%s%s",
                  json_is_true(json_object_get(node, "Parallel Aware")) ? "Parallel " : "",
                  text(node, "Node Type"));
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        const char *part = text(node, PARTS[i][0]);
        if (part && !text_equal(part, "Plain") && !text_equal(part, "Select"))
            buffer_printf(&name, "%s%s", PARTS[i][1], part);
    }
    return buffer_finish(&name, a);
}

static const char *node_figures(arena *a, const json_t *node)
{
    const char *expected = humanize_count(a, (int64_t)number(node, "Plan Rows"), "row");
    const double loops = number(node, "Actual Loops");
    if (!json_object_get(node, "Actual Loops"))
        return arena_printf(a, "about %s, cost %.0f", expected, number(node, "Total Cost"));
    if (loops < 1)
        return "never ran";
    return arena_printf(
        a, "%s, expected %s, %.1f ms%s",
        humanize_count(a, (int64_t)number(node, "Actual Rows"), "row"),
        humanize_number(a, (int64_t)number(node, "Plan Rows")), number(node, "Actual Total Time"),
        loops > 1 ? arena_printf(a, ", each of %s", humanize_count(a, (int64_t)loops, "loop"))
                  : "");
}

/* A node's blocks include those of the nodes below it. */
static bool spills(const json_t *node)
{
    const json_t *below = json_object_get(node, "Plans");
    double own_blocks = number(node, "Temp Written Blocks");
    for (size_t i = 0; i < json_array_size(below); i++)
        own_blocks -= number(json_array_get(below, i), "Temp Written Blocks");
    return own_blocks > 0 || text_equal(text(node, "Sort Space Type"), "Disk") ||
           number(node, "Hash Batches") > 1 || number(node, "Disk Usage") > 0;
}

static void add_node(arena *a, const json_t *node, int depth, explain_plan *out)
{
    static const char *const CONDITIONS[] = {"Hash Cond", "Merge Cond", "Index Cond", "Join Filter",
                                             "Filter"};
    const char *name = node_name(a, node);
    names_add(a, &out->lines,
              arena_printf(a, "%*s-> %s (%s%s)", depth * 3, "", name, node_figures(a, node),
                           spills(node) ? ", spills to disk" : ""));
    if (spills(node))
        names_add_new(a, &out->spills, name);
    for (size_t i = 0; i < COUNT_OF(CONDITIONS); i++)
        if (text(node, CONDITIONS[i]))
            names_add(
                a, &out->lines,
                arena_printf(a, "%*s     %s: %s", depth * 3, "", CONDITIONS[i],
                             print_shorten(a, text(node, CONDITIONS[i]), SHOWN_CONDITION_WIDTH)));
}

/* Nodes are looked for everywhere, which also finds the plans of Citus's workers. */
static void walk(arena *a, json_t *value, int depth, explain_plan *out)
{
    if (text(value, "Node Type"))
        add_node(a, value, depth++, out);
    if (text(value, "Trigger Name"))
        names_add(a, &out->lines,
                  arena_printf(a, "Trigger %s (%s, %.1f ms)", text(value, "Trigger Name"),
                               humanize_count(a, (int64_t)number(value, "Calls"), "call"),
                               number(value, "Time")));
    for (size_t i = 0; i < json_array_size(value); i++)
        walk(a, json_array_get(value, i), depth, out);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        walk(a, json_object_iter_value(at), depth, out);
}

explain_plan explain_plan_read(arena *a, json_t *plan)
{
    explain_plan digest = {0};
    walk(a, plan, 0, &digest);
    return digest;
}
