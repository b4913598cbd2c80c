/* Works a pit or bridge out again from the vault, and compares. The loader takes one snapshot at a
 * time. This takes all at once, and reads each table once:
 *
 *   rows of the vault -> events, each with the number _n of the first snapshot that has it
 *                     -> spans: a key's state from snapshot _n until its next event
 *                     -> a row for each snapshot of each span
 *
 * The ledger travels as arrays, since on a cluster it and the target live apart. */
#include "common/db/citus.h"
#include "vault/target/first_seen.h"
#include "vault/target/snapshot.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const char STORED_DATES[] =
    "SELECT coalesce(array_agg(snapshot_dts), '{}') FROM (SELECT DISTINCT snapshot_dts FROM {table}) s";

/* _taken: the target was in the config when the batch loaded. */
static const char BATCHES[] =
    "(SELECT batch_id, extract_dts, c.target IS NOT NULL AS _taken FROM {ledger}.batches\n"
    "   LEFT JOIN (SELECT * FROM {ledger}.changes WHERE target = {name}) c USING (batch_id)\n"
    "  WHERE status = 'loaded' AND (c.target IS NOT NULL OR source = ANY ({sources}::text[])))";

static const audit_rule STRAY_DATES = {
    "snapshots", "a snapshot is of no loaded batch's extract date",
    "SELECT d::text FROM (SELECT unnest({stored_dates}::timestamptz[])\n"
    "                     EXCEPT SELECT extract_dts FROM {batches} b) s(d)"};

/* The dates that must have a snapshot or rightly have one, and for each batch id the number of the
 * first that has the batch. For other ids that is one past the last. */
static const char CALENDAR[] =
    "WITH dates AS (\n"
    "    SELECT extract_dts, (bool_or(_taken) OR extract_dts = ANY ({stored_dates}::timestamptz[]))\n"
    "                        ::integer AS _due\n"
    "      FROM {batches} b GROUP BY 1),\n"
    "numbered AS (SELECT *, sum(_due) OVER (ORDER BY extract_dts) - _due + 1 AS _n FROM dates)\n"
    "SELECT ARRAY(SELECT extract_dts FROM dates WHERE _due = 1 ORDER BY 1),\n"
    "       ARRAY(SELECT coalesce(_n, _end)\n"
    "               FROM generate_series(1, (SELECT max(batch_id) FROM {batches} b)) i(batch_id)\n"
    "               LEFT JOIN ({batches} b JOIN numbered USING (extract_dts)) USING (batch_id)\n"
    "              ORDER BY batch_id),\n"
    "       _end\n"
    "  FROM (SELECT coalesce(sum(_due), 0) + 1 FROM dates) e(_end)";

static const char FIRST_SNAPSHOT[] = "({numbers}::integer[])[batch_id]";

static const char PIT_EVENTS[] =
    "SELECT {event_key} AS _hk, {first_snapshot} AS _n{,times:@ AS %} FROM {events_of} e";

static const char PIT_ROWS[] =
    "SELECT _hk, generate_series(_n, _until - 1){,pointers:@}\n"
    "  FROM (SELECT _hk, _n, lead(_n, 1, {end}) OVER w AS _until{,times:max(max(%)) OVER w AS %}\n"
    "          FROM ({events}) e WHERE _n < {end} GROUP BY _hk, _n\n"
    "        WINDOW w AS (PARTITION BY _hk ORDER BY _n)) spans";

static const char PIT_POINTER[] =
    "CASE WHEN {time} IS NULL THEN {ghost} ELSE _hk END, coalesce({time}, {ghost_dts})";

static const char BRIDGE_START[] =
    "path0 AS (\n"
    "    SELECT _hk AS {hk}, generate_series(_n, {end} - 1) AS _n\n"
    "      FROM (SELECT _hk, min({first_snapshot}) AS _n FROM {parent_keys} k GROUP BY _hk) k)";

/* An effectivity satellite's rows open and end a relationship in turn, so their sum tells whether
 * any has it open. */
static const char EFFECTIVITY_EVENTS[] =
    "SELECT {link_hk} AS _hk, {first_snapshot} AS _n,\n"
    "       CASE WHEN is_deleted THEN -1 ELSE 1 END AS _opens FROM {effectivity}";

