/* Only COPY FREEZE writes such rows, and no other connection can see the table yet. So the rows are
 * set aside in a temporary table, and go through this process a few pages at a time. */
#include "vault/rebuild/freeze.h"

#include "common/db/citus.h"

/* A piece is about 2 MB, long values included. */
static const char SET_ASIDE[] =
    "CREATE TEMP TABLE unfrozen AS TABLE {table}; TRUNCATE {table};\n"
    "SELECT heap / current_setting('block_size')::bigint, 1 + 256 * heap / (1 + whole)\n"
    "  FROM pg_relation_size('pg_temp.unfrozen') heap, pg_table_size('pg_temp.unfrozen') whole";

static const char READ[] =
    "COPY (SELECT * FROM pg_temp.unfrozen\n"
    "       WHERE ctid >= '({first},0)' AND ctid < '({end},0)')\n"
    "  TO STDOUT (FORMAT binary)";

static bool write_rows(db *conn, const char *copy_from, const buffer *rows, int64_t count,
                       dv_error *err)
{
    if (!db_copy_start(conn, copy_from, err) || !db_copy_write(conn, rows->data, rows->length, err))
        return false;
    return db_copy_end(conn, count, err);
}

static bool copy_pages(db *conn, sql *q, int64_t first, int64_t end, dv_error *err)
{
    sql_bind_number(q, "first", first);
    sql_bind_number(q, "end", end);
    const char *out = sql_render(q, READ, err);
    const char *in = sql_render(q, "COPY {table} FROM STDIN (FORMAT binary, FREEZE)", err);
    if (!out || !in || !db_copy_start(conn, out, err))
        return false;
    buffer rows = {0};
    int64_t count = -1;
    bool ok = db_copy_read(conn, &rows, SIZE_MAX, &count, err);
    if (ok)
        ok = write_rows(conn, in, &rows, count, err);
    buffer_free(&rows);
    return ok;
}

bool freeze_table(const warehouse *w, arena *a, const table *t, dv_error *err)
{
    if (!citus_traits(w->model)->has_one_snapshot)
        return true;
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "table", t->quoted);
    const bool has_keys = t->key.count > 0;
    if (has_keys && !db_run(w->conn, table_drop_keys_sql(a, t), err))
        return false;
    const db_rows *size = sql_query(w->conn, q, SET_ASIDE, DB_NO_ARGS, err);
    if (!size)
        return false;
    const int64_t pages = db_integer(size, 0, 0);
    const int64_t piece = db_integer(size, 0, 1);
    for (int64_t first = 0; first < pages; first += piece)
        if (!copy_pages(w->conn, q, first, first + piece, err))
            return false;
    if (!db_run(w->conn, "DROP TABLE pg_temp.unfrozen", err))
        return false;
    if (!has_keys)
        return true;
    return db_run(w->conn, table_add_keys_sql(a, t), err);
}
