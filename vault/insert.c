#include "vault/insert.h"

/* In key order an index is filled page by page. */
static const char STAMPED[] = "SELECT *{,stamps:@} FROM ({select}) v {sorted}";

/* Emptied in this transaction, the table takes rows that need no vacuum. With defaults, the stamps
 * need not travel. The division fails if the table has rows that the ledger does not know of, or a
 * trigger, whose deferred events would keep it from being altered again. */
static const char OPEN_UP[] =
    "ALTER TABLE {into} {drop_keys}{,stamps:ALTER % SET DEFAULT @};\n"
    "SELECT 1 / (NOT EXISTS (SELECT FROM {into} WHERE batch_id <> 0)\n"
    "            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = {name}::regclass))::integer;\n"
    "TRUNCATE {into}";

static const char CLOSE_UP[] = "ALTER TABLE {into} {add_keys}{,defaults:ALTER % DROP DEFAULT}";

static void bind_stamps(const task *t, sql *q, const char *name, unsigned stamps, dv_error *err)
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
    sql_bind_list(q, name, columns, values);
}

/* One server process selects while another stores, and COPY fills whole pages at a time, which
 * INSERT does not. */
static int64_t relay(const task *t, const sql *q, dv_error *err)
{
    pool *connections = t->job->w->connections;
    const char *out = sql_render(q, "COPY ({stamped}) TO STDOUT (FORMAT binary)", err);
    const char *in = sql_render(
        q, "COPY {into} ({columns}{,stamps}) FROM STDIN (FORMAT binary, FREEZE {emptied})", err);
    db *side = out && in ? pool_take(connections, err) : NULL;
    const int64_t rows = side ? db_copy_relay(side, out, t->conn, in, err) : -1;
    pool_give(connections, side, rows >= 0);
    return rows;
}

static int64_t send_rows(task *t, const sql *q, insertion what, bool bulk, dv_error *err)
{
    if (bulk && t->job->shared && what.committed)
        return relay(t, q, err);
    const db_rows *done =
        task_query(t, q, "INSERT INTO {into} ({columns}{,stamps})\n{stamped}", err);
    return done ? done->affected : -1;
}

int64_t insert_rows(task *t, const sql *parent, insertion what, dv_error *err)
{
    const warehouse *w = t->job->w;
    if (what.about == 0)
        return 0;
    sql *q = sql_new(t->a, parent);
    table_bind_keys(t->a, q, what.into);
    sql_bind_sql(q, "into", what.into->quoted);
    sql_bind_literal(q, "name", what.into->quoted);
    sql_bind_template(q, "columns", what.columns);
    sql_bind_template(q, "select", what.select);
    sql_bind_template(q, "stamped", STAMPED);
    bind_stamps(t, q, "stamps", what.stamps, err);

    const bool bulk = what.about >= BULK_ROWS && !w->model->distributed;
    bool emptied = false;
    /* In a replay, a table that is empty for us still has its old rows for every reader. */
    const replay_scope *replay = t->job->replay;
    if (bulk && t->state.written == 0 &&
        (!replay || names_have(replay->new_tables, t->target->table))) {
        /* A reader or a user's foreign key keeps the table as it is. */
        const char *open_up = sql_render(q, OPEN_UP, err);
        if (!task_show(t, open_up, err) || !warehouse_try(w, open_up, &emptied, err))
            return -1;
    }
    sql_bind_sql(q, "emptied", emptied ? "true" : "false");
    /* Citus would sort on the coordinator. */
    sql_bind_sql(q, "sorted",
                 emptied || what.in_order || w->model->distributed ? "" : "ORDER BY 1");
    if (!emptied)
        return send_rows(t, q, what, bulk, err);

    bind_stamps(t, q, "stamps", 0, err);
    bind_stamps(t, q, "defaults", what.stamps, err);
    const int64_t rows = send_rows(t, q, what, bulk, err);
    const char *close_up = rows >= 0 ? sql_render(q, CLOSE_UP, err) : NULL;
    return task_show(t, close_up, err) && db_run(t->conn, close_up, err) &&
                   table_add_ghost(w, t->a, what.into, err)
               ? rows
               : -1;
}
