/* The other server has the user's search_path, so functions are qualified. Marks are literals
 * without a type, which take the column's. */
#include "stage/fetch/watermark.h"

#include <jansson.h>
#include <stdlib.h>

#include "common/db/sql.h"
#include "common/model/identifier.h"
#include "stage/fetch/open_transactions.h"

#define DIGEST_SIGN " #"
enum { DIGEST_BYTES = 18, WAIT_SECONDS = 1 };

typedef struct {
    const char *mark;  /* or NULL */
    const char *next;  /* a higher value that waits, or NULL */
    const char *after; /* the transactions that it waits for */
} mark_state;

static const char NO_ROWS[] = "SELECT * FROM ({query}) q LIMIT 0";

static const char COLUMN_TYPE[] =
    "SELECT pg_catalog.pg_typeof((SELECT q.{column} FROM ({query}) q LIMIT 0))";

static const char HIGHEST[] =
    "SELECT q.{column} FROM ({query}) q WHERE q.{column} IS NOT NULL ORDER BY 1 DESC LIMIT 1";

static const char HIGHEST_ABOVE[] =
    "SELECT q.{column} FROM ({query}) q WHERE q.{column} > {mark} ORDER BY 1 DESC LIMIT 1";

static const char EDGE[] =
    "SELECT pg_catalog.count(*), pg_catalog.sum({row_hash})\n"
    "  FROM ({query}) q WHERE q.{column} = {mark} OR q.{column} IS NULL";

static const char ROW_HASH[] = "pg_catalog.hashtextextended(ROW(q.*)::text COLLATE \"C\", 0)";
static const char ROW_HASH_BEFORE_11[] = "('x' || pg_catalog.md5(ROW(q.*)::text))::bit(64)::bigint";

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
        if (text_equal(identifier_column(a, (span){column, strlen(column)}), s->watermark)) {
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
    sql_bind_sql(q, "row_hash", db_server_version(conn) >= 110000 ? ROW_HASH : ROW_HASH_BEFORE_11);
    const db_rows *rows = sql_query(conn, q, EDGE, DB_NO_ARGS, err);
    if (!rows)
        return NULL;
    const char *sum = db_text(rows, 0, 1);
    const char *edge = arena_printf(a, "%s %s", db_text(rows, 0, 0), sum ? sum : "");
    return arena_printf(a, "%s" DIGEST_SIGN "%s", value, text_digest(a, edge));
}

static mark_state read_state(arena *a, const char *stored)
{
    mark_state state = {.mark = stored};
    json_t *object = stored ? json_loads(stored, 0, NULL) : NULL;
    if (json_object_get(object, "after"))
        state = (mark_state){arena_copy(a, json_string_value(json_object_get(object, "mark"))),
                             arena_copy(a, json_string_value(json_object_get(object, "next"))),
                             arena_copy(a, json_string_value(json_object_get(object, "after")))};
    json_decref(object);
    return state;
}

static const char *write_state(arena *a, mark_state state)
{
    if (!state.next)
        return state.mark;
    json_t *object =
        json_pack("{ss? ss ss}", "mark", state.mark, "next", state.next, "after", state.after);
    char *text = json_dumps(object, 0);
    const char *stored = arena_copy(a, text);
    free(text);
    json_decref(object);
    return stored;
}

/* Outside a transaction. Gives the value that the coming fetch can make the mark, or NULL, and
 * leaves in `state` what has to wait. */
static bool find_settled(db *conn, arena *a, const char *highest, mark_state *state,
                         const char **settled, dv_error *err)
{
    bool ended = false;
    const char *open = NULL;
    if (highest) {
        open = open_transactions_list(conn, a, err);
        if (!open || !open_transactions_await(conn, a, open, WAIT_SECONDS, &ended, err))
            return false;
    }
    *settled = ended ? highest : NULL;
    if (ended) {
        state->next = NULL;
        return true;
    }
    if (state->next && !open_transactions_await(conn, a, state->after, 0, &ended, err))
        return false;
    if (state->next && !ended)
        return true;
    *settled = state->next;
    state->next = highest;
    state->after = open;
    return true;
}

bool watermark_narrow(db *conn, arena *a, const source *s, const char *body, const char *stored,
                      const char *begin, narrowed_query *out, dv_error *err)
{
    mark_state state = read_state(a, stored);
    const char *value = value_of(a, state.mark);
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "query", body);
    sql_bind_literal(q, "mark", value);
    if (!db_run(conn, begin, err) || !bind_column(conn, a, q, s, err))
        return false;
    if (s->overlap && !bind_overlap(conn, a, q, s, err))
        return false;
    const db_rows *rows = sql_query(conn, q, value ? HIGHEST_ABOVE : HIGHEST, DB_NO_ARGS, err);
    if (!rows || !db_run(conn, "ROLLBACK", err))
        return false;
    const char *highest = rows->count > 0 ? db_text(rows, 0, 0) : NULL;
    const char *settled = NULL;
    if (!find_settled(conn, a, highest, &state, &settled, err) || !db_run(conn, begin, err))
        return false;

    const char *narrowed = FROM_OVERLAP;
    const char *mark = settled ? settled : value;
    if (value && !s->overlap) {
        mark = mark_with_edge(conn, a, q, value, err);
        if (!mark)
            return false;
        narrowed = text_equal(mark, state.mark) ? ABOVE : FROM_EDGE;
    }
    if (settled && !s->overlap) {
        mark = mark_with_edge(conn, a, q, settled, err);
        if (!mark)
            return false;
    }
    state.mark = mark;
    *out = (narrowed_query){.select = value ? sql_render(q, narrowed, err) : body,
                            .mark = write_state(a, state)};
    return out->select != NULL;
}
