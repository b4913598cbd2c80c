#include "vault/ddl/schema_review.h"

#include "common/ledger/ledger.h"
#include "vault/baseline/definition.h"
#include "vault/ddl/key_definition.h"
#include "vault/ddl/schema_widening.h"
#include "vault/target/target_ops.h"

static const char STORED[] =
    "SELECT t.recipe, t.structure, t.settings, t.fed_by, t.stale,\n"
    "       " SQL_FIND_RELATION("n.quoted") " IS NULL\n"
    "  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY n(target, quoted, position)\n"
    "  LEFT JOIN {ledger}.targets t USING (target) ORDER BY position";

static const char WHOLE[] =
    "SELECT distributed, functions,\n"
    "       EXISTS (SELECT FROM {ledger}.targets WHERE target <> ALL ($1) AND settings <> ''),\n"
    "       baseline IS NOT NULL\n"
    "  FROM {ledger}.warehouse";

static const char HISTORY[] =
    "SELECT ARRAY(SELECT DISTINCT source FROM {ledger}.changes JOIN {ledger}.batches USING (batch_id)\n"
    "              WHERE target = $1 AND status = 'loaded' ORDER BY source)";

static const char IMPORTS[] =
    "SELECT string_agg(DISTINCT imported, ' ') FROM {ledger}.changes JOIN {ledger}.batches USING (batch_id)\n"
    " WHERE target = $1 AND status = 'loaded' AND pruned AND written + deleted > 0\n"
    "HAVING bool_and(imported IS NOT NULL)";

static const char MISSED[] =
    "SELECT n.target, n.source,\n"
    "       (SELECT count(*) FROM {ledger}.batches b WHERE source = n.source AND status = 'loaded'\n"
    "           AND NOT pruned AND extract_dts >= " LEDGER_IMPORT_END("n.target") "\n"
    "           AND NOT EXISTS (SELECT FROM {ledger}.changes c\n"
    "                            WHERE c.batch_id = b.batch_id AND c.target = n.target))\n"
    "  FROM unnest($1::text[], $2::text[]) n(target, source)\n"
    "  LEFT JOIN {ledger}.targets t USING (target)\n"
    " WHERE (n.source = ANY (t.fed_by)) IS NOT TRUE";

static const char FED[] =
    "UPDATE {ledger}.targets t SET fed_by = fed_by || n.sources\n"
    "  FROM (SELECT target, array_agg(source) AS sources\n"
    "          FROM unnest($1::text[], $2::text[]) n(target, source) GROUP BY 1) n\n"
    " WHERE t.target = n.target";

static names named_columns(arena *a, const target *t)
{
    names columns = {0};
    for (size_t i = 0; i < t->payload_count; i++)
        columns = names_union(a, columns, t->payloads[i].columns);
    return columns;
}

static const char *describe(arena *a, const table *t, size_t count)
{
    return arena_printf(a, "%s (%s; %s)", t->name,
                        names_join(a, (names){t->columns.items, count}, ","),
                        names_join(a, (names){t->types.items, count}, ","));
}

const char *schema_structure(arena *a, const table *t)
{
    return text_digest(a, describe(a, t, t->fixed_count));
}

names schema_type1_entries(arena *a, const target *t, names columns)
{
    names entries = {0};
    for (size_t i = 0; t->kind == TARGET_DIMENSION && i < columns.count; i++)
        if (names_have(t->payloads[PAYLOAD_OVERWRITTEN].columns, columns.items[i]))
            names_add(a, &entries, arena_printf(a, "column %s = type1", columns.items[i]));
    return entries;
}

static target_review wanted(arena *a, const model *m, const target *t)
{
    target_review r = {.target = t, .fit = FIT_NEW, .named = named_columns(a, t)};
    r.tables = target_tables(a, m, t, r.named);
    r.key_definition = names_union(a, t->key_definition, schema_type1_entries(a, t, r.named));
    r.structure = schema_structure(a, &r.tables.items[0]);
    names settings = names_union(a, r.key_definition, target_sources(a, t));
    for (size_t i = 0; i < r.tables.count; i++)
        names_add(a, &settings, describe(a, &r.tables.items[i], r.tables.items[i].columns.count));
    for (size_t i = 0; i < t->feed_count; i++)
        names_add(a, &settings, t->feeds[i]->source->signature);
    r.settings = text_digest(a, names_join(a, settings, "\n"));
    return r;
}

static void conflict(target_review *r, const char *why)
{
    r->fit = FIT_CONFLICT;
    r->why = r->why ? r->why : why;
}

