#include "vault/stage_one/stage_catalog.h"

#include <stdlib.h>

#include "common/db/citus.h"

/* The columns cut_* are the changed rows. `census` is the key statistics: three digits for each
 * key, one for each flag of key_summary. */
static const char RECORD[] =
    "INSERT INTO {ledger}.stages VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)\n"
    "    ON CONFLICT (batch_id) DO UPDATE\n"
    "   SET name = $3, load_dts = $4, base_state = $5, census = $6, cut_rows = $7, cut_lines = $8,\n"
    "       cut_offsets = $9, cut_absent = $10, cut_is_last = $11";

static const char FIND[] =
    "SELECT name, load_dts, base_state, census, cut_rows, cut_lines, cut_offsets, cut_absent,\n"
    "       cut_is_last FROM {ledger}.stages\n"
    " WHERE batch_id = $1 AND to_regclass(format('%I.%I', $2::text, name)) IS NOT NULL";

static const char SET_LOAD_DTS[] =
    "UPDATE {ledger}.stages SET load_dts = $2 WHERE batch_id = $1 RETURNING name";

const char *stage_catalog_new_name(arena *a, const source *s)
{
    return arena_printf(a, "_%s_%s", s->name, text_random(a));
}

bool stage_catalog_record(const warehouse *w, arena *a, const batch *b,
                          const stage_request *request, const stage_result *result,
                          instant load_dts, dv_error *err)
{
    const changed_rows *changed = result->changed;
    buffer key_summaries = {0};
    names offsets = {0};
    names absent = {0};
    for (size_t i = 0; i < request->source->key_count; i++) {
        const key_summary *c = &result->key_summaries[i];
        buffer_printf(&key_summaries, "%d%d%d", c->unique, c->tidy, c->unfolded);
        if (changed)
            names_add(a, &absent, db_bytes_text(a, changed->absent[i]));
    }
    for (size_t i = 0; changed && changed->lines.length > 0 && i < b->file_count; i++)
        names_add(a, &offsets, text_number(a, changed->part_offsets[i]));
    return warehouse_defer(
        w, RECORD,
        DB_ARGS(text_number(a, b->id), b->source, request->table, clock_iso(a, load_dts),
                request->fingerprints_before, buffer_finish(&key_summaries, a),
                changed ? text_number(a, changed->rows) : NULL,
                changed ? db_bytes_text(a, changed->lines) : NULL, db_array_text(a, offsets),
                db_array_text(a, absent), result->new_rows_last ? "t" : "f"),
        err);
}

bool stage_catalog_forget(const warehouse *w, arena *a, const batch *b, dv_error *err)
{
    return warehouse_defer(w, "DELETE FROM {ledger}.stages WHERE batch_id = $1",
                           DB_ARGS(text_number(a, b->id)), err);
}

static const changed_rows *read_changed_rows(arena *a, const db_rows *row)
{
    if (!db_text(row, 0, 4))
        return NULL;
    const names offset_texts = db_array(a, row, 0, 6);
    const names absent_texts = db_array(a, row, 0, 7);
    int64_t *offsets = ARENA_NEW(a, int64_t, offset_texts.count);
    span *absent = ARENA_NEW(a, span, absent_texts.count);
    for (size_t i = 0; i < offset_texts.count; i++)
        offsets[i] = strtoll(offset_texts.items[i], NULL, 10);
    for (size_t i = 0; i < absent_texts.count; i++)
        absent[i] = db_bytes(a, absent_texts.items[i]);
    changed_rows *changed = ARENA_NEW(a, changed_rows, 1);
    *changed = (changed_rows){.rows = db_integer(row, 0, 4),
                              .lines = db_bytes(a, db_text(row, 0, 5)),
                              .part_offsets = offsets,
                              .absent = absent};
    return changed;
}

staged_batch stage_catalog_of(arena *a, const stage_request *request, const stage_result *result)
{
    return (staged_batch){.table = sql_quote_table(a, request->model->stage_schema, request->table),
                          .load_dts = NO_INSTANT,
                          .fingerprints_before = request->fingerprints_before,
                          .key_summaries = result->key_summaries,
                          .changed = result->changed,
                          .changed_are_last = result->new_rows_last};
}

bool stage_catalog_find(const warehouse *w, arena *a, const batch *b, bool fresh,
                        const staged_batch **out, dv_error *err)
{
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    *out = NULL;
    if (!text_equal(b->signature, s->signature))
        return true;
    const db_rows *row =
        warehouse_query(w, a, FIND, DB_ARGS(text_number(a, b->id), w->model->stage_schema), err);
    if (!row || row->count == 0)
        return row != NULL;
    const char *name = sql_quote_table(a, w->model->stage_schema, db_text(row, 0, 0));
    if (!fresh || citus_traits(w->model)->loses_rows_unseen) {
        const db_rows *rows =
            db_query(w->conn, a, arena_printf(a, "SELECT count(*) FROM %s", name), DB_NO_ARGS, err);
        if (!rows || db_integer(rows, 0, 0) != b->rows_staged)
            return rows != NULL;
    }
    key_summary *key_summaries = ARENA_NEW(a, key_summary, s->key_count);
    const char *flags = db_text(row, 0, 3);
    for (size_t i = 0; i < s->key_count; i++, flags += 3)
        key_summaries[i] = (key_summary){flags[0] == '1', flags[1] == '1', flags[2] == '1'};
    staged_batch *found = ARENA_NEW(a, staged_batch, 1);
    *found = (staged_batch){.table = name,
                            .load_dts = db_instant(row, 0, 1),
                            .fingerprints_before = db_text(row, 0, 2),
                            .key_summaries = key_summaries,
                            .changed = read_changed_rows(a, row),
                            .changed_are_last = db_boolean(row, 0, 8)};
    *out = found;
    return true;
}

bool stage_catalog_table_of(const warehouse *w, arena *a, const batch *b, const char **quoted,
                            dv_error *err)
{
    const char *schema = w->model->stage_schema;
    const db_rows *row = warehouse_query(w, a, FIND, DB_ARGS(text_number(a, b->id), schema), err);
    if (!row)
        return false;
    *quoted = row->count > 0 ? sql_quote_table(a, schema, db_text(row, 0, 0)) : NULL;
    return true;
}

const char *stage_catalog_set_load_dts(const warehouse *w, arena *a, const batch *b,
                                       instant load_dts, dv_error *err)
{
    const db_rows *row = warehouse_query(
        w, a, SET_LOAD_DTS, DB_ARGS(text_number(a, b->id), clock_iso(a, load_dts)), err);
    return row ? sql_quote_table(a, w->model->stage_schema, db_text(row, 0, 0)) : NULL;
}