static const char UNENDING_EVENTS[] =
    "SELECT _hk, {first_snapshot} AS _n, 1 AS _opens FROM {link_keys} k\n"
    " WHERE batch_id <> ALL ({ending}::bigint[])";

/* Only relationships that a path reaches are spelled out for each snapshot. */
static const char BRIDGE_HOP[] =
    "{spans} AS (\n"
    "    SELECT l.{from_hk} AS _from, s._hk AS _link, l.{to_hk} AS _to, _n, _until\n"
    "      FROM (SELECT _hk, _n, lead(_n, 1, {end}) OVER w AS _until, sum(sum(_opens)) OVER w AS _open\n"
    "              FROM ({events}) e WHERE _n < {end} GROUP BY _hk, _n\n"
    "            WINDOW w AS (PARTITION BY _hk ORDER BY _n)) s\n"
    "      JOIN {link} l ON l.{link_hk} = s._hk\n"
    "     WHERE _open > 0 AND l.{from_hk} <> {ghost} OFFSET 0),\n"
    "{path} AS (\n"
    "    SELECT p.*, coalesce(l._link, {ghost}) AS {link_column}, coalesce(l._to, {ghost}) AS {to_column}\n"
    "      FROM {path_before} p\n"
    "      LEFT JOIN (SELECT _from, _link, _to, generate_series(_n, _until - 1) AS _n FROM {spans}\n"
    "                  WHERE _from IN (SELECT {from_column} FROM {path_before})) l\n"
    "        ON l._from = p.{from_column} AND l._n = p._n)";

static const char JOINED_LATE[] =
    "SELECT NOT EXISTS (SELECT FROM {ledger}.targets WHERE target = $2)\n"
    "    OR EXISTS (SELECT FROM {ledger}.batches b WHERE source = $1 AND status = 'loaded'\n"
    "                  AND NOT EXISTS (SELECT FROM {ledger}.changes\n"
    "                                   WHERE batch_id = b.batch_id AND target = $2))";

/* A line for each date and kind of fault, with the number of rows and one of their keys. */
static const char COMPARE[] =
    "SELECT _fault, snapshot_dts, count(*), min({hk}::text COLLATE \"C\")\n"
    "  FROM (SELECT {hk}, snapshot_dts,\n"
    "               CASE WHEN min(_stored) = 1 THEN {extra} WHEN max(_stored) = 1 THEN {wrong}\n"
    "                    WHEN snapshot_dts = ANY ({stored_dates}::timestamptz[]) THEN {missing}\n"
    "                    ELSE {no_snapshot} END AS _fault\n"
    "          FROM (SELECT {columns}, min(_stored) AS _stored\n"
    "                  FROM (SELECT {columns}, 1 AS _stored FROM {table}\n"
    "                        UNION ALL SELECT {hk}, ({dates}::timestamptz[])[_n]{,rest}, 0\n"
    "                                    FROM ({expected}) e({hk}, _n{,rest})) both_sides\n"
    "                 GROUP BY {columns} HAVING count(*) = 1) unpaired\n"
    "         WHERE snapshot_dts = ANY ({dates}::timestamptz[]) GROUP BY {key}) faults\n"
    " GROUP BY 1, 2 ORDER BY 1, 2";

typedef enum { FAULT_NO_SNAPSHOT, FAULT_MISSING, FAULT_EXTRA, FAULT_WRONG } fault;

static const struct {
    const char *placeholder;
    const char *problem;
} FAULTS[] = {
    [FAULT_NO_SNAPSHOT] = {"no_snapshot", "a snapshot is missing"},
    [FAULT_MISSING] = {"missing", "a snapshot lacks a row"},
    [FAULT_EXTRA] = {"extra", "a snapshot has a row that its date does not give"},
    [FAULT_WRONG] = {"wrong", "a row is not what its date gives"},
};

static bool bind_calendar(const audit *u, sql *q, dv_error *err)
{
    const db_rows *stored = sql_query(u->w->conn, q, STORED_DATES, DB_NO_ARGS, err);
    if (!stored)
        return false;
    sql_bind_literal(q, "stored_dates", db_text(stored, 0, 0));
    sql_bind_literal(q, "name", u->target->table);
    sql_bind_literal(q, "sources", db_array_text(u->a, target_sources(u->a, u->target)));
    sql_bind_template(q, "batches", BATCHES);
    const db_rows *calendar = sql_query(u->w->conn, q, CALENDAR, DB_NO_ARGS, err);
    if (!calendar)
        return false;
    sql_bind_literal(q, "dates", db_text(calendar, 0, 0));
    sql_bind_literal(q, "numbers", db_text(calendar, 0, 1));
    sql_bind_number(q, "end", db_integer(calendar, 0, 2));
    sql_bind_template(q, "first_snapshot", FIRST_SNAPSHOT);
    return true;
}