static void differs(arena *a, target_review *r, const char *was, const char *is)
{
    conflict(r,
             arena_printf(a, "was loaded with \"%s\", and the config now gives \"%s\"", was, is));
}

static void entry_differs(arena *a, target_review *r, const char *was, const char *is)
{
    names_add(a, &r->changed, is);
    differs(a, r, was, is);
}

/* The columns that the model would store now and that the table has already. */
static bool compare_columns(const warehouse *w, arena *a, target_review *r, names stored_definition,
                            dv_error *err)
{
    const target *t = r->target;
    names present;
    names types;
    column_orders orders;
    if (t->payload_count == 0)
        return true;
    if (!table_describe(w, a, r->tables.items[0].quoted, &present, &types, err) ||
        !ledger_column_orders(w, a, t->feeds[0]->source, &orders, err))
        return false;
    names columns = r->named;
    for (size_t i = 0; t->payloads[0].open && i < orders.count; i++)
        if (text_equal(orders.items[i].payload, t->payloads[0].name))
            columns = names_union(
                a, columns, names_without(a, orders.items[i].columns, t->payloads[0].excluded));
    for (size_t i = 0; i < columns.count; i++) {
        const char *column = columns.items[i];
        const size_t at = names_find(present, column);
        if (at == NOT_FOUND)
            continue;
        const char *type = value_sql_type(model_type(t->feeds[0]->source, column));
        if (!text_equal(types.items[at], type) && !schema_widening_of_type(types.items[at], type)) {
            r->reshaped = true;
            if (!names_have(t->feeds[0]->source->named_columns, column))
                r->advice = arena_printf(
                    a,
                    " If \"%s\" is no longer delivered or derived, keep its type.%s and list it under \"optional\".",
                    column, column);
            differs(a, r, arena_printf(a, "%s %s", column, types.items[at]),
                    arena_printf(a, "%s %s", column, type));
        }
        /* Type 1 would overwrite the column's history, and type 2 would make it up. */
        const char *type1 = arena_printf(a, "column %s = type1", column);
        const char *type2 = arena_printf(a, "column %s = type2", column);
        const bool was_type1 = names_have(stored_definition, type1);
        if (was_type1 != names_have(r->key_definition, type1))
            entry_differs(a, r, was_type1 ? type1 : type2, was_type1 ? type2 : type1);
    }
    return true;
}

/* A satellite keeps its order_by column outside the payload. Under another order_by, a column may
 * enter or leave the payload with another type than it has in the table. */
static bool compare_order_column(const warehouse *w, arena *a, target_review *r,
                                 names stored_definition, dv_error *err)
{
    const target *t = r->target;
    if (t->kind != TARGET_SATELLITE || r->fit != FIT_CONFLICT ||
        text_equal(key_definition_find(stored_definition, "order_by = "),
                   key_definition_find(r->key_definition, "order_by = ")))
        return true;
    const table *own = &r->tables.items[0];
    names present;
    names types;
    if (!table_describe(w, a, own->quoted, &present, &types, err))
        return false;
    for (size_t i = own->fixed_count; i < present.count; i++) {
        const value_type type = model_type(t->feeds[0]->source, present.items[i]);
        r->reshaped |= !text_equal(types.items[i], value_sql_type(type));
    }
    return true;
}

/* Finds the integer columns that are to be decimals, and whether the fixed ones differ otherwise.
 */
static bool compare_structure(const warehouse *w, arena *a, target_review *r, const char *stored,
                              dv_error *err)
{
    names widened = {0};
    for (size_t i = 0; i < r->tables.count; i++) {
        table present = r->tables.items[i];
        if (!schema_widening_describe(w, a, r->target, present.quoted, &present, &widened, err))
            return false;
    }
    const table narrow = schema_widening_undone(a, &r->tables.items[0], widened);
    r->lacks_fixed_columns = !text_equal(stored, schema_structure(a, &narrow));
    r->widens = widened.count > 0;
    const char *obstacle = schema_widening_obstacle(a, r->target, widened);
    if (obstacle)
        conflict(r, obstacle);
    return true;
}

/* A baseline that cannot be read is left for the replay to report. */
static bool compare_baseline(const warehouse *w, arena *a, target_review *r, dv_error *err)
{
    baseline current;
    dv_error unreadable = {0};
    if (r->changed.count == 0 || !baseline_in_force(w, a, &current, &unreadable))
        return true;
    const baseline_table *saved = baseline_find(&current, r->target->table, BASELINE_ROWS);
    for (size_t i = 0; saved && i < r->changed.count; i++)
        r->is_beyond_replay |= !definition_allows(a, saved, r->changed.items[i]);
    if (!r->is_beyond_replay)
        return true;
    const db_rows *imports = warehouse_query(w, a, IMPORTS, DB_ARGS(r->target->table), err);
    if (imports && imports->count > 0)
        r->imports = db_text(imports, 0, 0);
    return imports != NULL;
}

