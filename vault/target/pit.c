/* Point-in-time tables: for each key of the parent and each extract date, the hash key and load_dts
 * of the row that held in each satellite, or those of its ghost row.
 *
 * A snapshot is the one before it, moved on by the rows of the batches since. A batch whose source
 * lags behind another finds snapshots of its date and later ones, and moves only its own keys on in
 * those. */
#include "vault/target/first_seen.h"
#include "vault/target/snapshot.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const char DATE_BEFORE[] =
    "SELECT max(snapshot_dts) FROM {table} WHERE snapshot_dts < {date}";

/* Both have _hk and a column of {times} for each satellite. */
static const char SNAPSHOT_BEFORE[] =
    "SELECT {hk} AS _hk{,times} FROM {table} WHERE snapshot_dts = {after}";

static const char ARRIVALS[] =
    "SELECT {key} AS _hk{,times:@ AS %} FROM {arrived_in} WHERE batch_id = ANY ({batches}::bigint[])";

static const char ROWS[] =
    "SELECT _hk, {date}::timestamptz{,pointers:@}\n"
    "  FROM {candidates} v GROUP BY _hk";

static const char ROWS_OF_BATCH[] = "SELECT _hk{,pointers:@} FROM {candidates} v GROUP BY _hk";

/* ON CONFLICT looks each row up by the key, where a join might read all later snapshots. */
#define INSERT_AT_ALL_DATES                                                                        \
    "INSERT INTO {table} AS p ({all_columns})\n"                                                   \
    "SELECT _hk, unnest({dates}::timestamptz[]){,pointer_columns} FROM {arrived} v\n"              \
    "    ON CONFLICT (snapshot_dts, {hk}) "

static const char ADD_KEYS[] = INSERT_AT_ALL_DATES "DO NOTHING";

static const char MOVE_POINTERS[] = INSERT_AT_ALL_DATES
    "DO UPDATE\n"
    "   SET {moves:@}\n"
    " WHERE NOT ({&times:p.% >= excluded.%})";

/* A satellite's two columns. */
static const char POINTER[] =
    "CASE WHEN max({time}) > {ghost_dts} THEN _hk ELSE {ghost} END AS {key},\n"
    "       coalesce(max({time}), {ghost_dts}) AS {time}";

static const char MOVE[] =
    "{key} = CASE WHEN excluded.{time} > p.{time} THEN excluded.{key} ELSE p.{key} END,\n"
    "       {time} = greatest(p.{time}, excluded.{time})";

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

/* The SELECTs whose union is {candidates}. */
typedef struct {
    query_spec *items;
    size_t count;
} select_list;

static void add_new_keys(const snapshot *s, names times, select_list *list)
{
    const task *t = s->task;
    const target *parent = t->target->parent;
    const char *keys = sql_quote_table(t->a, parent->schema, parent->table);
    *ARENA_PUSH(t->a, list->items, list->count) =
        select_arrivals(s, keys, parent->hash_key, times, NOT_FOUND);
    const char *seen = first_seen_table(t->a, t->job->w->model, parent);
    if (seen)
        *ARENA_PUSH(t->a, list->items, list->count) =
            select_arrivals(s, seen, "_hk", times, NOT_FOUND);
}

static void add_new_versions(const snapshot *s, names times, size_t index, select_list *list)
{
    const task *t = s->task;
    const target *satellite = t->target->satellites[index];
    const char *rows = sql_quote_table(t->a, satellite->schema, satellite->table);
    *ARENA_PUSH(t->a, list->items, list->count) =
        select_arrivals(s, rows, t->target->hash_key, times, index);
}

static names time_columns(const task *t)
{
    names times = {0};
    for (size_t i = 0; i < t->target->satellite_count; i++)
        names_add(t->a, &times, time_column(t->a, t->target->satellites[i]));
    return times;
}

/* Binds a list to the template, filled in with each satellite's {key} and {time}. */
static bool bind_for_each(const snapshot *s, const char *list, const char *template, dv_error *err)
{
    const task *t = s->task;
    const names times = time_columns(t);
    names filled = {0};
    sql *q = sql_new(t->a, s->q);
    for (size_t i = 0; i < times.count; i++) {
        sql_bind_name(q, "key", key_column(t->a, t->target->satellites[i]));
        sql_bind_name(q, "time", times.items[i]);
        const char *text = sql_render(q, template, err);
        if (!text)
            return false;
        names_add(t->a, &filled, text);
    }
    sql_bind_list(s->q, list, times, filled);
    return true;
}

/* Also binds {times} and {pointers}. */
static const relation *define_candidates(const snapshot *s, select_list selects, dv_error *err)
{
    sql_bind_list(s->q, "times", time_columns(s->task), (names){0});
    if (!bind_for_each(s, "pointers", POINTER, err))
        return NULL;
    return relation_union(s->task->a, "candidates", selects.items, selects.count, err);
}

static bool plan(const snapshot *s, query_spec *rows, dv_error *err)
{
    const task *t = s->task;
    const db_rows *before = task_query(t, PLAIN_QUERY(s->q, DATE_BEFORE), err);
    if (!before || !snapshot_bind_batches(s, db_text(before, 0, 0), err))
        return false;
    const names times = time_columns(t);
    select_list selects = {0};
    *ARENA_PUSH(t->a, selects.items, selects.count) = PLAIN_QUERY(s->q, SNAPSHOT_BEFORE);
    add_new_keys(s, times, &selects);
    for (size_t i = 0; i < times.count; i++)
        add_new_versions(s, times, i, &selects);
    const relation *candidates = define_candidates(s, selects, err);
    *rows = QUERY(s->q, ROWS, candidates);
    return candidates != NULL;
}

/* Two statements, so that the ledger can tell new rows from changed ones. */
static bool write_at_all_dates(const snapshot *s, const relation *arrived, dv_error *err)
{
    task *t = s->task;
    sql_bind_list(s->q, "pointer_columns", snapshot_pointer_columns(task_own_table(t)), (names){0});
    if (!bind_for_each(s, "moves", MOVE, err))
        return false;
    const db_rows *added = task_query(t, QUERY(s->q, ADD_KEYS, arrived), err);
    if (!added)
        return false;
    t->change.inserted += added->affected;
    const db_rows *moved = task_query(t, QUERY(s->q, MOVE_POINTERS, arrived), err);
    if (!moved)
        return false;
    t->change.updated += moved->affected;
    return true;
}

static bool amend(const snapshot *s, dv_error *err)
{
    const task *t = s->task;
    const names times = time_columns(t);
    select_list selects = {0};
    if (snapshot_has_new_rows(t, t->target->parent))
        add_new_keys(s, times, &selects);
    for (size_t i = 0; i < times.count; i++)
        if (snapshot_has_new_rows(t, t->target->satellites[i]))
            add_new_versions(s, times, i, &selects);
    if (selects.count == 0)
        return true;
    sql_bind_template(s->q, "batches", "ARRAY[{batch_id}]");
    const relation *candidates = define_candidates(s, selects, err);
    if (!candidates)
        return false;
    const relation *arrived =
        task_scratch(t, "arrived", QUERY(s->q, ROWS_OF_BATCH, candidates), "_hk", DB_NO_ARGS, err);
    if (!arrived)
        return false;
    return write_at_all_dates(s, arrived, err);
}

static bool rederive(task *t, instant from, dv_error *err)
{
    return snapshot_refresh(t, from, plan, err);
}

static bool apply(task *t, dv_error *err)
{
    return snapshot_add_batch(t, plan, amend, err);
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