/* Binds `name` to the keys of a hub or link, by source. The next run may have yet to make the
 * auxiliary table. */
static bool bind_keys(const audit *u, sql *q, const char *name, const target *t, dv_error *err)
{
    const char *seen = first_seen_table(u->a, u->w->model, t);
    stored_table stored = {0};
    if (seen && !table_describe(u->w, u->a, seen, &stored.columns, &stored.types, err))
        return false;
    const char *select =
        query_render(u->a, first_seen_select(u->a, t, stored.columns.count > 0 ? seen : NULL), err);
    if (!select)
        return false;
    sql_bind_sql(q, name, arena_printf(u->a, "(%s)", select));
    return true;
}

/* Renders a template onto the end of a list. */
static bool add_rendered(const audit *u, names *list, const sql *q, const char *template,
                         dv_error *err)
{
    const char *text = sql_render(q, template, err);
    if (!text)
        return false;
    names_add(u->a, list, text);
    return true;
}

/* The bindings for PIT_EVENTS. `satellite` is NOT_FOUND for the keys of the parent. */
static const sql *bind_pit_events(const audit *u, const sql *parent, names times, size_t satellite)
{
    names values = {0};
    for (size_t i = 0; i < times.count; i++)
        names_add(u->a, &values, i == satellite ? "load_dts" : "NULL::timestamptz");
    sql *q = sql_new(u->a, parent);
    sql_bind_list(q, "times", times, values);
    if (satellite == NOT_FOUND) {
        sql_bind_name(q, "event_key", "_hk");
        sql_bind_template(q, "events_of", "{parent_keys}");
    } else {
        const target *from = u->target->satellites[satellite];
        sql_bind_name(q, "event_key", from->hash_key);
        sql_bind_table(q, "events_of", from->schema, from->table);
    }
    return q;
}

static const char *expected_pit(const audit *u, const sql *parent, const table *own, dv_error *err)
{
    sql *q = sql_new(u->a, parent);
    names times = {0};
    names pointers = {0};
    for (size_t i = 0; i < u->target->satellite_count; i++) {
        names_add(u->a, &times, snapshot_pointer_columns(own).items[2 * i + 1]);
        sql_bind_name(q, "time", times.items[i]);
        if (!add_rendered(u, &pointers, q, PIT_POINTER, err))
            return NULL;
    }
    names events = {0};
    if (!add_rendered(u, &events, bind_pit_events(u, q, times, NOT_FOUND), PIT_EVENTS, err))
        return NULL;
    for (size_t i = 0; i < times.count; i++)
        if (!add_rendered(u, &events, bind_pit_events(u, q, times, i), PIT_EVENTS, err))
            return NULL;
    sql_bind_sql(q, "events", names_join(u->a, events, "\nUNION ALL "));
    sql_bind_list(q, "times", times, (names){0});
    sql_bind_list(q, "pointers", times, pointers);
    return sql_render(q, PIT_ROWS, err);
}

static const char *bridge_hop_sql(const audit *u, sql *q, const table *own, size_t index,
                                  dv_error *err)
{
    const bridge_hop *hop = &u->target->hops[index];
    const target *link = hop->link;
    const effectivities ending = target_effectivities(u->a, u->w->model, link);
    snapshot_bind_hop(u->a, q, hop, snapshot_hop_columns(own, index));
    names events = {0};
    for (size_t i = 0; i < ending.count; i++) {
        sql_bind_table(q, "effectivity", ending.satellites[i]->schema, ending.satellites[i]->table);
        if (!add_rendered(u, &events, q, EFFECTIVITY_EVENTS, err))
            return NULL;
    }
    if (ending.sources.count < link->feed_count) {
        if (!bind_keys(u, q, "link_keys", link, err))
            return NULL;
        if (!snapshot_bind_ending(u->w, u->a, q, ending.sources, err))
            return NULL;
        if (!add_rendered(u, &events, q, UNENDING_EVENTS, err))
            return NULL;
    }
    sql_bind_sql(q, "events", names_join(u->a, events, "\nUNION ALL "));
    sql_bind_name(q, "spans", arena_printf(u->a, "spans%zu", index + 1));
    sql_bind_name(q, "path", arena_printf(u->a, "path%zu", index + 1));
    sql_bind_name(q, "path_before", arena_printf(u->a, "path%zu", index));
    return sql_render(q, BRIDGE_HOP, err);
}

