#include "vault/verify/readback.h"

#include <sys/param.h>

#include "vault/ddl/table.h"

enum { FIRST_PAGE_ROWS = 16, MOST_PAGE_ROWS = 4096, PAGE_BYTES = 1 << 20 };

/* Every row is wanted, so the plan should not be chosen for its first ones. */
static const char DECLARE[] =
    "SET LOCAL cursor_tuple_fraction = 1;\n"
    "DECLARE readback NO SCROLL CURSOR {hold} HOLD FOR {select}";

bool readback_describe(const warehouse *w, arena *a, const target *t, stored_table *out,
                       dv_error *err)
{
    return table_describe(w, a, sql_quote_table(a, t->schema, t->table), &out->columns, &out->types,
                          err);
}

sql *readback_bind(arena *a, const sql *parent, const target *t)
{
    sql *q = sql_new(a, parent);
    sql_bind_table(q, "table", t->schema, t->table);
    sql_bind_name(q, "hk", t->hash_key);
    return q;
}

value_type readback_type(const stored_table *stored, const char *column)
{
    const char *sql_type = stored->types.items[names_find(stored->columns, column)];
    for (value_type type = TYPE_INTEGER; type <= TYPE_BOOLEAN; type++)
        if (text_equal(value_sql_type(type), sql_type))
            return type;
    return TYPE_TEXT;
}

names readback_texts(arena *a, const stored_table *stored, names columns)
{
    names texts = {0};
    for (size_t i = 0; i < columns.count; i++) {
        const char *column = columns.items[i];
        const size_t at = column ? names_find(stored->columns, column) : NOT_FOUND;
        names_add(a, &texts,
                  at == NOT_FOUND
                      ? "NULL::text"
                      : value_canonical_sql(a, readback_type(stored, column),
                                            arena_printf(a, "s.%s", sql_quote(a, column))));
    }
    return texts;
}

/* As many rows as fill a page, going by the last one. */
static size_t next_size(const db_rows *page)
{
    size_t bytes = 1;
    for (size_t i = 0; i < page->count * page->columns.count; i++)
        bytes += sizeof(char *) + (page->cells[i] ? strlen(page->cells[i]) : 0);
    const size_t most = MIN(4 * page->count, (size_t)MOST_PAGE_ROWS);
    return MIN(page->count * PAGE_BYTES / bytes + 1, most);
}

/* Leaves `*size` at 0 after the last page. */
static bool take_page(db *conn, size_t *size, row_taker *taker, dv_error *err)
{
    arena *a = arena_new();
    const db_rows *page =
        db_query(conn, a, arena_printf(a, "FETCH %zu FROM readback", *size), DB_NO_ARGS, err);
    bool ok = page != NULL;
    for (size_t row = 0; ok && row < page->count; row++)
        ok = taker->take(taker, page, row, err);
    *size = ok && page->count == *size ? next_size(page) : 0;
    arena_free(a);
    return ok;
}

static bool declare(db *conn, const sql *q, const char *select, bool hold, dv_error *err)
{
    arena *a = arena_new();
    sql *own = sql_new(a, q);
    sql_bind_template(own, "select", select);
    sql_bind_sql(own, "hold", hold ? "WITH" : "WITHOUT");
    const bool ok = sql_run(conn, own, DECLARE, DB_NO_ARGS, err);
    arena_free(a);
    return ok;
}

bool readback_hold(db *conn, const sql *q, const char *select, dv_error *err)
{
    return declare(conn, q, select, true, err);
}

bool readback_fetch(db *conn, row_taker *taker, dv_error *err)
{
    for (size_t size = FIRST_PAGE_ROWS; size > 0;)
        if (!take_page(conn, &size, taker, err))
            return false;
    return db_run(conn, "CLOSE readback", err);
}

bool readback_rows(db *conn, const sql *q, const char *select, row_taker *taker, dv_error *err)
{
    if (!declare(conn, q, select, false, err))
        return false;
    return readback_fetch(conn, taker, err);
}
