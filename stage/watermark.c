/* The other server has the user's search_path, so functions are qualified. Marks are literals
 * without a type, which take the column's. */
#include "stage/watermark.h"

#include "common/naming.h"
#include "common/sql.h"

#define DIGEST_SIGN " #"
enum { DIGEST_BYTES = 18 };

static const char NO_ROWS[] = "SELECT * FROM ({query}) q LIMIT 0";

static const char COLUMN_TYPE[] =
    "SELECT pg_catalog.pg_typeof((SELECT q.{column} FROM ({query}) q LIMIT 0))";

static const char HIGHEST[] =
    "SELECT q.{column} FROM ({query}) q WHERE q.{column} IS NOT NULL ORDER BY 1 DESC LIMIT 1";

static const char HIGHEST_ABOVE[] =
    "SELECT q.{column} FROM ({query}) q WHERE q.{column} > {mark} ORDER BY 1 DESC LIMIT 1";

static const char EDGE[] =
    "SELECT pg_catalog.count(*),\n"
    "       pg_catalog.sum(pg_catalog.hashtextextended(ROW(q.*)::text COLLATE \"C\", 0))\n"
    "  FROM ({query}) q WHERE q.{column} = {mark} OR q.{column} IS NULL";

static const char ABOVE[] = "SELECT * FROM ({query}) q WHERE q.{column} > {mark}";

static const char FROM_EDGE[] =
    "SELECT * FROM ({query}) q WHERE q.{column} >= {mark} OR q.{column} IS NULL";

static const char FROM_OVERLAP[] =
    "SELECT * FROM ({query}) q\n"
    " WHERE q.{column} >= CAST({mark} AS {type}) - {overlap} OR q.{column} IS NULL";

static const char TRY_OVERLAP[] = "SELECT CAST(NULL AS {type}) - {overlap}";

static bool bind_column(db *conn, arena *a, sql *q, const source *s, dv_error *err)
{
    const db_rows *rows = sql_query(conn, q, NO_ROWS, DB_NO_ARGS, err);
    if (!rows)
        return false;
    for (size_t i = 0; i < rows->columns.count; i++) {
        const char *column = rows->columns.items[i];
        if (text_equal(naming_column(a, (span){column, strlen(column)}), s->watermark)) {
            sql_bind_name(q, "column", column);
            return true;
        }
    }
    error_set(err, DV_USAGE, "the query has no column \"%s\", which \"watermark\" names",
              s->watermark);
    return error_detail(err, "Its columns are %s.", names_join(a, rows->columns, ", "));
}

/* A mistake shows on the first run, not on the second when the overlap is first used. */
static bool bind_overlap(db *conn, arena *a, sql *q, const source *s, dv_error *err)
{
    const db_rows *rows = sql_query(conn, q, COLUMN_TYPE, DB_NO_ARGS, err);
    if (!rows)
        return false;
    const char *type = db_text(rows, 0, 0);
    const bool number = s->overlap[strspn(s->overlap, "0123456789.")] == '\0';
    sql_bind_sql(q, "type", type);
    sql_bind_sql(q, "overlap",
                 number ? s->overlap
                        : arena_printf(a, "interval %s", sql_quote_literal(a, s->overlap)));
    if (sql_run(conn, q, TRY_OVERLAP, DB_NO_ARGS, err))
        return true;
    if (strncmp(err->sqlstate, "42", 2) != 0 && strncmp(err->sqlstate, "22", 2) != 0)
        return false;
    error_set(err, DV_USAGE, "cannot take overlap \"%s\" from column \"%s\" of type %s", s->overlap,
              s->watermark, type);
    return error_hint(err, "A number takes a number, and a time an interval such as 10 minutes.");
}

static const char *value_of(arena *a, const char *mark)
{
    const size_t length = mark ? strlen(mark) : 0;
    if (length >= DIGEST_BYTES &&
        strncmp(mark + length - DIGEST_BYTES, DIGEST_SIGN, strlen(DIGEST_SIGN)) == 0)
        return arena_copy_bytes(a, mark, length - DIGEST_BYTES);
    return mark;
}

/* The mark that this snapshot has for a value. NULL on failure. */
static const char *mark_with_edge(db *conn, arena *a, const sql *query, const char *value,
                                  dv_error *err)
{
    sql *q = sql_new(a, query);
    sql_bind_literal(q, "mark", value);
    const db_rows *rows = sql_query(conn, q, EDGE, DB_NO_ARGS, err);
    if (!rows)
        return NULL;
    const char *sum = db_text(rows, 0, 1);
    const char *edge = arena_printf(a, "%s %s", db_text(rows, 0, 0), sum ? sum : "");
    return arena_printf(a, "%s" DIGEST_SIGN "%s", value, text_digest(a, edge));
}

bool watermark_narrow(db *conn, arena *a, const source *s, const char *body, const char *mark,
                      narrowed_query *out, dv_error *err)
{
    const char *value = value_of(a, mark);
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "query", body);
    sql_bind_literal(q, "mark", value);
    if (!bind_column(conn, a, q, s, err) || (s->overlap && !bind_overlap(conn, a, q, s, err)))
        return false;
    const db_rows *rows = sql_query(conn, q, value ? HIGHEST_ABOVE : HIGHEST, DB_NO_ARGS, err);
    if (!rows)
        return false;
    const char *higher = rows->count > 0 ? db_text(rows, 0, 0) : NULL;
    *out = (narrowed_query){.select = body, .mark = higher ? higher : value};

    const char *narrowed = FROM_OVERLAP;
    if (value && !s->overlap) {
        if (!(out->mark = mark_with_edge(conn, a, q, value, err)))
            return false;
        narrowed = text_equal(out->mark, mark) ? ABOVE : FROM_EDGE;
    }
    if (higher && !s->overlap && !(out->mark = mark_with_edge(conn, a, q, higher, err)))
        return false;
    return !value || (out->select = sql_render(q, narrowed, err));
}
