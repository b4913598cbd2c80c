#include "stage/stage_table.h"

#include "common/db/citus.h"
#include "common/db/sql.h"

/* A crash empties the table anyway, so its creation need not wait for the disk. With one file the
 * default of _part saves a field in each row, and a round trip. */
static const char CREATE_TABLE[] =
    "SET LOCAL synchronous_commit = off;\n"
    "CREATE UNLOGGED TABLE {table} (\n"
    "    line_number bigint, _part integer DEFAULT 0\n"
    "    {,hashes:% bytea} {,present:% varchar} {,typed:% @} {,absent:% varchar}\n"
    ") WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off)";

static const char COPY_ROWS[] =
    "COPY {table} (line_number {,part} {,hashes} {,present} {,typed_present})\n"
    "FROM STDIN (FORMAT binary)";

static void bind_types(sql *q, arena *a, const source *s, names header)
{
    names typed = {0};
    names types = {0};
    names present = {0};
    for (size_t i = 0; i < s->type_count; i++) {
        names_add(a, &typed, arena_printf(a, "_t%zu", i));
        names_add(a, &types, value_sql_type(s->types[i].format.type));
        if (names_have(header, s->types[i].column))
            names_add(a, &present, typed.items[i]);
    }
    sql_bind_list(q, "typed", typed, types);
    sql_bind_list(q, "typed_present", present, (names){0});
}

static sql *bind_columns(arena *a, const stage_request *request, const layout *l)
{
    const source *s = request->source;
    names part = {0};
    names hashes = {0};
    if (request->file_count > 1)
        names_add(a, &part, "_part");
    for (size_t i = 0; i < s->key_count; i++)
        names_add(a, &hashes, s->keys[i].name);
    for (size_t i = 0; i < l->payload_count; i++)
        names_add(a, &hashes, l->payloads[i].payload->name);
    sql *q = sql_new(a, NULL);
    sql_bind_list(q, "part", part, (names){0});
    sql_bind_list(q, "hashes", hashes, (names){0});
    sql_bind_list(q, "present", l->columns, (names){0});
    sql_bind_list(q, "absent", l->absent, (names){0});
    bind_types(q, a, s, l->columns);
    return q;
}

const char *stage_table_create(arena *a, const stage_request *request, const layout *l,
                               dv_error *err)
{
    const char *table = sql_quote_table(a, request->model->stage_schema, request->table);
    sql *q = bind_columns(a, request, l);
    sql_bind_sql(q, "table", table);
    db *conn = pool_take(request->connections, err);
    if (!conn)
        return NULL;
    const bool ok =
        sql_run(conn, q, CREATE_TABLE, DB_NO_ARGS, err) &&
        citus_distribute(conn, a, request->model, table, citus_stage_column(request->source), err);
    pool_give(request->connections, conn, ok);
    if (!ok && strcmp(err->sqlstate, "54011") == 0) {
        error_set(err, DV_BAD_INPUT, "cannot stage file \"%s\": too many columns",
                  request->files[0].name);
        error_detail(err,
                     "It has %zu. A table of PostgreSQL holds 1600, with dvload's own and a second "
                     "one for each typed column.",
                     l->header.count);
        error_hint(err, "Deliver the columns in several files, as several sources.");
    }
    return ok ? sql_render(q, COPY_ROWS, err) : NULL;
}

bool stage_table_drop(arena *a, const stage_request *request, dv_error *err)
{
    const char *table = sql_quote_table(a, request->model->stage_schema, request->table);
    db *conn = pool_take(request->connections, err);
    if (!conn)
        return false;
    const bool ok = db_run(conn, arena_printf(a, "DROP TABLE IF EXISTS %s", table), err);
    pool_give(request->connections, conn, ok);
    return ok;
}