static const char *expected_bridge(const audit *u, const sql *parent, const table *own,
                                   dv_error *err)
{
    sql *q = sql_new(u->a, parent);
    names steps = {0};
    if (!add_rendered(u, &steps, q, BRIDGE_START, err))
        return NULL;
    for (size_t i = 0; i < u->target->hop_count; i++) {
        const char *step = bridge_hop_sql(u, q, own, i, err);
        if (!step)
            return NULL;
        names_add(u->a, &steps, step);
    }
    sql_bind_sql(q, "steps", names_join(u->a, steps, ",\n"));
    return sql_render(q, "WITH {steps}\nTABLE {path}", err);
}

/* Whether an effectivity satellite on the path joined the config after some of its source's
 * batches. The snapshots from before were then rightly taken without it. */
static bool find_late_effectivity(const audit *u, bool *found, dv_error *err)
{
    *found = false;
    for (size_t h = 0; h < u->target->hop_count; h++) {
        const effectivities ending =
            target_effectivities(u->a, u->w->model, u->target->hops[h].link);
        for (size_t i = 0; i < ending.count; i++) {
            const target *t = ending.satellites[i];
            const db_rows *late = warehouse_query(
                u->w, u->a, JOINED_LATE, DB_ARGS(t->feeds[0]->source->name, t->table), err);
            if (!late)
                return false;
            *found |= db_boolean(late, 0, 0);
        }
    }
    return true;
}

/* A missing snapshot counts once, however many rows it should have. */
static void report(const audit *u, const db_rows *faults, fault wanted)
{
    int64_t count = 0;
    const char *example = NULL;
    for (size_t i = 0; i < faults->count; i++) {
        if (db_integer(faults, i, 0) != wanted)
            continue;
        count += wanted == FAULT_NO_SNAPSHOT ? 1 : db_integer(faults, i, 2);
        if (example)
            continue;
        example = wanted == FAULT_NO_SNAPSHOT
                      ? db_text(faults, i, 1)
                      : arena_printf(u->a, "hash key %s at %s", db_text(faults, i, 3),
                                     db_text(faults, i, 1));
    }
    audit_tell(u, "snapshots", FAULTS[wanted].problem, count, example);
}

/* Gives SQL for the rows that the table should have, with _n in place of snapshot_dts. */
typedef const char *expected_rows(const audit *u, const sql *q, const table *own, dv_error *err);

static bool audit_snapshots(const audit *u, expected_rows *expect, dv_error *err)
{
    const target *t = u->target;
    const table own = target_tables(u->a, u->w->model, t, (names){0}).items[0];
    sql *q = sql_new(u->a, u->q);
    bool late = false;
    if (!bind_calendar(u, q, err) || !audit_apply(u, q, STRAY_DATES, err) ||
        !find_late_effectivity(u, &late, err) || !bind_keys(u, q, "parent_keys", t->parent, err))
        return false;
    if (late)
        return true;
    const char *expected = expect(u, q, &own, err);
    if (!expected || !citus_allow_any_join(u->w->conn, u->w->model, err))
        return false;
    sql_bind_sql(q, "expected", expected);
    sql_bind_list(q, "columns", own.columns, (names){0});
    sql_bind_list(q, "rest", snapshot_pointer_columns(&own), (names){0});
    sql_bind_list(q, "key", own.key, (names){0});
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++)
        sql_bind_number(q, FAULTS[i].placeholder, (int64_t)i);
    const db_rows *faults = sql_query(u->w->conn, q, COMPARE, DB_NO_ARGS, err);
    for (size_t i = 0; faults && i < COUNT_OF(FAULTS); i++)
        report(u, faults, (fault)i);
    return faults != NULL;
}

bool audit_pit_snapshots(const audit *u, dv_error *err)
{
    return audit_snapshots(u, expected_pit, err);
}

bool audit_bridge_snapshots(const audit *u, dv_error *err)
{
    return audit_snapshots(u, expected_bridge, err);
}
