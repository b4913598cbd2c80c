#include "vault/load/bulk_insert.h"

#include "common/db/citus.h"
#include "vault/load/bulk_keys.h"

static const char STAMPED[] = "SELECT *{,stamps:@} FROM {new_rows} v";

/* In key order an index is filled page by page. */
static const char STAMPED_AND_SORTED[] = "SELECT *{,stamps:@} FROM {new_rows} v ORDER BY 1";

static const struct {
    unsigned flag;
    const char *column;
    const char *value;
} STAMPS[] = {
    {STAMP_LOAD_DTS, "load_dts", "{load_dts}"},
    {STAMP_EXTRACT_DTS, "extract_dts", "{extract_dts}"},
    {STAMP_SOURCE, "record_source", "{record_source}"},
    {STAMP_BATCH, "batch_id", "{batch_id}"},
};

static bool bind_stamps(const task *t, sql *q, unsigned stamps, dv_error *err)
{
    names columns = {0};
    names values = {0};
    for (size_t i = 0; i < COUNT_OF(STAMPS); i++) {
        if (!(stamps & STAMPS[i].flag))
            continue;
        const char *value = sql_render(q, STAMPS[i].value, err);
        if (!value)
            return false;
        names_add(t->a, &columns, STAMPS[i].column);
        names_add(t->a, &values, value);
    }
    sql_bind_list(q, "stamps", columns, values);
    return true;
}

/* Binds {into}, {columns}, {stamps}, and {select} for the values of both. */
static const sql *bind_insertion(const task *t, const insertion *what, dv_error *err)
{
    sql *q = sql_new(t->a, what->select.q);
    const char *columns = sql_render(q, what->columns, err);
    if (!columns || !bind_stamps(t, q, what->stamps, err))
        return NULL;
    const relation *new_rows = relation_define(t->a, "new_rows", what->select, err);
    if (!new_rows)
        return NULL;
    /* Citus would sort on the coordinator. */
    const bool sorts = !what->is_in_order && !bulk_keys_are_dropped(t, what->into) &&
                       citus_traits(t->job->w->model)->sorts_in_place;
    const char *select =
        query_render(t->a, QUERY(q, sorts ? STAMPED_AND_SORTED : STAMPED, new_rows), err);
    if (!select)
        return NULL;
    sql_bind_sql(q, "into", what->into->quoted);
    sql_bind_sql(q, "columns", columns);
    sql_bind_sql(q, "select", select);
    return q;
}

/* One server process selects while another stores, and COPY fills whole pages at a time, which
 * INSERT does not. */
static int64_t relay(const task *t, const sql *q, dv_error *err)
{
    const char *out = sql_render(q, "COPY ({select}) TO STDOUT (FORMAT binary)", err);
    const char *in =
        sql_render(q, "COPY {into} ({columns}{,stamps}) FROM STDIN (FORMAT binary)", err);
    if (!out || !in)
        return -1;
    pool *connections = t->job->w->connections;
    db *spare = pool_take(connections, err);
    if (!spare)
        return -1;
    const int64_t rows = db_copy_relay(spare, out, t->conn, in, err);
    pool_give(connections, spare, rows >= 0);
    return rows;
}

static int64_t insert(const task *t, const sql *q, dv_error *err)
{
    const db_rows *done =
        task_query(t, PLAIN_QUERY(q, "INSERT INTO {into} ({columns}{,stamps})\n{select}"), err);
    return done ? done->affected : -1;
}

int64_t bulk_insert(task *t, insertion what, dv_error *err)
{
    if (what.expected_rows == 0)
        return 0;
    const sql *q = bind_insertion(t, &what, err);
    if (!q)
        return -1;
    const bool relays =
        what.expected_rows >= BULK_ROWS && t->job->uses_spare_connections && what.reads_committed;
    const int64_t rows = relays ? relay(t, q, err) : insert(t, q, err);
    if (rows < 0 || !bulk_keys_build(t, what.into, err))
        return -1;
    return rows;
}
