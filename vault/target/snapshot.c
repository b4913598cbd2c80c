#include "vault/target/snapshot.h"

#include "vault/load/bulk_insert.h"
#include "vault/target/target_ops.h"

/* The batch that is being loaded counts, though the ledger does not say so yet. So do those that
 * came from a source which the config no longer has. */
static const char COUNTED[] =
    "SELECT batch_id, extract_dts, source FROM {ledger}.batches\n"
    " WHERE (status = 'loaded' OR batch_id = {this_batch})\n"
    "   AND (source = ANY ({sources}::text[])\n"
    "        OR batch_id IN (SELECT batch_id FROM {ledger}.changes WHERE target = {name}))";

/* For each date: whether it has other batches than this one, and whether one of those loaded
 * without the target, so that the date's snapshot may be missing. */
static const char DATES[] =
    "SELECT extract_dts, bool_or(batch_id <> {this_batch}),\n"
    "       bool_or(batch_id <> {this_batch} AND c.target IS NULL)\n"
    "  FROM {counted} b\n"
    "  LEFT JOIN (SELECT * FROM {ledger}.changes WHERE target = {name}) c USING (batch_id)\n"
    " WHERE extract_dts >= {from} GROUP BY 1 ORDER BY 1";

enum { DATE, DATE_HAS_OTHERS, DATE_WAS_MISSED };

static const char BATCHES[] =
    "SELECT coalesce(array_agg(batch_id), '{}') FROM {counted} b\n"
    " WHERE extract_dts > {after} AND extract_dts <= {date}";

static const char UNENDING_BATCHES[] =
    "SELECT coalesce(array_agg(batch_id), '{}') FROM {counted} b\n"
    " WHERE extract_dts <= {date} AND source <> ALL ({ending_sources}::text[])";

table *snapshot_shape(arena *a, const target *t, tables *out)
{
    table *own = table_own(a, out, t, TABLE_SNAPSHOTS);
    table_column(a, own, t->hash_key, "bytea", NULL);
    table_column(a, own, "snapshot_dts", value_sql_type(TYPE_TIMESTAMP), NULL);
    names_add(a, &own->key, "snapshot_dts");
    names_add(a, &own->key, t->hash_key);
    return own;
}

names snapshot_pointer_columns(const table *own)
{
    return (names){own->columns.items + 2, own->columns.count - 2};
}

hop_columns snapshot_hop_columns(const table *bridge, size_t hop)
{
    const char *const *pair = snapshot_pointer_columns(bridge).items + 2 * hop;
    return (hop_columns){
        .from = hop == 0 ? bridge->columns.items[0] : pair[-1], .link = pair[0], .to = pair[1]};
}

void snapshot_bind_hop(arena *a, sql *q, const bridge_hop *hop, hop_columns columns)
{
    const target *link = hop->link;
    sql_bind_name(q, "from_column", columns.from);
    sql_bind_name(q, "link_column", columns.link);
    sql_bind_name(q, "to_column", columns.to);
    sql_bind_table(q, "link", link->schema, link->table);
    sql_bind_name(q, "from_hk", target_role_column(a, link->roles[hop->from_role].name));
    sql_bind_name(q, "link_hk", link->hash_key);
    sql_bind_name(q, "to_hk", target_role_column(a, link->roles[hop->to_role].name));
}

bool snapshot_bind_batches(const snapshot *s, const char *after, dv_error *err)
{
    sql_bind_literal(s->q, "after", after ? after : "-infinity");
    const db_rows *ids = task_query(s->task, QUERY(s->q, BATCHES, s->counted), err);
    if (!ids)
        return false;
    sql_bind_literal(s->q, "batches", db_text(ids, 0, 0));
    return true;
}

bool snapshot_bind_unending(const snapshot *s, sql *q, names ending, dv_error *err)
{
    sql_bind_literal(q, "ending_sources", db_array_text(s->task->a, ending));
    const db_rows *ids = task_query(s->task, QUERY(q, UNENDING_BATCHES, s->counted), err);
    if (!ids)
        return false;
    sql_bind_literal(q, "unending", db_text(ids, 0, 0));
    return true;
}

