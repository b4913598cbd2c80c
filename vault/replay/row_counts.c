/* Rows are compared by a 64-bit hash of all their columns. The hashes from before the undo are kept
 * in a temporary table. Afterwards the rows are first summed up in parts, by batch or by snapshot,
 * and only the parts whose sums differ are compared row by row. */
#include "vault/replay/row_counts.h"

#include "vault/target/target_ops.h"

static const char HASHES[] = "SELECT {part} AS part, {hash} AS hash FROM {table} WHERE {concerned}";

static const char KEEP[] =
    "CREATE TEMP TABLE {kept} (part {part_type}, hash bigint, weight smallint DEFAULT 1)\n"
    "    ON COMMIT DROP;\n"
    "INSERT INTO {kept} (part, hash) {hashes}";

/* A part that is new or gone needs no comparing. */
static const char SUM_UP[] =
    "CREATE TEMP TABLE {sums} (part {part_type}, size bigint, sum numeric) ON COMMIT DROP;\n"
    "INSERT INTO {sums} SELECT part, count(*), sum(hash) FROM ({hashes}) h GROUP BY part;\n"
    "SELECT sum(old.size) FILTER (WHERE new.size IS NULL),\n"
    "       sum(new.size) FILTER (WHERE old.size IS NULL),\n"
    "       array_agg(part) FILTER (WHERE old.sum <> new.sum OR old.size <> new.size)\n"
    "  FROM (SELECT part, count(*) AS size, sum(hash) FROM {kept} GROUP BY part) old\n"
    "  FULL JOIN {sums} new USING (part)";

static const char COMPARE[] =
    "INSERT INTO {kept} SELECT part, hash, -1 FROM ({hashes}) h\n"
    " WHERE part = ANY ({parts}::{part_type}[]);\n"
    "SELECT sum(greatest(balance, 0)), sum(greatest(-balance, 0))\n"
    "  FROM (SELECT sum(weight) AS balance FROM {kept}\n"
    "         WHERE part = ANY ({parts}::{part_type}[]) GROUP BY hash) b";

typedef struct {
    const target_review *review;
    names columns; /* before; none if there was no table */
    int64_t rows;  /* before, of a table that is made anew */
} counted_table;

struct row_counts {
    arena *a;
    const warehouse *w;
    instant earliest;
    counted_table *items;
    size_t count;
};

static bool is_made_anew(const target_review *review)
{
    return review->fit == FIT_NEW || review->reshaped;
}

/* A row counts as changed if a column that the replay has added has a value in it. */
static sql *bind_table(const row_counts *t, const counted_table *item, const target *now,
                       const char *ids, names added_columns)
{
    const table_role role = item->review->tables.items[0].role;
    const size_t number = (size_t)(item - t->items);
    sql *q = sql_new(t->a, NULL);
    sql_bind_table(q, "table", now->schema, now->table);
    sql_bind_table(q, "kept", "pg_temp", arena_printf(t->a, "counted_rows_%zu", number));
    sql_bind_table(q, "sums", "pg_temp", arena_printf(t->a, "counted_sums_%zu", number));
    sql_bind_list(q, "columns", item->columns, (names){0});
    sql_bind_list(q, "added", added_columns, (names){0});
    sql_bind_template(
        q, "hash",
        added_columns.count == 0
            ? "hash_record_extended(ROW({columns}), 0)"
            : "hash_record_extended(ROW({columns}), (NOT ({&added:% IS NULL}))::integer)");
    sql_bind_sql(q, "part", role == TABLE_SNAPSHOTS ? "snapshot_dts" : "coalesce(batch_id, 0)");
    sql_bind_sql(q, "part_type", role == TABLE_SNAPSHOTS ? "timestamptz" : "bigint");
    sql_bind_literal(q, "ids", ids);
    sql_bind_literal(q, "earliest", clock_iso(t->a, t->earliest));
    /* Dimensions and facts also have rows of other batches rewritten. */
    if (is_made_anew(item->review) || item->review->fit == FIT_CONFLICT || role == TABLE_MUTABLE)
        sql_bind_sql(q, "concerned",
                     role == TABLE_SNAPSHOTS ? "true" : "batch_id IS DISTINCT FROM 0");
    else if (role == TABLE_SNAPSHOTS)
        sql_bind_template(q, "concerned", "snapshot_dts >= {earliest}");
    else if (text_equal(ids, "{}")) /* the server would scan the table to find nothing */
        sql_bind_sql(q, "concerned", "false");
    else
        sql_bind_template(q, "concerned", "batch_id = ANY ({ids}::bigint[])");
    sql_bind_template(q, "hashes", HASHES);
    return q;
}

