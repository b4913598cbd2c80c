#include "vault/target/snapshot.h"

#include "vault/load/bulk_insert.h"
#include "vault/target/first_seen.h"
#include "vault/target/target_ops.h"

/* The batch that is being loaded counts, though the ledger does not say so yet. So do those that
 * came from a source which the config no longer has. */
static const char COUNTED[] =
    "(SELECT batch_id, extract_dts FROM {ledger}.batches\n"
    "  WHERE (status = 'loaded' OR batch_id = {this_batch})\n"
    "    AND (source = ANY ({sources}::text[])\n"
    "         OR batch_id IN (SELECT batch_id FROM {ledger}.changes WHERE target = {name})))";

static const char DATES[] =
    "SELECT DISTINCT extract_dts FROM {counted} b WHERE extract_dts >= {from} ORDER BY 1";

static const char BATCHES[] =
    "SELECT coalesce(array_agg(batch_id), '{}') FROM {counted} b\n"
    " WHERE extract_dts > {after} AND extract_dts <= {date}";

/* The snapshot before, moved on by the rows of the batches since. */
static const char PIT_ROWS[] =
    "SELECT _hk, {date}::timestamptz{,pointers:@}\n"
    "  FROM (SELECT {hk} AS _hk{,times} FROM {table} WHERE snapshot_dts = {after}\n"
    "        {arrivals}) v\n"
    " GROUP BY _hk";

static const char PIT_ARRIVALS[] =
    "UNION ALL SELECT {key}{,times:@} FROM {from_table}\n"
    "           WHERE batch_id = ANY ({batches}::bigint[])";

static const char PIT_POINTER[] =
    "CASE WHEN max({time}) > {ghost_dts} THEN _hk ELSE {ghost} END,\n"
    "       coalesce(max({time}), {ghost_dts})";

static const char BRIDGE_START[] =
    "SELECT {hk} FROM {parent} WHERE batch_id = ANY ({batches}::bigint[])";

static const char SHARED_BRIDGE_START[] =
    "SELECT DISTINCT _hk AS {hk} FROM {parent_keys} k WHERE batch_id = ANY ({batches}::bigint[])";

static const char BRIDGE_TIES[] =
    "SELECT {from_hk} AS _from, {link_hk} AS _link, {to_hk} AS _to FROM {link} l\n"
    " WHERE {from_hk} <> {ghost} AND {is_open}";

static const char HAS_ARRIVED[] = "batch_id = ANY ({batches}::bigint[])";

static const char IS_OPEN_IN_ANY[] =
    "EXISTS (SELECT FROM ({open_keys}) o WHERE o._hk = l.{link_hk})";

static const char OPEN_KEYS[] =
    "SELECT _hk FROM (SELECT DISTINCT ON ({link_hk}) {link_hk} AS _hk, is_deleted\n"
    "                   FROM {effectivity} WHERE batch_id = ANY ({batches}::bigint[])\n"
    "                  ORDER BY {link_hk}, load_dts DESC) e\n"
    " WHERE NOT is_deleted";

/* A source without an effectivity satellite never ends a relationship. */
static const char UNENDING_KEYS[] =
    "SELECT _hk FROM {link_keys} k\n"
    " WHERE batch_id = ANY ({batches}::bigint[]) AND record_source <> ALL ({ending}::text[])";

static const char BRIDGE_HOP[] =
    "SELECT p.*, coalesce(l._link, {ghost}) AS {link_column},\n"
    "       coalesce(l._to, {ghost}) AS {to_column}\n"
    "  FROM {path} p LEFT JOIN {ties} l ON l._from = p.{last_column}";

static table *shape_start(arena *a, const target *t, tables *out)
{
    table *own = table_own(a, out, t, TABLE_SNAPSHOTS);
    table_column(a, own, t->hash_key, "bytea", NULL);
    table_column(a, own, "snapshot_dts", value_sql_type(TYPE_TIMESTAMP), NULL);
    names_add(a, &own->key, "snapshot_dts");
    names_add(a, &own->key, t->hash_key);
    return own;
}

static const char *time_column(arena *a, const target *satellite)
{
    return arena_printf(a, "%s_load_dts", satellite->table);
}

static void shape_pit(arena *a, const model *m, const target *t, names stored, tables *out)
{
    (void)m;
    (void)stored;
    table *own = shape_start(a, t, out);
    for (size_t i = 0; i < t->satellite_count; i++) {
        table_column(a, own, arena_printf(a, "%s_hk", t->satellites[i]->table), "bytea", NULL);
        table_column(a, own, time_column(a, t->satellites[i]), value_sql_type(TYPE_TIMESTAMP),
                     NULL);
    }
    own->fixed_count = own->columns.count;
}

