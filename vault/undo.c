#include "vault/undo.h"

#include "common/placement.h"
#include "vault/kind.h"
#include "vault/mart.h"
#include "vault/retired.h"
#include "vault/schema.h"
#include "vault/snapshot.h"

/* With fewer rows it is not worth the lock that TRUNCATE needs. */
enum { TRUNCATE_ROWS = 10000 };

static const char SHARES[] =
    "SELECT target, sum(written) FILTER (WHERE undone), sum(deleted) FILTER (WHERE undone),\n"
    "       bool_and(undone)\n"
    "  FROM (SELECT *, batch_id = ANY ({ids}) AS undone FROM {ledger}.changes) c\n"
    " GROUP BY target HAVING bool_or(undone)";

static const char FORGET[] =
    "UPDATE {ledger}.targets SET stale = true WHERE target = ANY ({unknown}::text[]);\n"
    "DELETE FROM {ledger}.changes WHERE batch_id = ANY ({ids}) AND target <> ALL ({unknown}::text[]);\n"
    "DELETE FROM {ledger}.stages WHERE batch_id = ANY ({ids});\n"
    "UPDATE {ledger}.batches SET status = 'rolled_back' WHERE batch_id = ANY ({ids})";

static const char DELETE[] = "DELETE FROM {table} WHERE batch_id = ANY ({ids})";

/* Of a row that several of these batches wrote in turn, the image from before the first. */
static const char RESTORE[] =
    "INSERT INTO {own} ({columns}) SELECT {columns} FROM {table}\n"
    " WHERE _changed_by = ANY ({ids}) AND batch_id <> ALL ({ids});\n"
    "DELETE FROM {table} WHERE _changed_by = ANY ({ids})";

typedef struct {
    int64_t written;
    bool changed;
    bool all; /* no batch is left */
} share;

static bool undo_table(const warehouse *w, arena *a, sql *q, const table *t, bool is_own, share s,
                       dv_error *err)
{
    names columns;
    names types;
    if (t->role == TABLE_KEYS || t->role == TABLE_SNAPSHOTS || (is_own && s.written == 0))
        return true;
    if (!table_describe(w, a, t->quoted, &columns, &types, err))
        return false;
    if (columns.count == 0)
        return true;
    bool emptied = false;
    if (s.all && s.written >= TRUNCATE_ROWS && !w->model->distributed &&
        !warehouse_try(w, arena_printf(a, "TRUNCATE %s", t->quoted), &emptied, err))
        return false;
    if (emptied)
        return table_add_ghost(w, a, t, err);
    sql_bind_sql(q, "table", t->quoted);
    sql_bind_list(q, "columns", (names){columns.items + 1, columns.count - 1}, (names){0});
    return sql_run(w->conn, q, t->role == TABLE_IMAGES ? RESTORE : DELETE, DB_NO_ARGS, err);
}

static bool undo_target(const warehouse *w, arena *a, const sql *parent, const target_review *r,
                        share s, dv_error *err)
{
    sql *q = sql_new(a, parent);
    sql_bind_sql(q, "own", r->tables.items[0].quoted);
    if (r->target->kind == TARGET_DIMENSION && s.changed && !retired_add(w, a, q, r->target, err))
        return false;
    for (size_t i = 0; r->fit != FIT_CONFLICT && i < r->tables.count; i++)
        if (!undo_table(w, a, q, &r->tables.items[i], i == 0, s, err))
            return error_context(err, "could not undo %s", r->target->table);
    return true;
}

/* Pointers and snapshots follow from what is left. */
static bool rederive(const warehouse *w, arena *a, names changed, instant earliest, undo_mode mode,
                     dv_error *err)
{
    const model *m = w->model;
    names targets = {0};
    for (size_t i = 0; i < m->target_count; i++)
        if (m->targets[i].kind >= TARGET_DIMENSION)
            names_add(a, &targets, m->targets[i].table);
    if (targets.count == 0 || mode == UNDO_TRIAL)
        return true;
    job *j = job_new(w, a, NULL, NULL, targets, err);
    bool ok = j != NULL;
    for (size_t i = 0; ok && i < j->task_count; i++) {
        task *t = &j->tasks[i];
        const bool is_changed = names_have(changed, t->target->table);
        if (t->target->kind == TARGET_DIMENSION)
            ok = (mode != UNDO_ADOPT || retired_import(w, a, t->target, err)) &&
                 (!is_changed || (retired_export(w, a, t->target, err) &&
                                  fact_repoint(t, (dimension_shift){.lost_versions = true}, err)));
        else if (t->target->feed_count == 0 && is_changed)
            ok = snapshot_refresh(t, earliest, err);
    }
    if (!ok)
        db_rollback(w->conn);
    job_free(j);
    return ok;
}

bool undo_batches(const warehouse *w, arena *a, batches list, undo_mode mode, dv_error *err)
{
    instant earliest = INT64_MAX;
    for (size_t i = 0; i < list.count; i++)
        earliest = list.items[i].extract_dts < earliest ? list.items[i].extract_dts : earliest;
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "ids",
                 arena_printf(a, "%s::bigint[]", sql_quote_literal(a, ledger_ids(a, list))));
    schema_review review;
    const db_rows *shares =
        placement_allow_mixed_joins(w->conn, w->model, err) && schema_look(w, a, &review, err)
            ? sql_query(w->conn, q, SHARES, DB_NO_ARGS, err)
            : NULL;
    if (!shares)
        return false;
    names unknown = {0};
    names changed = {0};
    /* Children before parents, as a user's foreign keys would have it. */
    for (size_t t = review.count; t-- > 0;)
        for (size_t i = 0; i < shares->count; i++) {
            const target *own = review.items[t].target;
            if (!text_equal(db_text(shares, i, 0), own->table))
                continue;
            const share s = {.written = db_integer(shares, i, 1),
                             .changed = db_integer(shares, i, 1) + db_integer(shares, i, 2) > 0,
                             .all = db_boolean(shares, i, 3)};
            if (s.changed || own->feed_count == 0)
                names_add(a, &changed, own->table);
            if (!undo_target(w, a, q, &review.items[t], s, err))
                return false;
        }
    for (size_t i = 0; i < shares->count; i++)
        if (!model_target(w->model, db_text(shares, i, 0)))
            names_add(a, &unknown, db_text(shares, i, 0));
    sql_bind_literal(q, "unknown", db_array_text(a, unknown));
    return sql_run(w->conn, q, FORGET, DB_NO_ARGS, err) && schema_sync(w, err) &&
           rederive(w, a, changed, earliest, mode, err);
}
