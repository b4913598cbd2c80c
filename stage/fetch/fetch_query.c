/* Extracts that a query gives, on another server or on the stage: COPY streams them out as CSV. */
#include "common/db/sql.h"
#include "common/db/transaction.h"
#include "stage/fetch/fetch_file.h"
#include "stage/fetch/query_text.h"
#include "stage/fetch/watermark.h"

enum { WRITE_BYTES = 256 * 1024 };

/* The rollback undoes these settings, and any that the query makes. A synchronised scan may start
 * in mid-table, and would give the same rows in a new order. */
static const char SNAPSHOT_SETTINGS[] =
    "SET LOCAL search_path TO DEFAULT; SET LOCAL synchronize_seqscans = off";

/* Rolling back to the savepoint also lets go of the query's locks on the stage. */
static const char BEGIN_NESTED[] = "SAVEPOINT stage_query; SET LOCAL transaction_read_only = on";
static const char END_NESTED[] = "ROLLBACK TO stage_query; RELEASE stage_query";

static const char COPY_OUT[] = "COPY ({query}) TO STDOUT (FORMAT csv, HEADER)";

/* Each input goes under a name that no query uses, and under its source's name as well. */
static const char ON_STAGE[] =
    "WITH {inputs:% AS NOT MATERIALIZED (@)}\n"
    "SELECT * FROM ({query}) q ORDER BY ROW(q.*)::text COLLATE \"C\"";

static const char *copy_statement(arena *a, const char *select, dv_error *err)
{
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "query", select);
    return sql_render(q, COPY_OUT, err);
}

static bool copy_to_file(db *conn, arena *a, const char *select, fetch_file *file, dv_error *err)
{
    const char *statement = copy_statement(a, select, err);
    int64_t *total = &file->result->rows;
    buffer rows = {0};
    bool ok = statement && db_copy_start(conn, statement, err);
    while (ok && *total < 0) {
        rows.length = 0;
        ok = db_copy_read(conn, &rows, WRITE_BYTES, total, err) &&
             fetch_file_write(file, (span){rows.data, rows.length}, err);
    }
    buffer_free(&rows);
    return ok;
}

/* Leaves `conn` for the caller to close, also after a failure. */
static bool open_query(arena *a, const source *s, const char *watermark, db **conn,
                       narrowed_query *out, dv_error *err)
{
    *out = (narrowed_query){.select = query_text_body(a, s->query, err)};
    if (!out->select)
        return false;
    *conn = db_open_source(s->connect, s->timeout_seconds, err);
    if (!*conn && err->code == DV_DISCONNECTED)
        error_hint(err, "Check \"connect\", and that its server is running.");
    if (!*conn)
        return false;
    const char *begin = arena_printf(a, "%s;\n%s", DB_BEGIN_READING, SNAPSHOT_SETTINGS);
    if (s->watermark)
        return watermark_narrow(*conn, a, s, out->select, watermark, begin, out, err);
    return db_run(*conn, begin, err);
}

bool fetch_open_query(arena *a, const char *url, const char *query, db **conn, const char **select,
                      dv_error *err)
{
    narrowed_query whole;
    const bool ok =
        open_query(a, &(source){.query = query, .connect = url}, NULL, conn, &whole, err);
    *select = whole.select;
    return ok;
}

/* `conn` may be NULL. */
static bool failed(const source *s, const db *conn, dv_error *err)
{
    if (conn && db_fell_silent(conn))
        return fetch_timed_out(s, err);
    /* DV_DISCONNECTED means that the warehouse is lost, and would make the command try again. */
    if (err->code == DV_DISCONNECTED && s->kind == SOURCE_QUERY)
        err->code = DV_FAILED;
    return error_context(err, "could not fetch source \"%s\"", s->name);
}

bool fetch_query(arena *a, const model *m, const source *s, instant date, const char *watermark,
                 fetched *out, dv_error *err)
{
    fetch_file file;
    if (!fetch_file_create(a, m, s, date, out, &file, err))
        return false;
    db *conn = NULL;
    narrowed_query query;
    bool ok = open_query(a, s, watermark, &conn, &query, err) &&
              copy_to_file(conn, a, query.select, &file, err);
    out->watermark = query.mark;
    file.meter.conn = conn;
    ok = fetch_file_close(&file, ok, err);
    if (!ok)
        failed(s, conn, err);
    db_close(conn);
    return ok;
}