static bool count_rows(const row_counts *t, const sql *q, int64_t *count, dv_error *err)
{
    const db_rows *rows =
        sql_query(t->w->conn, q, "SELECT count(*) FROM {table} WHERE {concerned}", DB_NO_ARGS, err);
    if (rows)
        *count = db_integer(rows, 0, 0);
    return rows != NULL;
}

static bool note_rows(const row_counts *t, counted_table *item, const char *undone, dv_error *err)
{
    const target_review *review = item->review;
    names types;
    if (!table_describe(t->w, t->a, review->tables.items[0].quoted, &item->columns, &types, err))
        return false;
    const sql *q = bind_table(t, item, review->target, undone, (names){0});
    if (is_made_anew(review) && item->columns.count == 0)
        return true;
    if (is_made_anew(review))
        return count_rows(t, q, &item->rows, err);
    return sql_run(t->w->conn, q, KEEP, DB_NO_ARGS, err);
}

static void note_batches(row_counts *t, batches list, names *sources)
{
    for (const batch *b = list.items; b < list.items + list.count; b++) {
        /* A query's step is dated at the end of its day, and its batch earlier. */
        const instant date = b->file_count > 0 ? b->extract_dts : b->extract_dts + 1 - ONE_DAY;
        t->earliest = date < t->earliest ? date : t->earliest;
        names_add_new(t->a, sources, b->source);
    }
}

/* The ledger knows of a target that a source fed under an earlier config. */
static const db_rows *find_written(const row_counts *t, const char *undone, dv_error *err)
{
    return warehouse_query(t->w, t->a,
                           "SELECT DISTINCT target FROM {ledger}.changes WHERE batch_id = ANY ($1)",
                           DB_ARGS(undone), err);
}

static bool may_change(const row_counts *t, const target_review *review, names sources,
                       names written)
{
    bool may = review->fit == FIT_CONFLICT || names_have(written, review->target->table);
    for (size_t i = 0; !may && i < sources.count; i++) {
        const source *s = model_source(t->w->model, sources.items[i]);
        may = s && target_is_touched(t->a, review->target, s);
    }
    return may;
}

row_counts *row_counts_begin(const warehouse *w, arena *a, const schema_review *review,
                             batches undone, batches steps, dv_error *err)
{
    row_counts *t = ARENA_NEW(a, row_counts, 1);
    *t = (row_counts){.a = a,
                      .w = w,
                      .earliest = clock_now(),
                      .items = ARENA_NEW(a, counted_table, review->count)};
    names sources = {0};
    note_batches(t, undone, &sources);
    note_batches(t, steps, &sources);
    const char *ids = ledger_ids(a, undone);
    const db_rows *written = find_written(t, ids, err);
    if (!written)
        return NULL;
    for (const target_review *r = review->items; r < review->items + review->count; r++) {
        if (!may_change(t, r, sources, (names){written->cells, written->count}))
            continue;
        counted_table *item = &t->items[t->count++];
        item->review = r;
        if (!note_rows(t, item, ids, err))
            return NULL;
    }
    return t;
}

static bool compare_rows(const row_counts *t, sql *q, table_change *change, dv_error *err)
{
    const db_rows *whole = sql_query(t->w->conn, q, SUM_UP, DB_NO_ARGS, err);
    if (!whole)
        return false;
    change->removed = db_integer(whole, 0, 0);
    change->added = db_integer(whole, 0, 1);
    if (!db_text(whole, 0, 2))
        return true;
    sql_bind_literal(q, "parts", db_text(whole, 0, 2));
    const db_rows *rest = sql_query(t->w->conn, q, COMPARE, DB_NO_ARGS, err);
    if (!rest)
        return false;
    change->removed += db_integer(rest, 0, 0);
    change->added += db_integer(rest, 0, 1);
    return true;
}

bool row_counts_finish(const row_counts *t, const warehouse *building, const char *loaded,
                       table_changes *out, dv_error *err)
{
    *out = (table_changes){ARENA_NEW(t->a, table_change, t->count), t->count};
    for (size_t i = 0; i < t->count; i++) {
        const counted_table *item = &t->items[i];
        const target *now = model_target(building->model, item->review->target->table);
        table_change *change = &out->items[i];
        *change = (table_change){.target = item->review->target,
                                 .removed = item->rows,
                                 .rebuilt = item->review->fit == FIT_CONFLICT};
        names columns;
        names types;
        if (!table_describe(t->w, t->a, sql_quote_table(t->a, now->schema, now->table), &columns,
                            &types, err))
            return false;
        sql *q = bind_table(t, item, now, loaded, names_without(t->a, columns, item->columns));
        const bool is_new = is_made_anew(item->review);
        if (is_new && !count_rows(t, q, &change->added, err))
            return false;
        if (!is_new && !compare_rows(t, q, change, err))
            return false;
    }
    return true;
}
