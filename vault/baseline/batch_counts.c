#include "vault/baseline/batch_counts.h"

#include <stdlib.h>

#include "vault/baseline/baseline_file.h"
#include "vault/baseline/copy_in.h"
#include "vault/target/target_ops.h"

static const char *COLUMNS[] = {"batch_id",    "inserted", "updated", "deleted",
                                "overwritten", "inferred", "written"};
static const char *TYPES[] = {"", "", "", "", "", "", ""};

static const char COUNTS[] =
    "SELECT {columns} FROM {ledger}.changes WHERE target = $1 AND batch_id = ANY ($2) ORDER BY 1";

/* The tally travels as arrays, since on a cluster the ledger and the target live apart. */
static const char TALLY[] =
    "SELECT array_agg(batch_id), array_agg(held)\n"
    "  FROM (SELECT batch_id, count(*) AS held FROM ({stamps}) s GROUP BY 1) t";

static const char STAMPS[] = "SELECT batch_id FROM {table}";

static const char MART_STAMPS[] =
    "SELECT batch_id FROM {table} UNION ALL\n"
    "SELECT batch_id FROM {before_images} WHERE _changed_by <> ALL ({pruned}::bigint[])";

static const char SET_WRITTEN[] =
    "UPDATE {ledger}.changes c SET written = coalesce(held, 0)\n"
    "  FROM unnest($2::bigint[]) p(id) LEFT JOIN unnest($3::bigint[], $4::bigint[]) t(id, held) USING (id)\n"
    " WHERE target = $1 AND batch_id = id AND written <> coalesce(held, 0)";

bool batch_counts_save(const warehouse *w, arena *a, const target *t, const char *pruned,
                       baseline_table *out, dv_error *err)
{
    *out = (baseline_table){.target = t->table,
                            .part = BASELINE_COUNTS,
                            .columns = {COLUMNS, COUNT_OF(COLUMNS)},
                            .types = {TYPES, COUNT_OF(TYPES)}};
    sql *q = sql_new(a, w->names);
    sql_bind_list(q, "columns", out->columns, (names){0});
    const db_rows *counts = sql_query(w->conn, q, COUNTS, DB_ARGS(t->table, pruned), err);
    baseline_writer *writer = counts ? baseline_writer_open(a, w->model, out, err) : NULL;
    bool ok = writer != NULL;
    for (size_t i = 0; ok && i < counts->count; i++) {
        span row[COUNT_OF(COLUMNS)];
        for (size_t c = 0; c < COUNT_OF(row); c++)
            row[c] = (span){db_text(counts, i, c), strlen(db_text(counts, i, c))};
        ok = baseline_writer_add(writer, row, err);
    }
    if (ok)
        ok = baseline_writer_finish(writer, err);
    baseline_writer_close(writer);
    return ok;
}

typedef struct {
    baseline_visitor base;
    const batch_layouts *layouts;
    names hashed_columns; /* as JSON, for each layout */
    copy_in copy;
} counts_restorer;

const char *batch_counts_hashed_columns(arena *a, const target *t, const batch_layout *l)
{
    json_t *payloads = json_object();
    for (size_t p = 0; l && p < t->payload_count; p++) {
        json_t *list = json_array();
        for (size_t i = 0; i < l->slots[p].count; i++)
            json_array_append_new(list, json_pack("s?", l->slots[p].items[i]));
        json_object_set_new(payloads, t->payloads[p].name, list);
    }
    char *text = json_dumps(payloads, JSON_COMPACT);
    const char *copy = arena_copy(a, text);
    free(text);
    json_decref(payloads);
    return copy;
}

static bool restore_row(baseline_visitor *self, const baseline_table *t, span *row, dv_error *err)
{
    counts_restorer *r = (counts_restorer *)self;
    const char *hashed = r->hashed_columns.items[batch_layouts_find(r->layouts, row[0])];
    span whole[COUNT_OF(COLUMNS) + 2] = {{t->target, strlen(t->target)}, {hashed, strlen(hashed)}};
    memcpy(whole + 2, row, COUNT_OF(COLUMNS) * sizeof *row);
    return copy_in_add(&r->copy, whole, err);
}

bool batch_counts_restore(const warehouse *w, arena *a, const target *t,
                          const batch_layouts *layouts, const baseline_table *saved, dv_error *err)
{
    counts_restorer r = {.base.visit = restore_row, .layouts = layouts};
    for (size_t i = 0; i < layouts->count; i++)
        names_add(a, &r.hashed_columns, batch_counts_hashed_columns(a, t, &layouts->items[i]));
    if (layouts->count == 0)
        names_add(a, &r.hashed_columns, batch_counts_hashed_columns(a, t, NULL));
    const names columns =
        names_union(a, (names){(const char *[]){"target", "hashed_columns"}, 2}, saved->columns);
    const char *changes = sql_quote_table(a, w->model->ledger_schema, "changes");
    if (!copy_in_start(&r.copy, w->conn, a, changes, columns, err))
        return false;
    return copy_in_end(&r.copy, baseline_file_read(a, w->model, saved, &r.base, err), err);
}

bool batch_counts_recount(const warehouse *w, arena *a, const target *t, const char *pruned,
                          dv_error *err)
{
    const tables list = target_tables(a, w->model, t, (names){0});
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "table", list.items[0].quoted);
    sql_bind_sql(q, "before_images", table_auxiliary_name(a, w->model, t, BEFORE_IMAGES_SUFFIX));
    sql_bind_literal(q, "pruned", pruned);
    sql_bind_template(q, "stamps", list.items[0].role == TABLE_MUTABLE ? MART_STAMPS : STAMPS);
    const db_rows *tally = sql_query(w->conn, q, TALLY, DB_NO_ARGS, err);
    if (!tally)
        return false;
    return warehouse_run(
        w, SET_WRITTEN, DB_ARGS(t->table, pruned, db_text(tally, 0, 0), db_text(tally, 0, 1)), err);
}