static bool compare(const warehouse *w, arena *a, target_review *r, const db_rows *rows, size_t row,
                    dv_error *err)
{
    if (!db_text(rows, row, 1))
        return true;
    const bool stale = db_boolean(rows, row, 4);
    const bool missing = db_boolean(rows, row, 5);
    r->fit = FIT_SAME;
    if (!stale && !missing && text_equal(db_text(rows, row, 2), r->settings))
        return true;
    r->fit = FIT_ADJUST;
    r->is_back = !*db_text(rows, row, 2);
    const names fed_by = db_array(a, rows, row, 3);
    r->fed_by = names_without(a, fed_by, names_without(a, fed_by, target_sources(a, r->target)));
    const names stored = db_array(a, rows, row, 0);
    for (size_t i = 0; i < r->target->key_definition.count; i++) {
        const char *was = key_definition_find(stored, r->key_definition.items[i]);
        if (was && !names_have(r->target->key_definition, was) &&
            strncmp(was, "derive.", strlen("derive.")) == 0)
            r->advice =
                " If the rule is to change from now on, put the old one in a dated section.";
        if (!was || text_equal(was, r->key_definition.items[i]))
            continue;
        r->is_hashed_otherwise |= was == key_definition_find(stored, "hash = ") ||
                                  was == key_definition_find(stored, "hash_rules = ");
        if (schema_widening_of_entry(was, r->key_definition.items[i]))
            r->widens_key = true;
        else
            entry_differs(a, r, was, r->key_definition.items[i]);
    }
    if (!compare_columns(w, a, r, stored, err) || !compare_order_column(w, a, r, stored, err))
        return false;
    if (!compare_structure(w, a, r, db_text(rows, row, 1), err))
        return false;
    r->lacks_fixed_columns |= missing;
    r->reshaped |= r->lacks_fixed_columns;
    if (stale)
        conflict(r, "has rows of batches that were undone while the config lacked it");
    if (r->reshaped)
        conflict(r, missing ? "is missing from the database" : "has other columns than it needs");
    /* What is no longer in the config must come back as it was. */
    for (size_t i = 0; r->fit == FIT_ADJUST && i < stored.count; i++)
        if (!key_definition_find(r->key_definition, stored.items[i]))
            names_add(a, &r->key_definition, stored.items[i]);
    if (r->fit != FIT_CONFLICT)
        return true;
    r->reshaped |= r->widens;
    r->widens = false;
    const db_rows *history = warehouse_query(w, a, HISTORY, DB_ARGS(r->target->table), err);
    if (!history)
        return false;
    r->history = db_array(a, history, 0, 0);
    return compare_baseline(w, a, r, err);
}

static const char *lost_sources(arena *a, const model *m, const schema_review *review)
{
    names sections = {0};
    for (const target_review *r = review->items; r < review->items + review->count; r++)
        for (size_t i = 0; i < r->history.count; i++)
            if (!model_source(m, r->history.items[i]))
                names_add_new(a, &sections, arena_printf(a, "[source %s]", r->history.items[i]));
    return sections.count > 0 ? names_join(a, sections, ", ") : NULL;
}

/* Every batch that a table in conflict has must be undone, and those of its sources loaded. Only a
 * replay of all sources brings a baseline back. */
static const char *narrowest_replay(arena *a, const model *m, const schema_review *review,
                                    bool has_baseline)
{
    enum { MOST_NAMED = 12 };
    names sources = {0};
    bool needs_all = has_baseline;
    for (const target_review *r = review->items; r < review->items + review->count; r++) {
        if (r->history.count == 0)
            continue;
        sources = names_union(a, sources, names_union(a, r->history, target_sources(a, r->target)));
        needs_all |= r->is_hashed_otherwise;
    }
    if (needs_all || sources.count >= m->source_count || sources.count > MOST_NAMED)
        return "dvload replay --from start";
    return arena_printf(a, "dvload replay --from start %s", names_join(a, sources, " "));
}

