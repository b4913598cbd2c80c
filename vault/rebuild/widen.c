#include "vault/rebuild/widen.h"

#include "common/db/transaction.h"
#include "vault/ddl/schema_widening.h"
#include "vault/rebuild/carry_over.h"
#include "vault/rebuild/rebuild.h"
#include "vault/target/target_ops.h"

static const char RECORD[] =
    "UPDATE {ledger}.targets SET recipe = $2, structure = $3, settings = 'outdated'\n"
    " WHERE target = $1";

/* The words are those of value_parse_integer. */
static const char REJECTED_DECIMALS[] =
    "SELECT count(*), to_char(min(extract_dts), 'YYYY-MM-DD')\n"
    "  FROM {ledger}.rejects r JOIN {ledger}.batches USING (batch_id)\n"
    " WHERE source = $1 AND status = 'loaded'\n"
    "   AND r.reason ~ 'declare the column as decimal|has a point; set decimal_mark'\n"
    "HAVING count(*) > 0";

bool widen_in_private(const warehouse *w, arena *a, const target_review *r, dv_error *err)
{
    for (size_t i = 0; i < r->tables.count; i++) {
        table t = r->tables.items[i];
        names widened = {0};
        if (!schema_widening_describe(w, a, r->target, t.quoted, &t, &widened, err))
            return false;
        sql *q = sql_new(a, NULL);
        sql_bind_sql(q, "table", t.quoted);
        sql_bind_list(q, "widened", widened, (names){0});
        if (widened.count > 0 &&
            !sql_run(w->conn, q, "ALTER TABLE {table} {widened:ALTER % TYPE numeric}", DB_NO_ARGS,
                     err))
            return false;
    }
    return true;
}

/* `successor` is as the config has it. */
static bool copy_table(const warehouse *w, arena *a, const target_review *r, const char *original,
                       table successor, dv_error *err)
{
    table copy = successor;
    names widened = {0};
    if (!schema_widening_describe(w, a, r->target, original, &copy, &widened, err))
        return false;
    if (copy.columns.count == 0)
        return table_create(w, a, &successor, err);
    copy.ghost_columns = (names){0};
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "copy", copy.quoted);
    sql_bind_sql(q, "original", original);
    if (!table_create(w, a, &copy, err))
        return false;
    return sql_run(w->conn, q, "INSERT INTO {copy} TABLE {original}", DB_NO_ARGS, err);
}

static bool copy_target(const rebuild *building, arena *a, size_t index, dv_error *err)
{
    const target_review *r = &building->review->items[index];
    const model *m = building->building->model;
    const tables successors = target_tables(a, m, &m->targets[index], r->named);
    warehouse_step(building->w, NULL, "widen", r->target->table);
    for (size_t i = 0; i < successors.count; i++)
        if (successors.items[i].role != TABLE_KEYS &&
            !copy_table(building->w, a, r, r->tables.items[i].quoted, successors.items[i], err))
            return false;
    return warehouse_run(
        building->w, RECORD,
        DB_ARGS(r->target->table, db_array_text(a, r->key_definition), r->structure), err);
}

/* To a rebuild, the widened tables are reshaped and nothing else is to be done. No view is made
 * from the config, so dvload's own are carried over like a user's. */
static const schema_review *as_rebuild(arena *a, const schema_review *review)
{
    schema_review *only = ARENA_NEW(a, schema_review, 1);
    *only = (schema_review){.items = ARENA_NEW(a, target_review, review->count),
                            .count = review->count};
    for (size_t i = 0; i < review->count; i++) {
        target_review *r = &only->items[i];
        *r = review->items[i];
        r->fit = r->widens ? FIT_CONFLICT : FIT_SAME;
        r->reshaped = r->widens;
        r->is_passed_over = true;
    }
    return only;
}

static names widened_tables(arena *a, const schema_review *review)
{
    names found = {0};
    for (const target_review *r = review->items; r < review->items + review->count; r++)
        for (size_t i = 0; r->widens && i < r->tables.count; i++)
            if (r->tables.items[i].role != TABLE_KEYS)
                names_add(a, &found, r->tables.items[i].quoted);
    return found;
}

bool widen_is_due(const schema_review *review)
{
    for (const target_review *r = review->items; r < review->items + review->count; r++)
        if (r->widens)
            return true;
    return false;
}

bool widen_check(const warehouse *w, arena *a, const schema_review *review, dv_error *err)
{
    const names replaced = widened_tables(a, review);
    carried_objects unused;
    return replaced.count == 0 || carry_over_read(w, a, replaced, &unused, err);
}

static bool copy_and_swap(const warehouse *w, arena *a, const schema_review *review, dv_error *err)
{
    rebuild building;
    if (!rebuild_begin(w, a, as_rebuild(a, review), (names){0}, &building, err))
        return false;
    for (size_t i = 0; i < review->count; i++)
        if (review->items[i].widens && !copy_target(&building, a, i, err))
            return false;
    return rebuild_finish(&building, a, false, err);
}

bool widen_advise_replays(const warehouse *w, arena *a, names sources, names *advice, dv_error *err)
{
    for (size_t i = 0; i < sources.count; i++) {
        const db_rows *rejects =
            warehouse_query(w, a, REJECTED_DECIMALS, DB_ARGS(sources.items[i]), err);
        if (!rejects)
            return false;
        if (rejects->count > 0)
            names_add(
                a, advice,
                arena_printf(a,
                             "Loaded batches of source \"%s\" rejected %s of their rows for a "
                             "value that is no integer. \"dvload replay --from %s %s\" reads "
                             "them again.",
                             sources.items[i], db_text(rejects, 0, 0), db_text(rejects, 0, 1),
                             sources.items[i]));
    }
    return true;
}

static bool report(const warehouse *w, arena *a, const schema_review *review, dv_error *err)
{
    names sources = {0};
    for (const target_review *r = review->items; r < review->items + review->count; r++) {
        if (!r->widens)
            continue;
        warehouse_note(w, arena_printf(a, "Widened %s from integer to decimal.", r->target->table));
        sources = names_union(a, sources, target_sources(a, r->target));
    }
    names advice = {0};
    if (!widen_advise_replays(w, a, sources, &advice, err))
        return false;
    for (size_t i = 0; i < advice.count; i++)
        warehouse_note(w, advice.items[i]);
    return true;
}

bool widen_and_commit(const warehouse *w, arena *a, const schema_review *review, dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    const bool ok = copy_and_swap(w, a, review, err);
    if (!transaction_end(w->conn, ok, err))
        return false;
    return report(w, a, review, err);
}
