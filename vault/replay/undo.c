#include "vault/replay/undo.h"

#include "common/db/transaction.h"
#include "vault/changes/change_log.h"
#include "vault/ddl/schema.h"
#include "vault/load/job.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"

/* For each target: the rows that the batches wrote and deleted, and whether no other batch did. */
static const char SHARES[] =
    "SELECT target, sum(written) FILTER (WHERE undone), sum(deleted) FILTER (WHERE undone),\n"
    "       bool_and(undone)\n"
    "  FROM (SELECT *, batch_id = ANY ({ids}) AS undone FROM {ledger}.changes) c\n"
    " GROUP BY target HAVING bool_or(undone)";

/* A target that the config lacks is not undone. It may point at hub rows that now go, so it is
 * marked as stale. */
static const char FORGET[] =
    "UPDATE {ledger}.targets SET stale = true WHERE target <> ALL ({known}::text[]) AND target IN\n"
    "    (SELECT target FROM {ledger}.changes JOIN {ledger}.batches USING (batch_id)\n"
    "      WHERE load_dts >= (SELECT min(load_dts) FROM {ledger}.batches WHERE batch_id = ANY ({ids})));\n"
    "DELETE FROM {ledger}.changes WHERE batch_id = ANY ({ids}) AND target = ANY ({known}::text[]);\n"
    "DELETE FROM {ledger}.stages WHERE batch_id = ANY ({ids})";

static const char DELETE[] = "DELETE FROM {table} WHERE batch_id = ANY ({ids})";

/* Of a row that several of these batches wrote in turn, the before-image of the first. */
static const char RESTORE[] =
    "INSERT INTO {own} ({columns}) SELECT {columns} FROM {table}\n"
    " WHERE _changed_by = ANY ({ids}) AND batch_id <> ALL ({ids});\n"
    "DELETE FROM {table} WHERE _changed_by = ANY ({ids})";

typedef struct {
    int64_t written;
    bool changed;
    bool all; /* no batch is left */
} share;

static bool undo_table(const warehouse *w, arena *a, sql *q, const target_review *r, size_t index,
                       share s, dv_error *err)
{
    const table *t = &r->tables.items[index];
    const bool is_own = index == 0;
    names columns;
    names types;
    if (t->role == TABLE_KEYS || t->role == TABLE_SNAPSHOTS || (is_own && s.written == 0 && !s.all))
        return true;
    if (!table_describe(w, a, t->quoted, &columns, &types, err))
        return false;
    if (columns.count == 0)
        return true;
    sql_bind_sql(q, "table", t->quoted);
    sql_bind_list(q, "columns", (names){columns.items + 1, columns.count - 1}, (names){0});
    const char *undone = s.all ? "batch_id <> 0" : "batch_id = ANY ({ids})";
    if (is_own && !change_log_note_undone(w, a, q, r->target, t->quoted, undone, err))
        return false;
    if (t->role == TABLE_BEFORE_IMAGES && !s.all &&
        !change_log_note_undone(w, a, q, r->target, t->quoted, "_changed_by = ANY ({ids})", err))
        return false;
    if (s.all) {
        if (!sql_run(w->conn, q, "DELETE FROM {table} WHERE batch_id <> 0", DB_NO_ARGS, err))
            return false;
        return table_add_ghost(w, a, t, err);
    }
    return sql_run(w->conn, q, t->role == TABLE_BEFORE_IMAGES ? RESTORE : DELETE, DB_NO_ARGS, err);
}

static bool undo_target(const warehouse *w, arena *a, const sql *parent, const target_review *r,
                        share s, dv_error *err)
{
    sql *q = sql_new(a, parent);
    sql_bind_sql(q, "own", r->tables.items[0].quoted);
    const target_ops *ops = target_ops_of(r->target);
    if (ops->before_undo && s.changed && !ops->before_undo(w, a, q, r->target, err))
        return false;
    for (size_t i = 0; r->fit != FIT_CONFLICT && i < r->tables.count; i++)
        if (!undo_table(w, a, q, r, i, s, err))
            return error_context(err, "could not undo %s", r->target->table);
    return true;
}

static bool rederive(const warehouse *w, arena *a, const target *t, instant earliest, dv_error *err)
{
    job *j = job_new(w, a, NULL, NULL, (names){(const char *[]){t->table}, 1}, err);
    if (!j)
        return false;
    const bool ok = target_ops_of(t)->rederive(&j->tasks[0], earliest, err);
    job_free(j);
    return ok;
}

bool undo_rederive(const warehouse *w, arena *a, undo_result undone, dv_error *err)
{
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++)
        if (target_ops_of(t)->is_derived && names_have(undone.changed, t->table) &&
            !rederive(w, a, t, undone.earliest, err))
            return false;
    return mart_repoint_all(w, a, undone.changed, err);
}

bool undo_batches(const warehouse *w, arena *a, batches list, undo_result *out, dv_error *err)
{
    transaction_require(w->conn);
    *out = (undo_result){.earliest = INT64_MAX};
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].extract_dts < out->earliest)
            out->earliest = list.items[i].extract_dts;
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "ids",
                 arena_printf(a, "%s::bigint[]", sql_quote_literal(a, ledger_ids(a, list))));
    schema_review review;
    if (!schema_review_make(w, a, &review, err))
        return false;
    const db_rows *shares = sql_query(w->conn, q, SHARES, DB_NO_ARGS, err);
    if (!shares)
        return false;
    names known = {0};
    /* Children before parents, as a user's foreign keys would have it. */
    for (size_t t = review.count; t-- > 0;)
        for (size_t i = 0; i < shares->count; i++) {
            const target *own = review.items[t].target;
            if (!text_equal(db_text(shares, i, 0), own->table))
                continue;
            const share s = {.written = db_integer(shares, i, 1),
                             .changed = db_integer(shares, i, 1) + db_integer(shares, i, 2) > 0,
                             .all = db_boolean(shares, i, 3)};
            if (s.changed || target_ops_of(own)->is_derived)
                names_add(a, &out->changed, own->table);
            if (!undo_target(w, a, q, &review.items[t], s, err))
                return false;
        }
    for (size_t t = 0; t < review.count; t++)
        names_add(a, &known, review.items[t].target->table);
    sql_bind_literal(q, "known", db_array_text(a, known));
    return sql_run(w->conn, q, FORGET, DB_NO_ARGS, err);
}
