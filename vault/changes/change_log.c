#include "vault/changes/change_log.h"

#include "vault/target/mart.h"
#include "vault/target/target_ops.h"

/* Part 0 of a note says what it follows, and its other parts have the keys. */
#define OPEN_NOTE                                                                                  \
    "INSERT INTO {ledger}.change_notes (change_log, number, part, follows, batch_id, scan)\n"      \
    "SELECT change_log, change_number + 1, 0, change_mark, {noted_batch}, {scan}\n"                \
    "  FROM {ledger}.targets WHERE target = {noted_target};\n"                                     \
    "UPDATE {ledger}.targets SET change_number = change_number + 1, change_mark = DEFAULT\n"       \
    " WHERE target = {noted_target}"

static const char NOTE_WITHOUT_KEYS[] = OPEN_NOTE;

static const char NOTE_WITH_KEYS[] = OPEN_NOTE
    ";\n"
    "INSERT INTO {ledger}.change_notes (change_log, number, part, batch_id, {keys_column})\n"
    "SELECT change_log, change_number, part, {noted_batch}, keys\n"
    "  FROM (SELECT part, array_agg(key) AS keys\n"
    "          FROM (SELECT key, 1 + row_number() OVER () / 10000 AS part FROM ({keys}) k(key)) k\n"
    "         GROUP BY part) k,\n"
    "       {ledger}.targets WHERE target = {noted_target}";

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

/* By number, so that a clock which was set back leaves no hole. */
static const char TRIM[] =
    "DELETE FROM {ledger}.change_notes n\n"
    " USING (SELECT change_log, max(number) AS number\n"
    "          FROM {ledger}.change_notes JOIN {ledger}.targets USING (change_log)\n"
    "         WHERE target = $1 AND noted_at < $2 GROUP BY change_log) last\n"
    " WHERE n.change_log = last.change_log AND n.number <= last.number";

typedef struct {
    const target *target;
    const batch *batch; /* NULL in an undo */
    bool scan;          /* it also stands for all rows of the batch, or without one for every row */
    query_spec keys;    /* its template may be NULL */
    bool has_surrogate_keys;
} note;

bool change_log_covers(const target *t)
{
    return t->kind == TARGET_SATELLITE || t->kind == TARGET_DIMENSION || t->kind == TARGET_FACT;
}

const char *change_log_key(arena *a, const target *t)
{
    return target_ops_of(t)->has_surrogate_key ? mart_key_column(a, t->name) : t->hash_key;
}

static bool write_note(const warehouse *w, arena *a, note n, dv_error *err)
{
    if (!change_log_covers(n.target))
        return true;
    sql *q = sql_new(a, w->names);
    sql_bind_literal(q, "noted_target", n.target->table);
    sql_bind_sql(q, "noted_batch", n.batch ? text_number(a, n.batch->id) : "NULL::bigint");
    sql_bind_sql(q, "scan", n.scan ? "true" : "false");
    if (!n.keys.template)
        return sql_run(w->conn, q, NOTE_WITHOUT_KEYS, DB_NO_ARGS, err);
    const char *keys = query_render(a, n.keys, err);
    if (!keys)
        return false;
    sql_bind_sql(q, "keys", keys);
    sql_bind_sql(q, "keys_column", n.has_surrogate_keys ? "surrogate_keys" : "hashes");
    return sql_run(w->conn, q, NOTE_WITH_KEYS, DB_NO_ARGS, err);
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
              .scan = d->is_direct || (d->count >= BULK_ROWS && !task_probes(t, d->count))};
    const bool is_driven = d->key != t->feed->key;
    const char *keys = n.scan ? FOUND_DELETES : FOUND;
    if (!d->is_direct)
        n.keys = QUERY(t->q, is_driven ? FOUND_RELATIONSHIPS : keys, d->found);
    return write_note(t->job->w, t->a, n, err);
}

bool change_log_note_hashes(const task *t, query_spec select, dv_error *err)
{
    const note n = {.target = t->target, .batch = t->job->batch, .keys = select};
    return write_note(t->job->w, t->a, n, err);
}

bool change_log_note_versions(const task *t, query_spec select, dv_error *err)
{
    const note n = {.target = t->target, .keys = select, .has_surrogate_keys = true};
    return write_note(t->job->w, t->a, n, err);
}

bool change_log_note_rows(const warehouse *w, arena *a, const sql *parent, const target *t,
                          const char *condition, dv_error *err)
{
    sql *q = sql_new(a, parent);
    sql_bind_name(q, "key", change_log_key(a, t));
    sql_bind_template(q, "condition", condition);
    const note n = {.target = t,
                    .keys = PLAIN_QUERY(q, "SELECT {key} FROM {table} WHERE {condition}"),
                    .has_surrogate_keys = target_ops_of(t)->has_surrogate_key};
    return write_note(w, a, n, err);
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
    return warehouse_run(w, TRIM, DB_ARGS(t->table, clock_iso(a, before)), err);
}