bool snapshot_bind_ending(const warehouse *w, arena *a, sql *q, names sources, dv_error *err)
{
    const db_rows *ids = warehouse_query(
        w, a,
        "SELECT ARRAY(SELECT batch_id FROM {ledger}.batches WHERE source = ANY ($1) ORDER BY 1)",
        DB_ARGS(db_array_text(a, sources)), err);
    if (!ids)
        return false;
    sql_bind_literal(q, "ending", db_text(ids, 0, 0));
    return true;
}

bool snapshot_has_new_rows(const task *t, const target *read)
{
    const task *writer = task_of(t->job, read);
    return writer && (writer->change.written > 0 || writer->has_newly_seen);
}

/* The snapshots from one extract date on. */
typedef struct {
    snapshot all; /* without a {date} */
    const db_rows *dates;
} calendar;

static bool read_calendar(task *t, instant from, calendar *out, dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_literal(q, "sources", db_array_text(t->a, target_sources(t->a, t->target)));
    sql_bind_literal(q, "name", t->target->table);
    sql_bind_number(q, "this_batch", t->job->batch ? t->job->batch->id : 0);
    sql_bind_literal(q, "from", clock_iso(t->a, from));
    sql_bind_list(q, "all_columns", task_own_table(t)->columns, (names){0});
    const relation *counted = relation_define(t->a, "counted", PLAIN_QUERY(q, COUNTED), err);
    if (!counted)
        return false;
    *out = (calendar){.all = {.task = t, .q = q, .counted = counted},
                      .dates = task_query(t, QUERY(q, DATES, counted), err)};
    return out->dates != NULL;
}

static bool take(const calendar *c, size_t date, snapshot_planner *plan, dv_error *err)
{
    task *t = c->all.task;
    const snapshot s = {.task = t, .q = sql_new(t->a, c->all.q), .counted = c->all.counted};
    sql_bind_literal(s.q, "date", db_text(c->dates, date, DATE));
    insertion rows = {.into = task_own_table(t), .columns = "{all_columns}", .expected_rows = 1};
    if (!plan(&s, &rows.select, err))
        return false;
    const int64_t added = bulk_insert(t, rows, err);
    if (added < 0)
        return false;
    t->change.inserted += added;
    return true;
}

static bool take_all_anew(const calendar *c, snapshot_planner *plan, dv_error *err)
{
    task *t = c->all.task;
    const db_rows *dropped = task_query(
        t, PLAIN_QUERY(c->all.q, "DELETE FROM {table} WHERE snapshot_dts >= {from}"), err);
    if (!dropped)
        return false;
    t->change.deleted = dropped->affected;
    for (size_t i = 0; i < c->dates->count; i++)
        if (!take(c, i, plan, err))
            return false;
    return true;
}

bool snapshot_refresh(task *t, instant from, snapshot_planner *plan, dv_error *err)
{
    calendar c;
    if (!read_calendar(t, from, &c, err))
        return false;
    return take_all_anew(&c, plan, err);
}

bool snapshot_add_batch(task *t, snapshot_planner *plan, snapshot_amender *amend, dv_error *err)
{
    calendar c;
    if (!read_calendar(t, t->job->batch->extract_dts, &c, err))
        return false;
    names stored = {0};
    bool any_missed = false;
    for (size_t i = 0; i < c.dates->count; i++) {
        any_missed |= db_boolean(c.dates, i, DATE_WAS_MISSED);
        if (db_boolean(c.dates, i, DATE_HAS_OTHERS))
            names_add(t->a, &stored, db_text(c.dates, i, DATE));
    }
    if (any_missed || stored.count == 0)
        return take_all_anew(&c, plan, err);
    sql_bind_literal(c.all.q, "dates", db_array_text(t->a, stored));
    if (amend && !amend(&c.all, err))
        return false;
    /* The first date is the batch's own. */
    if (db_boolean(c.dates, 0, DATE_HAS_OTHERS))
        return true;
    return take(&c, 0, plan, err);
}
