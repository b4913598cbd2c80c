#include "vault/load/bulk_insert.h"

#include "common/db/citus.h"
#include "vault/load/bulk_keys.h"

/* In key order an index is filled page by page. */
static const char STAMPED[] = "SELECT *{,stamps:@} FROM ({select}) v {sorted}";

static void bind_stamps(const task *t, sql *q, unsigned stamps, dv_error *err)
{
    static const char *const STAMPS[][2] = {{"load_dts", "{load_dts}"},
                                            {"extract_dts", "{extract_dts}"},
                                            {"record_source", "{source}"},
                                            {"batch_id", "{batch_id}"}};
    names columns = {0};
    names values = {0};
    for (size_t i = 0; i < COUNT_OF(STAMPS); i++)
        if (stamps & 1U << i) {
            names_add(t->a, &columns, STAMPS[i][0]);
            names_add(t->a, &values, sql_render(q, STAMPS[i][1], err));
        }
    sql_bind_list(q, "stamps", columns, values);
}

/* One server process selects while another stores, and COPY fills whole pages at a time, which
 * INSERT does not. */
static int64_t relay(const task *t, const sql *q, dv_error *err)
{
    pool *connections = t->job->w->connections;
    const char *out = sql_render(q, "COPY ({stamped}) TO STDOUT (FORMAT binary)", err);
    const char *in =
        sql_render(q, "COPY {into} ({columns}{,stamps}) FROM STDIN (FORMAT binary)", err);
    db *side = out && in ? pool_take(connections, err) : NULL;
    const int64_t rows = side ? db_copy_relay(side, out, t->conn, in, err) : -1;
    pool_give(connections, side, rows >= 0);
    return rows;
}

static int64_t send_rows(task *t, const sql *q, insertion what, dv_error *err)
{
    if (what.about >= BULK_ROWS && t->job->shared && what.committed)
        return relay(t, q, err);
    const db_rows *done =
        task_query(t, q, "INSERT INTO {into} ({columns}{,stamps})\n{stamped}", err);
    return done ? done->affected : -1;
}

int64_t bulk_insert(task *t, const sql *parent, insertion what, dv_error *err)
{
    if (what.about == 0)
        return 0;
    sql *q = sql_new(t->a, parent);
    sql_bind_sql(q, "into", what.into->quoted);
    sql_bind_template(q, "columns", what.columns);
    sql_bind_template(q, "select", what.select);
    sql_bind_template(q, "stamped", STAMPED);
    bind_stamps(t, q, what.stamps, err);
    /* Citus would sort on the coordinator. */
    const bool needs_no_sort = bulk_keys_are_dropped(t, what.into) || what.in_order ||
                               !citus_traits(t->job->w->model)->sorts_in_place;
    sql_bind_sql(q, "sorted", needs_no_sort ? "" : "ORDER BY 1");
    const int64_t rows = send_rows(t, q, what, err);
    return rows >= 0 && bulk_keys_build(t, what.into, err) ? rows : -1;
}
