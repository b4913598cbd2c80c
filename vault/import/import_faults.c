#include "vault/import/import_faults.h"

enum { MOST_EXAMPLES = 3 };

static const char EXAMPLES[] =
    "SELECT left(example, 200), count(*) OVER () FROM ({offenders}) o(example) LIMIT {most}";

static import_fault *find_or_add(import_faults *faults, import_rule rule)
{
    for (import_fault *f = faults->items; f < faults->items + faults->count; f++)
        if (text_equal(f->rule.problem, rule.problem))
            return f;
    import_fault *added = ARENA_PUSH(faults->a, faults->items, faults->count);
    added->rule = rule;
    return added;
}

names *import_faults_note(import_faults *faults, import_rule rule)
{
    import_fault *f = find_or_add(faults, rule);
    return f->count++ < MOST_EXAMPLES ? &f->examples : NULL;
}

bool import_faults_search(import_faults *faults, db *conn, const sql *q, import_rule rule,
                          const char *select, dv_error *err)
{
    sql *own = sql_new(faults->a, q);
    sql_bind_template(own, "offenders", select);
    sql_bind_number(own, "most", MOST_EXAMPLES);
    const db_rows *found = sql_query(conn, own, EXAMPLES, DB_NO_ARGS, err);
    if (!found || found->count == 0)
        return found != NULL;
    import_fault *f = find_or_add(faults, rule);
    f->count += db_integer(found, 0, 1);
    for (size_t i = 0; i < found->count && f->examples.count < MOST_EXAMPLES; i++)
        names_add(faults->a, &f->examples, db_text(found, i, 0));
    return true;
}

bool import_faults_allow(const import_faults *faults, dv_error *err)
{
    if (faults->count == 0)
        return true;
    arena *a = faults->a;
    names problems = {0};
    names details = {0};
    names hints = {0};
    for (const import_fault *f = faults->items; f < faults->items + faults->count; f++) {
        names_add(a, &problems,
                  arena_printf(a, "%s (%s)", f->rule.problem, text_number(a, f->count)));
        names_add(
            a, &details,
            arena_printf(a, "Of %s: [%s].", f->rule.problem, names_join(a, f->examples, "], [")));
        names_add_new(a, &hints, f->rule.hint);
    }
    error_set(err, DV_USAGE, "%s", names_join(a, problems, "; "));
    error_detail(err, "Nothing was changed. Here are examples. %s", names_join(a, details, " "));
    return error_hint(err, "%s", names_join(a, hints, " "));
}
