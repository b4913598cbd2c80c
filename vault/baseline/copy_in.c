#include "vault/baseline/copy_in.h"

#include "common/db/sql.h"
#include "vault/baseline/copy_text.h"

enum { PIECE_BYTES = 256 * 1024 };

bool copy_in_start(copy_in *c, db *conn, arena *a, const char *quoted_table, names columns,
                   dv_error *err)
{
    *c = (copy_in){.conn = conn, .width = columns.count};
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "table", quoted_table);
    sql_bind_list(q, "columns", columns, (names){0});
    const char *statement = sql_render(q, "COPY {table} ({columns}) FROM STDIN", err);
    return statement && db_copy_start(conn, statement, err);
}

static bool send_lines(copy_in *c, dv_error *err)
{
    const size_t length = c->lines.length;
    c->lines.length = 0;
    return length == 0 || db_copy_write(c->conn, c->lines.data, length, err);
}

bool copy_in_add(copy_in *c, const span *row, dv_error *err)
{
    copy_text_add_row(&c->lines, row, c->width);
    c->rows++;
    return c->lines.length < PIECE_BYTES ? true : send_lines(c, err);
}

bool copy_in_end(copy_in *c, bool ok, dv_error *err)
{
    if (ok)
        ok = send_lines(c, err);
    buffer_free(&c->lines);
    return ok ? db_copy_end(c->conn, c->rows, err) : false;
}