static void shape_bridge(arena *a, const model *m, const target *t, names stored, tables *out)
{
    (void)m;
    (void)stored;
    table *own = shape_start(a, t, out);
    for (size_t i = 0; i < t->hop_count; i++) {
        const target *link = t->hops[i].link;
        const char *next = arena_printf(a, "hk_%s", link->roles[t->hops[i].to_role].name);
        table_column(a, own, link->hash_key, "bytea", NULL);
        table_column(a, own,
                     names_have(own->columns, next) ? arena_printf(a, "%s_%zu", next, i + 2) : next,
                     "bytea", NULL);
        names_add(a, &own->key, link->hash_key);
    }
    own->fixed_count = own->columns.count;
}

/* Binds {batches} to the ids of those whose extract date is after `after`, up to {date}. */
static bool bind_batches(task *t, sql *q, const char *after, dv_error *err)
{
    sql_bind_literal(q, "after", after ? after : "-infinity");
    const db_rows *ids = task_query(t, q, BATCHES, err);
    if (ids)
        sql_bind_literal(q, "batches", db_text(ids, 0, 0));
    return ids != NULL;
}

/* The keys of the new batches in one table. `satellite` is NOT_FOUND if it is none of those. */
static const char *pit_arrivals(const task *t, const sql *parent, const char *from, const char *key,
                                names times, size_t satellite, dv_error *err)
{
    names values = {0};
    for (size_t i = 0; i < times.count; i++)
        names_add(t->a, &values, i == satellite ? "load_dts" : "NULL::timestamptz");
    sql *q = sql_new(t->a, parent);
    sql_bind_sql(q, "from_table", from);
    sql_bind_name(q, "key", key);
    sql_bind_list(q, "times", times, values);
    return sql_render(q, PIT_ARRIVALS, err);
}

static const char *plan_pit(task *t, sql *q, dv_error *err)
{
    const db_rows *before = task_query(t, q, "SELECT max(snapshot_dts) FROM {table}", err);
    if (!before || !bind_batches(t, q, db_text(before, 0, 0), err))
        return NULL;
    names times = {0};
    names pointers = {0};
    names arrivals = {0};
    for (size_t i = 0; i < t->target->satellite_count; i++) {
        names_add(t->a, &times, time_column(t->a, t->target->satellites[i]));
        sql_bind_name(q, "time", times.items[i]);
        names_add(t->a, &pointers, sql_render(q, PIT_POINTER, err));
    }
    const target *parent = t->target->parent;
    const char *keys = sql_quote_table(t->a, parent->schema, parent->table);
    const char *seen = first_seen_table(t->a, t->job->w->model, parent);
    names_add(t->a, &arrivals, pit_arrivals(t, q, keys, parent->hash_key, times, NOT_FOUND, err));
    if (seen)
        names_add(t->a, &arrivals, pit_arrivals(t, q, seen, "_hk", times, NOT_FOUND, err));
    for (size_t i = 0; i < times.count; i++) {
        const target *satellite = t->target->satellites[i];
        const char *rows = sql_quote_table(t->a, satellite->schema, satellite->table);
        names_add(t->a, &arrivals, pit_arrivals(t, q, rows, parent->hash_key, times, i, err));
    }
    sql_bind_list(q, "times", times, (names){0});
    sql_bind_list(q, "pointers", times, pointers);
    sql_bind_sql(q, "arrivals", names_join(t->a, arrivals, "\n        "));
    return PIT_ROWS;
}

effectivities snapshot_effectivities(arena *a, const model *m, const target *link)
{
    effectivities found = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        if (t->kind != TARGET_SATELLITE || t->parent != link || t->payload_count > 0)
            continue;
        *ARENA_PUSH(a, found.satellites, found.count) = t;
        names_add_new(a, &found.sources, t->feeds[0]->source->name);
    }
    return found;
}

/* Binds {is_open} to whether any source of the link has the relationship `l` open at {date}. */
static void bind_is_open(const task *t, sql *q, const target *link, dv_error *err)
{
    const model *m = t->job->w->model;
    const effectivities ending = snapshot_effectivities(t->a, m, link);
    const char *seen = first_seen_table(t->a, m, link);
    if (ending.count == 0 && !seen) {
        sql_bind_template(q, "is_open", HAS_ARRIVED);
        return;
    }
    names open = {0};
    for (size_t i = 0; i < ending.count; i++) {
        sql_bind_table(q, "effectivity", ending.satellites[i]->schema, ending.satellites[i]->table);
        names_add(t->a, &open, sql_render(q, OPEN_KEYS, err));
    }
    if (ending.sources.count < link->feed_count) {
        sql_bind_sql(q, "link_keys", first_seen_relation(t->a, link, seen, err));
        sql_bind_literal(q, "ending", db_array_text(t->a, ending.sources));
        names_add(t->a, &open, sql_render(q, UNENDING_KEYS, err));
    }
    sql_bind_sql(q, "open_keys", names_join(t->a, open, "\nUNION ALL "));
    sql_bind_template(q, "is_open", IS_OPEN_IN_ANY);
}

