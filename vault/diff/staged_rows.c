#include "vault/diff/staged_rows.h"

#include "common/db/citus.h"

enum { RAW_AT_ONCE = 200000 };

/* {lines} has a bit for each line of the batch, and {offsets} says where each part's bits start. */
static const char CHANGED_ROWS[] =
    "SELECT * FROM {staged} r\n"
    " WHERE get_bit({lines}::bytea, line_number + ({offsets}::bigint[])[_part + 1]) = 1";

static const char CHANGED_ROWS_IN_TAIL[] =
    "SELECT * FROM {staged} r\n"
    " WHERE ctid >= {tail_start}\n"
    "   AND get_bit({lines}::bytea, line_number + ({offsets}::bigint[])[_part + 1]) = 1";

/* The page from which on the changed rows should be, if they were copied last. It goes by their
 * share of the rows, with room for longer rows and for what other workers were still sending. */
static const char TAIL_START[] =
    "SELECT greatest(0, pg_relation_size($1) / current_setting('block_size')::integer\n"
    "                   * (1 - 1.2 * $2::float / $3::float) - 200 * $4::integer)::bigint";

static const char ONE_REASON_EACH[] =
    "SELECT DISTINCT ON (_line) _line, reason FROM {rejections} v ORDER BY _line, reason";

static const char RECORD_REJECTS[] =
    "INSERT INTO {ledger}.rejects (batch_id, part, line_number, reason, keys, keys_sure, staged)\n"
    "SELECT {batch_id}, _part, line_number, v.reason, ARRAY[{keys:r.%}], true, true\n"
    "  FROM {rows} r JOIN {rejected} v ON v._line = {line}";

static const char OTHER_ROWS[] =
    "SELECT * FROM {rows} r WHERE NOT EXISTS (SELECT FROM {rejected} v WHERE v._line = {line})";

static const char WITHOUT_RAW[] =
    "SELECT line_number FROM {ledger}.rejects\n"
    " WHERE batch_id = $1 AND part = $2 AND raw IS NULL\n"
    " ORDER BY 1 LIMIT $3";

static const char SET_RAW[] =
    "UPDATE {ledger}.rejects r SET raw = v.raw\n"
    "  FROM unnest($3::bigint[], $4::text[]) v(line_number, raw)\n"
    " WHERE batch_id = $1 AND part = $2 AND r.line_number = v.line_number";

/* A scratch table for all tasks, made in the name of the first. */
static const relation *common_scratch(job *j, const char *name, query_spec select,
                                      const char *distribution_column, db_args args, dv_error *err)
{
    task *t = &j->tasks[0];
    t->step = "check";
    if (!j->uses_spare_connections)
        return task_scratch(t, name, select, distribution_column, args, err);
    db *spare = pool_take(j->w->connections, err);
    if (!spare)
        return NULL;
    t->conn = spare;
    const relation *made = task_scratch(t, name, select, distribution_column, args, err);
    t->conn = j->w->conn;
    pool_give(j->w->connections, spare, made != NULL);
    return made;
}

static bool has_marked_rows(const job *j)
{
    return j->changed_rows && j->changed_rows->lines.length > 0;
}

static const char *part_offsets(const job *j)
{
    names offsets = {0};
    for (size_t i = 0; i < j->batch->file_count; i++)
        names_add(j->a, &offsets, text_number(j->a, j->changed_rows->part_offsets[i]));
    return db_array_text(j->a, offsets);
}

static const relation *select_marked(job *j, sql *q, const char *template, dv_error *err)
{
    sql_bind_sql(q, "lines", "$1");
    sql_bind_sql(q, "offsets", "$2");
    return common_scratch(j, "rows", PLAIN_QUERY(q, template), citus_stage_column(j->source),
                          DB_ARGS(db_bytes_text(j->a, j->changed_rows->lines), part_offsets(j)),
                          err);
}

static const relation *select_marked_in_tail(job *j, sql *q, const staged_batch *from,
                                             dv_error *err)
{
    const db_rows *start = db_query(j->w->conn, j->a, TAIL_START,
                                    DB_ARGS(from->table, text_number(j->a, j->changed_rows->rows),
                                            text_number(j->a, j->batch->rows_staged),
                                            text_number(j->a, (int64_t)j->w->model->jobs)),
                                    err);
    if (!start)
        return NULL;
    sql_bind_literal(q, "tail_start", arena_printf(j->a, "(%s,0)", db_text(start, 0, 0)));
    return select_marked(j, q, CHANGED_ROWS_IN_TAIL, err);
}

/* An empty table of the replay's with the columns of the stage table. */
static const char *take_like_stage(const job *j, const staged_batch *from, dv_error *err)
{
    names columns;
    names types;
    if (!table_describe(j->w, j->a, from->table, &columns, &types, err))
        return NULL;
    sql *q = sql_new(j->a, NULL);
    sql_bind_list(q, "columns", columns, types);
    const char *shape = sql_render(q, "SELECT {columns:NULL::@ AS %}", err);
    if (!shape)
        return NULL;
    return scratch_pool_take(j->replay_scratch, shape, DB_NO_ARGS, citus_stage_column(j->source),
                             err);
}