bool schema_review_make(const warehouse *w, arena *a, schema_review *out, dv_error *err)
{
    const model *m = w->model;
    *out = (schema_review){.items = ARENA_NEW(a, target_review, m->target_count),
                           .count = m->target_count};
    names targets = {0};
    names quoted = {0};
    for (size_t i = 0; i < m->target_count; i++) {
        out->items[i] = wanted(a, m, &m->targets[i]);
        names_add(a, &targets, m->targets[i].table);
        names_add(a, &quoted, out->items[i].tables.items[0].quoted);
    }
    if (!w->exists)
        return true;
    const char *list = db_array_text(a, targets);
    const db_args stored = DB_ARGS(list, db_array_text(a, quoted));
    warehouse_ask_ahead(w, STORED, stored);
    const db_rows *whole = warehouse_query(w, a, WHOLE, DB_ARGS(list), err);
    if (!whole)
        return false;
    const db_rows *rows = warehouse_query(w, a, STORED, stored, err);
    if (!rows)
        return false;
    if (db_boolean(whole, 0, 0) && !m->distributed) {
        error_set(err, DV_USAGE, "the warehouse is distributed, and the config does not say so");
        return error_hint(err, "Set \"distributed = citus\" under [warehouse].");
    }
    out->to_distribute = m->distributed && !db_boolean(whole, 0, 0);
    out->functions = db_text(whole, 0, 1);
    out->has_removed_targets = db_boolean(whole, 0, 2);
    out->settled = !out->to_distribute;
    for (size_t i = 0; i < out->count; i++) {
        out->items[i].is_passed_over = names_have(w->stopped_targets, m->targets[i].table);
        if (out->items[i].is_passed_over)
            out->items[i].fit = FIT_SAME;
        else if (!compare(w, a, &out->items[i], rows, i, err))
            return false;
        out->settled &= out->items[i].fit == FIT_SAME &&
                        text_equal(m->targets[i].schema, m->targets[i].configured_schema);
        out->blocked |= out->items[i].history.count > 0;
    }
    out->replay = narrowest_replay(a, m, out, db_boolean(whole, 0, 3));
    out->lost_sources = lost_sources(a, m, out);
    return true;
}

/* One that no replay can settle comes before the others. */
static const target_review *worst_conflict(const schema_review *review)
{
    const target_review *first = NULL;
    for (const target_review *r = review->items; r < review->items + review->count; r++) {
        if (r->history.count == 0)
            continue;
        if (r->is_beyond_replay)
            return r;
        first = first ? first : r;
    }
    return first;
}

bool schema_allow(const schema_review *review, dv_error *err)
{
    const target_review *r = worst_conflict(review);
    if (!r)
        return true;
    error_set(err, DV_USAGE, "the config does not fit the stored history: %s %s", r->target->table,
              r->why);
    error_detail(err, "Nothing was changed.");
    if (r->is_beyond_replay)
        return definition_advise(r->imports, r->advice, err);
    if (review->lost_sources)
        return error_hint(err,
                          "A rebuild needs every source whose batches are in the table. Put %s "
                          "back into the config, with or without its targets, and give "
                          "\"dvload replay --from start\".",
                          review->lost_sources);
    return error_hint(err,
                      "Put the config back, or rebuild from the archive under the new one "
                      "with \"%s\".%s",
                      review->replay, r->advice ? r->advice : "");
}

bool schema_gaps(const warehouse *w, arena *a, bool remember, names *notes, dv_error *err)
{
    names targets = {0};
    names sources = {0};
    for (size_t i = 0; w->exists && i < w->model->target_count; i++) {
        const names feeding = target_sources(a, &w->model->targets[i]);
        for (size_t s = 0; s < feeding.count; s++) {
            names_add(a, &targets, w->model->targets[i].table);
            names_add(a, &sources, feeding.items[s]);
        }
    }
    if (targets.count == 0)
        return true;
    const db_rows *rows = warehouse_query(
        w, a, MISSED, DB_ARGS(db_array_text(a, targets), db_array_text(a, sources)), err);
    targets = sources = (names){0};
    for (size_t i = 0; rows && i < rows->count; i++) {
        if (db_integer(rows, i, 2) > 0) {
            names_add(a, notes,
                      arena_printf(a,
                                   "%s lacks %s of the loaded batches of source \"%s\". "
                                   "\"dvload replay --from start\" fills it from the archive.",
                                   db_text(rows, i, 0), db_text(rows, i, 2), db_text(rows, i, 1)));
        } else {
            names_add(a, &targets, db_text(rows, i, 0));
            names_add(a, &sources, db_text(rows, i, 1));
        }
    }
    if (!rows)
        return false;
    if (!remember || targets.count == 0)
        return true;
    return warehouse_run(w, FED, DB_ARGS(db_array_text(a, targets), db_array_text(a, sources)),
                         err);
}