/* Each hop is a scratch table spread by its last key, so that on a cluster the next join is local.
 */
static bool walk_hop(task *t, sql *q, size_t index, dv_error *err)
{
    const bridge_hop *hop = &t->target->hops[index];
    const char *const *columns = t->tables.items[0].columns.items;
    const char *to_column = columns[2 * index + 3];
    sql_bind_table(q, "link", hop->link->schema, hop->link->table);
    sql_bind_name(q, "link_hk", hop->link->hash_key);
    sql_bind_name(q, "from_hk", arena_printf(t->a, "hk_%s", hop->link->roles[hop->from_role].name));
    sql_bind_name(q, "to_hk", arena_printf(t->a, "hk_%s", hop->link->roles[hop->to_role].name));
    bind_is_open(t, q, hop->link, err);
    sql_bind_name(q, "last_column", columns[index == 0 ? 0 : 2 * index + 1]);
    sql_bind_name(q, "link_column", columns[2 * index + 2]);
    sql_bind_name(q, "to_column", to_column);
    return task_scratch(t, q, "ties", BRIDGE_TIES, "_from", DB_NO_ARGS, err) >= 0 &&
           task_scratch(t, q, "path", BRIDGE_HOP, to_column, DB_NO_ARGS, err) >= 0;
}

static const char *plan_bridge(task *t, sql *q, dv_error *err)
{
    if (!bind_batches(t, q, NULL, err))
        return NULL;
    const char *seen = first_seen_table(t->a, t->job->w->model, t->target->parent);
    sql_bind_sql(q, "parent_keys", first_seen_relation(t->a, t->target->parent, seen, err));
    sql_bind_template(q, "start", seen ? SHARED_BRIDGE_START : BRIDGE_START);
    sql_bind_template(q, "path", "({start})");
    for (size_t i = 0; i < t->target->hop_count; i++)
        if (!walk_hop(t, q, i, err))
            return NULL;
    const names columns = t->tables.items[0].columns;
    sql_bind_list(q, "hops", (names){columns.items + 2, columns.count - 2}, (names){0});
    return "SELECT {hk}, {date}::timestamptz{,hops} FROM {path} p";
}

bool snapshot_refresh(task *t, instant from, dv_error *err)
{
    const target *own = t->target;
    sql_bind_template(t->q, "counted", COUNTED);
    sql_bind_literal(t->q, "sources", db_array_text(t->a, target_sources(t->a, own)));
    sql_bind_literal(t->q, "name", own->table);
    sql_bind_number(t->q, "this_batch", t->job->batch ? t->job->batch->id : 0);
    sql_bind_literal(t->q, "from", clock_iso(t->a, from));
    sql_bind_table(t->q, "parent", own->parent->schema, own->parent->table);
    sql_bind_list(t->q, "all_columns", t->tables.items[0].columns, (names){0});
    const db_rows *dropped =
        task_query(t, t->q, "DELETE FROM {table} WHERE snapshot_dts >= {from}", err);
    const db_rows *dates = dropped ? task_query(t, t->q, DATES, err) : NULL;
    for (size_t i = 0; dates && i < dates->count; i++) {
        sql *q = sql_new(t->a, t->q);
        sql_bind_literal(q, "date", db_text(dates, i, 0));
        const insertion rows = {.into = &t->tables.items[0],
                                .columns = "{all_columns}",
                                .select = own->kind == TARGET_PIT ? plan_pit(t, q, err)
                                                                  : plan_bridge(t, q, err),
                                .about = 1};
        const int64_t added = rows.select ? bulk_insert(t, q, rows, err) : -1;
        if (added < 0)
            return false;
        t->change.inserted += added;
    }
    if (dates)
        t->change.deleted = dropped->affected;
    return dates != NULL;
}

static bool apply(task *t, dv_error *err)
{
    return snapshot_refresh(t, t->job->batch->extract_dts, err);
}

const target_ops PIT = {.shape = shape_pit, .apply = apply};
const target_ops BRIDGE = {.shape = shape_bridge, .apply = apply};