static const char *select_on_stage(arena *a, const model *m, const source *s,
                                   const stage_input *inputs, size_t input_count, dv_error *err)
{
    stage_names stage = {.schema = m->stage_schema};
    names tables = {0};
    names selects = {0};
    for (size_t i = 0; i < input_count; i++) {
        const char *table = arena_printf(a, "_dvload_input_%zu", i);
        names_add(a, &stage.sources, inputs[i].source);
        names_add(a, &stage.tables, sql_quote(a, table));
        names_add(a, &tables, table);
        names_add(a, &selects, inputs[i].select);
    }
    /* Last, so that no input's own SQL can see them. */
    for (size_t i = 0; i < input_count; i++) {
        names_add(a, &tables, inputs[i].source);
        names_add(a, &selects, arena_printf(a, "TABLE %s", stage.tables.items[i]));
    }
    /* Any other source would show whichever batches the stage happens to keep. */
    for (size_t i = 0; i < m->source_count; i++) {
        names_add(a, &stage.sources, m->sources[i].name);
        names_add(a, &stage.tables, NULL);
    }
    const char *body = query_text_body(a, s->query, err);
    if (body)
        body = query_text_redirect(a, body, &stage, err);
    if (!body)
        return NULL;
    sql *q = sql_new(a, NULL);
    sql_bind_list(q, "inputs", tables, selects);
    sql_bind_sql(q, "query", body);
    return sql_render(q, ON_STAGE, err);
}

static bool copy_from_stage(db *warehouse, arena *a, const source *s, const char *select,
                            fetch_file *file, dv_error *err)
{
    db_limit_silence(warehouse, s->timeout_seconds);
    const bool ok =
        db_run(warehouse, SNAPSHOT_SETTINGS, err) && copy_to_file(warehouse, a, select, file, err);
    db_limit_silence(warehouse, 0);
    return ok;
}

/* In a transaction of its own, or within the caller's. Either way all its effects are undone. */
static bool copy_read_only(db *warehouse, arena *a, const model *m, const source *s,
                           const char *select, fetch_file *file, dv_error *err)
{
    if (!db_in_transaction(warehouse)) {
        if (!transaction_begin(warehouse, m, TRANSACTION_READ_ONLY, err))
            return false;
        const bool ok = copy_from_stage(warehouse, a, s, select, file, err);
        transaction_roll_back(warehouse);
        return ok;
    }
    if (!db_run(warehouse, BEGIN_NESTED, err) ||
        !copy_from_stage(warehouse, a, s, select, file, err)) {
        (void)db_run(warehouse, END_NESTED, &(dv_error){0});
        return false;
    }
    return db_run(warehouse, END_NESTED, err);
}

bool fetch_stage_query(arena *a, const model *m, const source *s, instant date, db *warehouse,
                       const stage_input *inputs, size_t input_count, fetched *out, dv_error *err)
{
    fetch_file file;
    if (!fetch_file_create(a, m, s, date, out, &file, err))
        return false;
    file.meter = meter_start(warehouse);
    const char *select = select_on_stage(a, m, s, inputs, input_count, err);
    const bool ok = select && copy_read_only(warehouse, a, m, s, select, &file, err);
    if (!fetch_file_close(&file, ok, err))
        return failed(s, warehouse, err);
    return true;
}

bool fetch_nothing(arena *a, const model *m, const source *s, instant date, const dv_error *fault,
                   fetched *out, dv_error *err)
{
    dv_error *kept = ARENA_NEW(a, dv_error, 1);
    *kept = *fault;
    fetch_file file;
    if (!fetch_file_create(a, m, s, date, out, &file, err))
        return false;
    out->fault = kept;
    return fetch_file_close(&file, true, err);
}

bool fetch_time_query(arena *a, const source *s, const char *watermark, query_timing *out,
                      dv_error *err)
{
    *out = (query_timing){.rows = -1};
    db *conn = NULL;
    narrowed_query query;
    if (open_query(a, s, watermark, &conn, &query, err))
        out->sql = copy_statement(a, query.select, err);
    const double started = clock_seconds();
    bool ok = out->sql && db_copy_start(conn, out->sql, err);
    buffer rows = {0};
    /* The header and the first row are read one by one. */
    for (size_t reads = 0; ok && out->rows < 0; reads++) {
        rows.length = 0;
        ok = db_copy_read(conn, &rows, reads < 2 ? 1 : WRITE_BYTES, &out->rows, err);
        out->all_rows_seconds = clock_seconds() - started;
        if (reads < 2)
            out->first_row_seconds = out->all_rows_seconds;
    }
    buffer_free(&rows);
    if (!ok)
        failed(s, conn, err);
    db_close(conn);
    return ok;
}
