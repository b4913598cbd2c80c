#include "vault/changes/change_log.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "vault/changes/change_key.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* Part 0 of a note says what it follows, and its other parts name the rows. */
static const char OPEN_NOTE[] =
    "INSERT INTO {ledger}.change_notes (change_log, number, part, follows, batch_id, scan)\n"
    "SELECT change_log, change_number + 1, 0, change_mark, {noted_batch}, {scan}\n"
    "  FROM {ledger}.targets WHERE target = {noted_target}";

static const char COUNT_NOTE[] =
    "UPDATE {ledger}.targets SET change_number = change_number + 1, change_mark = DEFAULT\n"
    " WHERE target = {noted_target}";

static const char NOTE_WITH_IDS[] =
    "INSERT INTO {ledger}.change_notes (change_log, number, part, batch_id, {ids_column})\n"
    "SELECT change_log, change_number, part, {noted_batch}, ids\n"
    "  FROM (SELECT part, array_agg(id) AS ids\n"
    "          FROM (SELECT id, 1 + row_number() OVER () / 10000 AS part FROM ({rows}) r(id)) r\n"
    "         GROUP BY part) r,\n"
    "       {ledger}.targets WHERE target = {noted_target}";

static const char NOTE_WITH_KEYS[] =
    "INSERT INTO {ledger}.change_notes (change_log, number, part, {ids_column}, former_keys)\n"
    "SELECT change_log, change_number, part, ids, keys\n"
    "  FROM (SELECT part, array_agg(id) AS ids, array_agg(key) AS keys\n"
    "          FROM (SELECT *, 1 + row_number() OVER () / 10000 AS part FROM ({rows}) r(id, key)) r\n"
    "         GROUP BY part) r,\n"
    "       {ledger}.targets WHERE target = {noted_target}";

static const char LEAVING[] =
    "SELECT {id}, {key} FROM (SELECT * FROM {table} c WHERE {condition}) s {key_join}";

/* The diff of a satellite with a driving key has the link's keys as its values. */
static const char FOUND[] = "SELECT _hk FROM {found} v";
static const char FOUND_DELETES[] = "SELECT _hk FROM {found} v WHERE _hd IS NULL";
static const char FOUND_RELATIONSHIPS[] =
    "SELECT _hd FROM {found} v WHERE _hd IS NOT NULL\n"
    "UNION ALL SELECT _before FROM {found} v WHERE _before IS NOT NULL";

/* This also takes the notes of a target that the ledger no longer has. */
static const char FORGET[] =
    "DELETE FROM {ledger}.change_notes\n"
    " WHERE change_log NOT IN (SELECT change_log FROM {ledger}.targets WHERE target <> $1)";

static const char NEW_MARK[] =
    "UPDATE {ledger}.targets SET change_mark = DEFAULT WHERE target = $1";

/* By number, so that a clock which was set back leaves no hole. Without $3 the newest
 * transaction's notes stay, because on a cluster every cursor stands before them. */
static const char TRIM[] =
    "DELETE FROM {ledger}.change_notes n\n"
    " USING (SELECT change_log, max(number) AS number\n"
    "          FROM {ledger}.change_notes JOIN {ledger}.targets USING (change_log)\n"
    "         WHERE target = $1 AND noted_at < $2 AND ($3 OR noted_at <\n"
    "               (SELECT max(noted_at) FROM {ledger}.change_notes JOIN {ledger}.targets\n"
    "                 USING (change_log) WHERE target = $1))\n"
    "         GROUP BY change_log) last\n"
    " WHERE n.change_log = last.change_log AND n.number <= last.number";

typedef struct {
    const target *target;
    const batch *batch; /* NULL in an undo */
    bool scan;          /* it also stands for all rows of the batch, or without one for every row */
    query_spec rows;    /* their ids; its template may be NULL */
    bool has_keys;      /* it also selects their keys */
    bool is_small;      /* so its time may as well count for the next step */
} note;

bool change_log_covers(const target *t)
{
    return t->kind == TARGET_SATELLITE || t->kind == TARGET_DIMENSION || t->kind == TARGET_FACT;
}

