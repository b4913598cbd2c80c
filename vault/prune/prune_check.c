#include "vault/prune/prune_check.h"

#include "stage/erase/column_roles.h"
#include "vault/erase/given_keys.h"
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

/* Whether the rows that the feed leaves in the baseline have these columns of its source. */
static bool saves(arena *a, const key_sites *sites, const key_site *site, const feed *f,
                  names columns)
{
    columns = names_without(a, columns, key_sites_columns_of(a, f->source, f->key));
    for (size_t i = 0; f->target->kind != TARGET_HUB && i < f->ref_count; i++)
        columns = names_without(a, columns, key_sites_columns_of(a, f->source, f->refs[i]));
    for (size_t i = 0; i < columns.count; i++)
        if (!model_constant(f->source, columns.items[i]) &&
            !names_have(column_roles_other_targets(a, sites, site, columns.items[i]),
                        f->target->table))
            return false;
    return true;
}

/* Some table of the source must have the feed's key beside the person's. */
static bool can_be_traced(arena *a, const key_sites *sites, const key_site *site, const feed *f)
{
    const source *s = f->source;
    const names both = names_union(a, key_sites_columns_of(a, s, f->key), site->columns);
    for (const feed *other = s->feeds; other < s->feeds + s->feed_count; other++)
        if (saves(a, sites, site, other, both))
            return true;
    return false;
}

/* An order's address may be tied to its customer by nothing but the files. */
static bool check_personal(arena *a, const key_sites *sites, const key_site *site, dv_error *err)
{
    const source *s = site->source;
    const names listed = column_roles_listed(a, sites, s);
    for (size_t i = 0; i < listed.count; i++) {
        const char *column = listed.items[i];
        if (column_role_of(a, sites, site, s, column) != COLUMN_CLEARED)
            continue;
        const names stored_in = column_roles_other_targets(a, sites, site, column);
        for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++) {
            if (!names_have(stored_in, f->target->table) || can_be_traced(a, sites, site, f))
                continue;
            error_set(err, DV_USAGE, "cannot prune while only the files say whose \"%s\" is in %s",
                      column, f->target->table);
            error_detail(
                err,
                "It is listed as personal, and could never be erased afterwards. Nothing was changed.");
            return error_hint(
                err,
                "Store %s in that table too, or add a link from source \"%s\" that has both keys. Give \"dvload replay --from start\", and prune again.",
                names_join(a, site->columns, " and "), s->name);
        }
    }
    return true;
}

static bool check_erasable(arena *a, const model *m, const prune_plan *plan, const target *t,
                           dv_error *err)
{
    if (t->kind != TARGET_HUB && t->kind != TARGET_DIMENSION)
        return true;
    const key_sites *sites = given_keys_sites(a, m, t);
    for (const key_site *site = sites->items; site < sites->items + sites->count; site++)
        if (plan->cuts[site->source - m->sources].batch_count > 0 &&
            !check_personal(a, sites, site, err))
            return false;
    return true;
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
        if (!check_erasable(a, m, plan, t, err))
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
