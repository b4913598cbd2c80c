/* Point-in-time tables: for each key of the parent and each extract date, the hash key and load_dts
 * of the row that held in each satellite, or those of its ghost row.
 *
 * A snapshot is the one before it, moved on by the rows of the batches since. */
#include "vault/target/first_seen.h"
#include "vault/target/snapshot.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

/* Both have _hk and a column of {times} for each satellite. */
static const char SNAPSHOT_BEFORE[] =
    "SELECT {hk} AS _hk{,times} FROM {table} WHERE snapshot_dts = {after}";

static const char ARRIVALS[] =
    "SELECT {key}{,times:@} FROM {arrived_in} WHERE batch_id = ANY ({batches}::bigint[])";

static const char ROWS[] =
    "SELECT _hk, {date}::timestamptz{,pointers:@}\n"
    "  FROM {candidates} v GROUP BY _hk";

/* A satellite's two columns. */
static const char POINTER[] =
    "CASE WHEN max({time}) > {ghost_dts} THEN _hk ELSE {ghost} END,\n"
    "       coalesce(max({time}), {ghost_dts})";

static const char *key_column(arena *a, const target *satellite)
{
    return arena_printf(a, "%s_hk", satellite->table);
}

static const char *time_column(arena *a, const target *satellite)
{
    return arena_printf(a, "%s_load_dts", satellite->table);
}

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    (void)m;
    (void)stored;
    table *own = snapshot_shape(a, t, out);
    for (size_t i = 0; i < t->satellite_count; i++) {
        table_column(a, own, key_column(a, t->satellites[i]), "bytea", NULL);
        table_column(a, own, time_column(a, t->satellites[i]), value_sql_type(TYPE_TIMESTAMP),
                     NULL);
    }
    own->fixed_count = own->columns.count;
}

/* The keys of the new batches in one table. `satellite` is NOT_FOUND if it is none of those. */
static query_spec select_arrivals(const snapshot *s, const char *quoted, const char *key,
                                  names times, size_t satellite)
{
    arena *a = s->task->a;
    names values = {0};
    for (size_t i = 0; i < times.count; i++)
        names_add(a, &values, i == satellite ? "load_dts" : "NULL::timestamptz");
    sql *q = sql_new(a, s->q);
    sql_bind_sql(q, "arrived_in", quoted);
    sql_bind_name(q, "key", key);
    sql_bind_list(q, "times", times, values);
    return PLAIN_QUERY(q, ARRIVALS);
}

static const relation *define_candidates(const snapshot *s, names times, dv_error *err)
{
    const task *t = s->task;
    const target *parent = t->target->parent;
    query_spec *selects = NULL;
    size_t count = 0;
    *ARENA_PUSH(t->a, selects, count) = PLAIN_QUERY(s->q, SNAPSHOT_BEFORE);
    const char *keys = sql_quote_table(t->a, parent->schema, parent->table);
    *ARENA_PUSH(t->a, selects, count) =
        select_arrivals(s, keys, parent->hash_key, times, NOT_FOUND);
    const char *seen = first_seen_table(t->a, t->job->w->model, parent);
    if (seen)
        *ARENA_PUSH(t->a, selects, count) = select_arrivals(s, seen, "_hk", times, NOT_FOUND);
    for (size_t i = 0; i < times.count; i++) {
        const target *satellite = t->target->satellites[i];
        const char *rows = sql_quote_table(t->a, satellite->schema, satellite->table);
        *ARENA_PUSH(t->a, selects, count) = select_arrivals(s, rows, parent->hash_key, times, i);
    }
    return relation_union(t->a, "candidates", selects, count, err);
}

static bool plan(const snapshot *s, query_spec *rows, dv_error *err)
{
    const task *t = s->task;
    const db_rows *before =
        task_query(t, PLAIN_QUERY(s->q, "SELECT max(snapshot_dts) FROM {table}"), err);
    if (!before || !snapshot_bind_batches(s, db_text(before, 0, 0), err))
        return false;
    names times = {0};
    names pointers = {0};
    for (size_t i = 0; i < t->target->satellite_count; i++) {
        names_add(t->a, &times, time_column(t->a, t->target->satellites[i]));
        sql_bind_name(s->q, "time", times.items[i]);
        const char *pointer = sql_render(s->q, POINTER, err);
        if (!pointer)
            return false;
        names_add(t->a, &pointers, pointer);
    }
    sql_bind_list(s->q, "times", times, (names){0});
    sql_bind_list(s->q, "pointers", times, pointers);
    const relation *candidates = define_candidates(s, times, err);
    *rows = QUERY(s->q, ROWS, candidates);
    return candidates != NULL;
}

static bool rederive(task *t, instant from, dv_error *err)
{
    return snapshot_refresh(t, from, plan, err);
}

static bool apply(task *t, dv_error *err)
{
    return rederive(t, t->job->batch->extract_dts, err);
}

static bool audit_pit(const audit *u, dv_error *err)
{
    const target *t = u->target;
    if (!audit_pointer(u, t->hash_key, t->parent, err))
        return false;
    const char *version[] = {t->hash_key, "load_dts"};
    for (size_t i = 0; i < t->satellite_count; i++) {
        const target *satellite = t->satellites[i];
        const char *pointer[] = {key_column(u->a, satellite), time_column(u->a, satellite)};
        if (!audit_pointers(u, (names){pointer, 2}, satellite, (names){version, 2}, err))
            return false;
    }
    return audit_pit_snapshots(u, err);
}

const target_ops PIT = {.section = "pit",
                        .is_derived = true,
                        .has_parent_key = true,
                        .shape = shape,
                        .apply = apply,
                        .rederive = rederive,
                        .audit = audit_pit};
