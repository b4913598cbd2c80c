#include "vault/prune/prune_check.h"

#include "vault/target/target_ops.h"

/* The batches that go and that the target lacks, and the pruned ones that it has. */
static const char COVERAGE[] =
    "SELECT count(*) FILTER (WHERE batch_id = ANY ($2) AND source = ANY ($3) AND target IS NULL\n"
    "                          AND extract_dts >= " LEDGER_IMPORT_END("$1") "),\n"
    "       count(*) FILTER (WHERE pruned AND target IS NOT NULL)\n"
    "  FROM {ledger}.batches\n"
    "  LEFT JOIN (SELECT * FROM {ledger}.changes WHERE target = $1) c USING (batch_id)\n"
    " WHERE status = 'loaded'";

static const char LEFT_OUT[] =
    "SELECT name FROM (SELECT target, format('%I.%I', $3 || schema, target) AS name\n"
    "                    FROM {ledger}.targets WHERE target <> ALL ($1)) t\n"
    " WHERE to_regclass(name) IS NOT NULL\n"
    "   AND EXISTS (SELECT FROM {ledger}.changes c\n"
    "                WHERE c.target = t.target AND batch_id = ANY ($2) AND written + deleted > 0)\n"
    "   AND target !~ '^(pit|bridge)_' ORDER BY 1";

static bool check_coverage(const warehouse *w, arena *a, const target *t, const char *going,
                           const baseline *old, dv_error *err)
{
    const db_rows *found = warehouse_query(
        w, a, COVERAGE, DB_ARGS(t->table, going, db_array_text(a, target_sources(a, t))), err);
    if (!found)
        return false;
    const baseline_table *counts = baseline_find(old, t->table, BASELINE_COUNTS);
    if (db_integer(found, 0, 0) == 0 && (!counts || counts->rows <= db_integer(found, 0, 1)))
        return true;
    error_set(err, DV_USAGE, "cannot prune while %s lacks some of the old batches", t->table);
    error_detail(err, "It could never get them afterwards. Nothing was changed.");
    return error_hint(err, "\"dvload replay --from start\" fills it. Then prune again.");
}

bool prune_check_targets(const warehouse *w, arena *a, const prune_plan *plan, const baseline *old,
                         dv_error *err)
{
    const model *m = w->model;
    const char *going = ledger_ids(a, plan->going);
    names known = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        names_add(a, &known, t->table);
        if (!target_ops_of(t)->is_derived && !check_coverage(w, a, t, going, old, err))
            return false;
    }
    const db_rows *left_out = warehouse_query(
        w, a, LEFT_OUT, DB_ARGS(db_array_text(a, known), going, m->schema_prefix), err);
    if (!left_out || left_out->count == 0)
        return left_out != NULL;
    error_set(err, DV_USAGE, "cannot prune while the config lacks the target of %s",
              names_join(a, (names){left_out->cells, left_out->count}, ", "));
    error_detail(err, "Its rows could not be saved in the baseline. Nothing was changed.");
    return error_hint(err, "Put it back into the config, or drop its table. Then prune again.");
}