static bool write_note(const warehouse *w, arena *a, note n, dv_error *err)
{
    if (!change_log_covers(n.target))
        return true;
    sql *q = sql_new(a, w->names);
    sql_bind_literal(q, "noted_target", n.target->table);
    sql_bind_sql(q, "noted_batch", n.batch ? text_number(a, n.batch->id) : "NULL::bigint");
    sql_bind_sql(q, "scan", n.scan ? "true" : "false");
    transaction_require(w->conn);
    if (!sql_defer(w->conn, q, OPEN_NOTE, DB_NO_ARGS, err) ||
        !sql_defer(w->conn, q, COUNT_NOTE, DB_NO_ARGS, err))
        return false;
    if (!n.rows.template)
        return true;
    const char *rows = query_render(a, n.rows, err);
    if (!rows)
        return false;
    const bool has_surrogate_keys = n.has_keys && target_ops_of(n.target)->has_surrogate_key;
    sql_bind_sql(q, "rows", rows);
    sql_bind_sql(q, "ids_column", has_surrogate_keys ? "surrogate_keys" : "hashes");
    const char *template = n.has_keys ? NOTE_WITH_KEYS : NOTE_WITH_IDS;
    if (n.is_small)
        return sql_defer(w->conn, q, template, DB_NO_ARGS, err);
    return sql_run(w->conn, q, template, DB_NO_ARGS, err);
}

/* Where a batch changes much of the table, the reader may as well scan it, and the load need not
 * write all those keys once more. */
bool change_log_note_diff(const task *t, dv_error *err)
{
    const diff_result *d = &t->diff;
    if (!change_log_covers(t->target) || d->count == 0)
        return true;
    note n = {.target = t->target,
              .batch = t->job->batch,
              .is_small = d->count < BULK_ROWS,
              .scan = d->is_direct || (d->count >= BULK_ROWS && !task_probes(t, d->count))};
    const bool is_driven = d->key != t->feed->key;
    const char *ids = n.scan ? FOUND_DELETES : FOUND;
    if (!d->is_direct)
        n.rows = QUERY(t->q, is_driven ? FOUND_RELATIONSHIPS : ids, d->found);
    return write_note(t->job->w, t->a, n, err);
}

bool change_log_note_hashes(const task *t, query_spec select, dv_error *err)
{
    const note n = {.target = t->target, .batch = t->job->batch, .rows = select};
    return write_note(t->job->w, t->a, n, err);
}

static bool note_with_keys(const warehouse *w, arena *a, const target *t, names columns,
                           query_spec condition, dv_error *err)
{
    sql *q = sql_new(a, condition.q);
    change_key_bind(a, w->model, q, t, change_key_columns(a, t, columns));
    sql_bind_template(q, "condition", condition.template);
    note n = {.target = t, .rows = condition, .has_keys = true};
    n.rows.q = q;
    n.rows.template = LEAVING;
    return write_note(w, a, n, err);
}

bool change_log_note_leaving(const task *t, query_spec condition, dv_error *err)
{
    return note_with_keys(t->job->w, t->a, t->target, task_own_table(t)->columns, condition, err);
}

/* Only a satellite's views have its business key. If they are gone, no delete could name it. */
bool change_log_note_undone(const warehouse *w, arena *a, const sql *parent, const target *t,
                            const char *quoted, const char *condition, dv_error *err)
{
    if (!change_log_covers(t))
        return true;
    const names views = satellite_view_names(a, t);
    const char *keyed = views.count > 0 ? views.items[VIEW_HISTORY] : quoted;
    names columns;
    names types;
    if (!table_describe(w, a, keyed, &columns, &types, err))
        return false;
    if (columns.count == 0)
        return change_log_restart(w, t, err);
    sql *q = sql_new(a, parent);
    sql_bind_sql(q, "table", keyed);
    return note_with_keys(w, a, t, columns, PLAIN_QUERY(q, condition), err);
}

bool change_log_note_all(const warehouse *w, arena *a, const target *t, dv_error *err)
{
    return write_note(w, a, (note){.target = t, .scan = true}, err);
}

bool change_log_restart(const warehouse *w, const target *t, dv_error *err)
{
    if (!change_log_covers(t))
        return true;
    if (!warehouse_run(w, FORGET, DB_ARGS(t->table), err))
        return false;
    return warehouse_run(w, NEW_MARK, DB_ARGS(t->table), err);
}

bool change_log_trim(const warehouse *w, arena *a, const target *t, instant before, dv_error *err)
{
    if (!change_log_covers(t))
        return true;
    const char *takes_newest = citus_traits(w->model)->has_one_snapshot ? "true" : "false";
    return warehouse_run(w, TRIM, DB_ARGS(t->table, clock_iso(a, before), takes_newest), err);
}