/* A replay's transaction must take no lock on the stage table, so a spare connection reads it. */
static const relation *relay_rows(const job *j, sql *q, const staged_batch *from, dv_error *err)
{
    const warehouse *w = j->w;
    if (has_marked_rows(j)) {
        sql_bind_literal(q, "lines", db_bytes_text(j->a, j->changed_rows->lines));
        sql_bind_literal(q, "offsets", part_offsets(j));
    }
    const char *select = sql_render(q, has_marked_rows(j) ? CHANGED_ROWS : "TABLE {staged}", err);
    if (!select)
        return NULL;
    const char *copy = take_like_stage(j, from, err);
    if (!copy)
        return NULL;
    db *spare = pool_take(w->connections, err);
    if (!spare)
        return NULL;
    const int64_t count =
        db_copy_relay(spare, arena_printf(j->a, "COPY (%s) TO STDOUT (FORMAT binary)", select),
                      w->conn, arena_printf(j->a, "COPY %s FROM STDIN (FORMAT binary)", copy), err);
    pool_give(w->connections, spare, count >= 0);
    return count >= 0 ? relation_of_table(j->a, "rows", copy, count) : NULL;
}

static const relation *select_rows(job *j, const staged_batch *from, dv_error *err)
{
    sql *q = sql_new(j->a, j->q);
    sql_bind_sql(q, "staged", from->table);
    if (j->replay_scratch)
        return relay_rows(j, q, from, err);
    if (!has_marked_rows(j))
        return relation_of_table(j->a, "rows", from->table, j->row_count);
    if (from->changed_are_last && j->batch->rows_staged >= BULK_ROWS) {
        const relation *rows = select_marked_in_tail(j, q, from, err);
        if (!rows || rows->rows == j->row_count)
            return rows;
    }
    return select_marked(j, q, CHANGED_ROWS, err);
}

bool staged_rows_select(job *j, const staged_batch *from, dv_error *err)
{
    j->rows = select_rows(j, from, err);
    if (!j->rows)
        return false;
    if (j->rows->rows != j->row_count)
        return error_set(err, DV_FAILED, "the stage changed while it was being loaded");
    return true;
}

/* Fills in up to RAW_AT_ONCE records, and gives their number or -1. */
static int64_t fill_some_raw(const job *j, arena *a, const batch *b, size_t part, dv_error *err)
{
    const char *id = text_number(a, b->id);
    const char *part_text = text_number(a, (int64_t)part);
    const db_rows *rows = warehouse_query(j->w, a, WITHOUT_RAW,
                                          DB_ARGS(id, part_text, text_number(a, RAW_AT_ONCE)), err);
    if (!rows)
        return -1;
    if (rows->count == 0)
        return 0;
    int64_t *lines = ARENA_NEW(a, int64_t, rows->count);
    for (size_t i = 0; i < rows->count; i++)
        lines[i] = db_integer(rows, i, 0);
    batch_file file = b->files[part];
    names raw;
    if (!raw_records_find(a, j->w->model, j->source, &file, b->header, lines, rows->count, &raw,
                          err))
        return -1;
    const char *line_texts = db_array_text(a, (names){rows->cells, rows->count});
    if (!warehouse_run(j->w, SET_RAW, DB_ARGS(id, part_text, line_texts, db_array_text(a, raw)),
                       err))
        return -1;
    return (int64_t)rows->count;
}

/* The stage has the values of a rejected row; its text as it was delivered is in the file. */
static bool fill_raw(const job *j, const batch *b, dv_error *err)
{
    for (size_t part = 0; part < b->file_count; part++) {
        int64_t filled = RAW_AT_ONCE;
        while (filled == RAW_AT_ONCE) {
            arena *a = arena_new();
            filled = fill_some_raw(j, a, b, part, err);
            arena_free(a);
        }
        if (filled < 0)
            return false;
    }
    return true;
}

static const relation *collect_rejected(job *j, names rejections, dv_error *err)
{
    query_spec *selects = ARENA_NEW(j->a, query_spec, rejections.count);
    for (size_t i = 0; i < rejections.count; i++)
        selects[i] =
            QUERY(j->q, "TABLE {one}", relation_of_table(j->a, "one", rejections.items[i], 0));
    const relation *all = relation_union(j->a, "rejections", selects, rejections.count, err);
    if (!all)
        return NULL;
    return common_scratch(j, "rejected", QUERY(j->q, ONE_REASON_EACH, all), NULL, DB_NO_ARGS, err);
}

bool staged_rows_reject(job *j, batch *b, names rejections, dv_error *err)
{
    j->uses_spare_connections = false;
    j->has_rejects = true;
    const relation *rejected = collect_rejected(j, rejections, err);
    if (!rejected)
        return false;
    names keys = {0};
    for (size_t i = 0; i < j->source->key_count; i++)
        names_add(j->a, &keys, j->source->keys[i].name);
    sql *q = sql_new(j->a, j->q);
    sql_bind_list(q, "keys", keys, (names){0});
    if (!task_query(&j->tasks[0], QUERY(q, RECORD_REJECTS, j->rows, rejected), err))
        return false;
    b->rows_rejected += rejected->rows;
    /* The fingerprints would make the next batch take these rows for loaded. */
    b->fingerprint_file = NULL;
    /* A preview keeps no rejects, and need not read the file again. */
    if (!j->hooks && !fill_raw(j, b, err))
        return false;
    j->rows = common_scratch(j, "rows", QUERY(q, OTHER_ROWS, j->rows, rejected),
                             citus_stage_column(j->source), DB_NO_ARGS, err);
    if (!j->rows)
        return false;
    j->row_count = j->rows->rows;
    return true;
}
