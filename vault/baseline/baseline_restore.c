/* For each target: does the config fit? -> its parts' rows -> its counts and state. Where values or
 * hashes have changed, versions that have become equal are merged, and keys that have become equal
 * are refused. */
#include "vault/baseline/baseline_restore.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "common/time/clock.h"
#include "vault/baseline/batch_counts.h"
#include "vault/baseline/restore_rows.h"
#include "vault/changes/change_log.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const char UNIQUE_VIOLATION[] = "23505";

static const char RAISE_STATE[] =
    "UPDATE {ledger}.targets\n"
    "   SET last_key = greatest(last_key, $2), newest_fact = greatest(newest_fact, $3),\n"
    "       folded = folded OR $4, unmatched = unmatched OR $5\n"
    " WHERE target = $1";

typedef struct {
    const warehouse *w;
    arena *a;
    baseline baseline;
    batches pruned;
    names private_tables;
} restoration;

/* Runs verify's checks on the rows of one target. */
static bool check_rows(const warehouse *w, arena *a, const target *t, dv_error *err)
{
    verify_result result = {0};
    const audit u = {
        .w = w, .a = a, .result = &result, .q = readback_bind(a, w->names, t), .target = t};
    if (!citus_allow_any_join(w->conn, w->model, err) || !target_ops_of(t)->audit(&u, err))
        return false;
    if (result.count == 0)
        return true;
    error_set(err, DV_USAGE, "the config does not fit the baseline: in %s, %s", t->table,
              result.findings[0].problem);
    error_detail(err,
                 "Keys that were different have become the same, or a key that the pruned batches "
                 "rely on is no longer loaded. Nothing was changed.");
    return error_hint(err, "Put the config back.");
}

bool baseline_restore_check(const warehouse *w, arena *a, dv_error *err)
{
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++)
        if (!target_ops_of(t)->is_derived && !check_rows(w, a, t, err))
            return false;
    return true;
}

static bool widen_tables(const saved_target *t, dv_error *err)
{
    for (const table *wanted = t->tables.items; wanted < t->tables.items + t->tables.count;
         wanted++) {
        stored_table present;
        if (!table_describe(t->w, t->a, wanted->quoted, &present.columns, &present.types, err) ||
            !table_add_columns(t->w, t->a, wanted, present.columns, err))
            return false;
    }
    return true;
}

static bool restore_part(const restoration *r, target_restore *t, const saved_part *p,
                         dv_error *err)
{
    for (size_t i = 0; i < r->baseline.count; i++) {
        const baseline_table *saved = &r->baseline.tables[i];
        if (text_equal(saved->target, t->target->target->table) &&
            text_equal(saved->part, p->name) && !restore_rows(t, p, saved, err))
            return false;
    }
    return true;
}

/* A large table that nobody else sees gets its keys after its rows. */
static bool restore_parts(const restoration *r, target_restore *t, int64_t rows, dv_error *err)
{
    const saved_target *saved = t->target;
    const table *own = &saved->tables.items[0];
    bool is_keyless = false;
    if (rows >= BULK_ROWS && citus_traits(r->w->model)->builds_keys_fast &&
        names_have(r->private_tables, own->name) &&
        !warehouse_try(r->w, table_drop_keys_sql(r->a, own), &is_keyless, err))
        return false;
    for (size_t i = 0; i < saved->part_count; i++)
        if (!restore_part(r, t, &saved->parts[i], err))
            return false;
    return is_keyless ? db_run(r->w->conn, table_add_keys_sql(r->a, own), err) : true;
}

/* The import's end is asked for first, because a cluster cannot read the ledger in that statement.
 */
static bool merge_versions(const restoration *r, const saved_target *t, dv_error *err)
{
    const db_rows *end = warehouse_query(r->w, r->a, "SELECT " LEDGER_IMPORT_END("$1"),
                                         DB_ARGS(t->target->table), err);
    if (!end)
        return false;
    sql *q = sql_new(r->a, t->parts[0].q);
    sql_bind_literal(q, "import_end", db_text(end, 0, 0));
    return sql_run(r->w->conn, q, t->merge, DB_NO_ARGS, err);
}

static bool settle_changes(const restoration *r, const saved_target *t, dv_error *err)
{
    if (t->merge && !merge_versions(r, t, err))
        return false;
    /* No key of a dimension's table keeps two members from becoming one. */
    if (target_ops_of(t->target)->has_surrogate_key && !check_rows(r->w, r->a, t->target, err))
        return false;
    return batch_counts_recount(r->w, r->a, t->target, ledger_ids(r->a, r->pruned), err);
}

static bool restore_counts(const restoration *r, const target *t, const batch_layouts *layouts,
                           dv_error *err)
{
    for (size_t i = 0; i < r->baseline.count; i++) {
        const baseline_table *saved = &r->baseline.tables[i];
        if (text_equal(saved->target, t->table) && text_equal(saved->part, BASELINE_COUNTS) &&
            !batch_counts_restore(r->w, r->a, t, layouts, saved, err))
            return false;
    }
    return true;
}

static bool restore_target(const restoration *r, const target *t, dv_error *err)
{
    arena *a = r->a;
    batch_layouts layouts;
    if (!batch_layouts_make(r->w, a, t, r->pruned, &layouts, err) ||
        !restore_counts(r, t, &layouts, err))
        return false;
    const baseline_table *rows = baseline_find(&r->baseline, t->table, BASELINE_ROWS);
    if (!rows)
        return true;

    target_restore restore = {.target = saved_target_new(r->w, a, t, layouts.columns, r->pruned),
                              .layouts = &layouts,
                              .folded = rows->folded};
    if (!definition_compare(a, t, &layouts, rows, &restore.change, err))
        return false;
    if (!widen_tables(restore.target, err) || !restore_parts(r, &restore, rows->rows, err))
        return false;
    if ((restore.change.rehashes || rows->is_edited) && !settle_changes(r, restore.target, err))
        return false;
    if (!change_log_note_all(r->w, a, t, err))
        return false;
    return warehouse_run(r->w, RAISE_STATE,
                         DB_ARGS(t->table, text_number(a, rows->last_key),
                                 clock_iso(a, rows->newest_fact), restore.folded ? "t" : "f",
                                 rows->unmatched ? "t" : "f"),
                         err);
}

static bool explain(arena *a, const target *t, dv_error *err)
{
    /* A cluster passes on no code, but its message names the shard's key. */
    if (text_equal(err->sqlstate, UNIQUE_VIOLATION) ||
        strstr(err->message, arena_printf(a, "%s:key_", t->table))) {
        const char *server_detail = arena_copy(a, err->detail);
        error_set(err, DV_BAD_INPUT, "two of its keys become the same");
        error_detail(err, "%s", server_detail);
        error_hint(err, "Put the key's type or the hash rules back.");
    }
    if (err->code == DV_USAGE)
        return false;
    if (err->code == DV_BAD_INPUT)
        err->code = DV_USAGE;
    return error_context(err, "could not restore %s from the baseline, so nothing was changed",
                         t->table);
}

bool baseline_restore(const warehouse *w, arena *a, batches pruned, names private_tables,
                      dv_error *err)
{
    transaction_require(w->conn);
    restoration r = {.w = w, .a = a, .pruned = pruned, .private_tables = private_tables};
    if (!baseline_in_force(w, a, &r.baseline, err))
        return false;
    if (!r.baseline.sha256)
        return error_set(err, DV_FAILED, "there are pruned batches, but no baseline");
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++) {
        warehouse_step(w, NULL, "restore", t->table);
        if (!restore_target(&r, t, err))
            return explain(a, t, err);
    }
    return true;
}
