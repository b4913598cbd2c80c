#include "vault/staged.h"

#include <stdlib.h>

#include "vault/task.h"

static const char RECORD[] =
    "INSERT INTO {ledger}.stages VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)\n"
    "    ON CONFLICT (batch_id) DO UPDATE\n"
    "   SET name = $3, load_dts = $4, base_state = $5, census = $6, cut_rows = $7, cut_lines = $8,\n"
    "       cut_offsets = $9, cut_absent = $10, cut_is_last = $11";

static const char FIND[] =
    "SELECT name, load_dts, base_state, census, cut_rows, cut_lines, cut_offsets, cut_absent,\n"
    "       cut_is_last FROM {ledger}.stages\n"
    " WHERE batch_id = $1 AND to_regclass(format('%I.%I', $2::text, name)) IS NOT NULL";

static const char RESTAMP[] =
    "UPDATE {ledger}.stages SET load_dts = $2 WHERE batch_id = $1 RETURNING name";

static const char CREATE_PARENT[] =
    "CREATE UNLOGGED TABLE {parent} ({new:% @}, load_dts timestamptz, extract_dts timestamptz,\n"
    "                                record_source varchar, batch_id bigint)";

/* A column that is added with a constant default is in every row without being written. */
static const char ATTACH[] =
    "ALTER TABLE {table} ADD COLUMN load_dts timestamptz DEFAULT {load_dts},\n"
    "    ADD COLUMN extract_dts timestamptz DEFAULT {extract_dts},\n"
    "    ADD COLUMN record_source varchar DEFAULT {source},\n"
    "    ADD COLUMN batch_id bigint DEFAULT {batch_id}{,lacking:ADD COLUMN % @};\n"
    "ALTER TABLE {table} INHERIT {parent}";

static const char REATTACH[] =
    "ALTER TABLE {table} NO INHERIT {parent};\n"
    "ALTER TABLE {table} DROP COLUMN load_dts, ADD COLUMN load_dts timestamptz DEFAULT {load_dts};\n"
    "ALTER TABLE {table} INHERIT {parent}";

static const char SHOWN[] =
    "SELECT format('%I.%I', $2::text, s.name), s.load_dts, b.extract_dts, s.batch_id\n"
    "  FROM {ledger}.stages s JOIN {ledger}.batches b USING (batch_id)\n"
    " WHERE s.source = $1 AND to_regclass(format('%I.%I', $2::text, s.name)) IS NOT NULL\n"
    " ORDER BY s.batch_id";

static const char VIEW_PART[] =
    "SELECT {load_dts}::timestamptz AS load_dts,\n"
    "       {extract_dts}::timestamptz AS extract_dts,\n"
    "       {source}::varchar AS record_source,\n"
    "       {batch_id}::bigint AS batch_id{,columns:@ AS %} {from}";

static const char FORGET[] =
    "DELETE FROM {ledger}.stages WHERE batch_id = ANY (ARRAY(\n"
    "    SELECT batch_id FROM (SELECT batch_id, status,\n"
    "                                 row_number() OVER (PARTITION BY status\n"
    "                                                    ORDER BY b.load_dts DESC) AS age\n"
    "                            FROM {ledger}.batches b\n"
    "                           WHERE batch_id = ANY (ARRAY(SELECT batch_id FROM {ledger}.stages\n"
    "                                                        WHERE source = $1))) b\n"
    "     WHERE status IN ('skipped', 'replaced', 'rolled_back') OR status = 'loaded' AND age > $2))";

static const char UNOWNED[] =
    "SELECT string_agg(oid::regclass::text, ', ') FROM pg_class\n"
    " WHERE relname >= $2 AND relname < $2 || '~' AND relkind = 'r'\n"
    "   AND relnamespace = to_regnamespace(quote_ident($1))\n"
    "   AND substr(relname, length($2) + 1) ~ '^[0-9a-f]{16}(_[0-9]+)?$'\n"
    "   AND relname IS DISTINCT FROM $3 AND relname NOT IN (SELECT name FROM {ledger}.stages)";

typedef struct {
    names columns;
    names types;
} columns;

const char *staged_new_name(arena *a, const source *s)
{
    return arena_printf(a, "_%s_%s", s->name, text_random(a));
}

static span bytes_of(arena *a, const char *hex)
{
    const size_t length = hex ? (strlen(hex) - 2) / 2 : 0;
    char *bytes = ARENA_NEW(a, char, length);
    for (size_t i = 0; i < 2 * length; i++) {
        const int digit = hex[2 + i] <= '9' ? hex[2 + i] - '0' : hex[2 + i] - 'a' + 10;
        bytes[i / 2] = (char)(i % 2 == 0 ? digit * 16 : (unsigned char)bytes[i / 2] + digit);
    }
    return (span){bytes, length};
}

bool staged_record(const warehouse *w, arena *a, const batch *b, const stage_request *request,
                   const stage_result *result, instant load_dts, dv_error *err)
{
    const stage_cut *cut = result->cut;
    buffer census = {0};
    names offsets = {0};
    names absent = {0};
    for (size_t i = 0; i < request->source->key_count; i++) {
        const key_census *c = &result->census[i];
        buffer_printf(&census, "%d%d%d", c->unique, c->tidy, c->unfolded);
        if (cut)
            names_add(a, &absent, db_bytes_text(a, cut->absent[i]));
    }
    for (size_t i = 0; cut && cut->lines.length > 0 && i < b->file_count; i++)
        names_add(a, &offsets, text_number(a, cut->part_offsets[i]));
    return warehouse_run(w, RECORD,
                         DB_ARGS(text_number(a, b->id), b->source, request->table,
                                 clock_iso(a, load_dts), request->base_state,
                                 buffer_finish(&census, a), cut ? text_number(a, cut->rows) : NULL,
                                 cut ? db_bytes_text(a, cut->lines) : NULL,
                                 db_array_text(a, offsets), db_array_text(a, absent),
                                 result->new_rows_last ? "t" : "f"),
                         err);
}

static const stage_cut *cut_of(arena *a, const db_rows *row)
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
        absent[i] = bytes_of(a, absent_texts.items[i]);
    stage_cut *cut = ARENA_NEW(a, stage_cut, 1);
    *cut = (stage_cut){.rows = db_integer(row, 0, 4),
                       .lines = bytes_of(a, db_text(row, 0, 5)),
                       .part_offsets = offsets,
                       .absent = absent};
    return cut;
}

bool staged_find(const warehouse *w, arena *a, const batch *b, bool fresh, const staged **out,
                 dv_error *err)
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
    if (!fresh || w->model->distributed) {
        const db_rows *rows =
            db_query(w->conn, a, arena_printf(a, "SELECT count(*) FROM %s", name), DB_NO_ARGS, err);
        if (!rows || db_integer(rows, 0, 0) != b->rows_staged)
            return rows != NULL;
    }
    key_census *census = ARENA_NEW(a, key_census, s->key_count);
    const char *flags = db_text(row, 0, 3);
    for (size_t i = 0; i < s->key_count; i++, flags += 3)
        census[i] = (key_census){flags[0] == '1', flags[1] == '1', flags[2] == '1'};
    staged *found = ARENA_NEW(a, staged, 1);
    *found = (staged){.table = name,
                      .load_dts = db_instant(row, 0, 1),
                      .base_state = db_text(row, 0, 2),
                      .census = census,
                      .cut = cut_of(a, row),
                      .cut_is_last = db_boolean(row, 0, 8)};
    *out = found;
    return true;
}

static bool is_stamp(const char *column)
{
    const char *stamps[] = {"load_dts", "extract_dts", "record_source", "batch_id"};
    return names_have((names){stamps, COUNT_OF(stamps)}, column);
}

/* The columns of `x` that users see, that differ from row to row, and that `y` lacks. */
static columns beyond(arena *a, columns x, columns y)
{
    columns rest = {0};
    for (size_t i = 0; i < x.columns.count; i++) {
        const char *column = x.columns.items[i];
        if (*column != '_' && !is_stamp(column) && !names_have(y.columns, column)) {
            names_add(a, &rest.columns, column);
            names_add(a, &rest.types, x.types.items[i]);
        }
    }
    return rest;
}

static bool describe(const warehouse *w, arena *a, const char *name, columns *out, dv_error *err)
{
    return table_describe(w, a, name, &out->columns, &out->types, err);
}

static bool attach(const warehouse *w, arena *a, const batch *b, const char *name, instant load_dts,
                   dv_error *err)
{
    const char *parent = sql_quote_table(a, w->model->stage_schema, b->source);
    const char *child = sql_quote_table(a, w->model->stage_schema, name);
    columns of_parent;
    columns of_child;
    if (!describe(w, a, parent, &of_parent, err) || !describe(w, a, child, &of_child, err))
        return false;
    const columns added = beyond(a, of_child, of_parent);
    const columns lacking = beyond(a, of_parent, of_child);
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "parent", parent);
    sql_bind_sql(q, "table", child);
    sql_bind_list(q, "new", added.columns, added.types);
    sql_bind_list(q, "lacking", lacking.columns, lacking.types);
    sql_bind_literal(q, "load_dts", clock_iso(a, load_dts));
    sql_bind_literal(q, "extract_dts", clock_iso(a, b->extract_dts));
    sql_bind_literal(q, "source", b->source);
    sql_bind_number(q, "batch_id", b->id);
    if (names_have(of_child.columns, "load_dts"))
        return sql_run(w->conn, q, REATTACH, DB_NO_ARGS, err);
    return (added.columns.count == 0 ||
            sql_run(w->conn, q,
                    of_parent.columns.count == 0 ? CREATE_PARENT
                                                 : "ALTER TABLE {parent} {new:ADD COLUMN % @}",
                    DB_NO_ARGS, err)) &&
           sql_run(w->conn, q, ATTACH, DB_NO_ARGS, err);
}

/* Row `i` of SHOWN, or with `i` past the end a SELECT of no rows. */
static const char *view_part(const warehouse *w, arena *a, const char *source_name,
                             const db_rows *shown, size_t i, columns all, columns own,
                             dv_error *err)
{
    const bool real = i < shown->count;
    names values = {0};
    for (size_t c = 0; c < all.columns.count; c++)
        names_add(a, &values,
                  names_have(own.columns, all.columns.items[c])
                      ? sql_quote(a, all.columns.items[c])
                      : arena_printf(a, "NULL::%s", all.types.items[c]));
    sql *q = sql_new(a, w->names);
    sql_bind_list(q, "columns", all.columns, values);
    sql_bind_sql(q, "from",
                 real ? arena_printf(a, "FROM %s", db_text(shown, i, 0)) : "WHERE false");
    sql_bind_literal(q, "load_dts", real ? db_text(shown, i, 1) : NULL);
    sql_bind_literal(q, "extract_dts", real ? db_text(shown, i, 2) : NULL);
    sql_bind_literal(q, "batch_id", real ? db_text(shown, i, 3) : NULL);
    sql_bind_literal(q, "source", source_name);
    return sql_render(q, VIEW_PART, err);
}

static bool replace_view(const warehouse *w, arena *a, const char *source_name, dv_error *err)
{
    const char *view = sql_quote_table(a, w->model->stage_schema, source_name);
    const db_rows *shown =
        warehouse_query(w, a, SHOWN, DB_ARGS(source_name, w->model->stage_schema), err);
    columns all;
    if (!shown || !describe(w, a, view, &all, err))
        return false;
    all = beyond(a, all, (columns){0});
    columns *own = ARENA_NEW(a, columns, shown->count + 1);
    for (size_t i = 0; i < shown->count; i++) {
        if (!describe(w, a, db_text(shown, i, 0), &own[i], err))
            return false;
        const columns added = beyond(a, own[i], all);
        for (size_t c = 0; c < added.columns.count; c++) {
            names_add(a, &all.columns, added.columns.items[c]);
            names_add(a, &all.types, added.types.items[c]);
        }
    }
    names parts = {0};
    for (size_t i = 0; i == 0 || i < shown->count; i++)
        names_add(a, &parts, view_part(w, a, source_name, shown, i, all, own[i], err));
    return db_run(w->conn,
                  arena_printf(a, "CREATE OR REPLACE VIEW %s AS %s", view,
                               names_join(a, parts, "\nUNION ALL ")),
                  err);
}

bool staged_show(const warehouse *w, arena *a, const batch *b, instant load_dts, dv_error *err)
{
    const db_rows *name =
        warehouse_query(w, a, RESTAMP, DB_ARGS(text_number(a, b->id), clock_iso(a, load_dts)), err);
    return name && (w->model->distributed ? replace_view(w, a, b->source, err)
                                          : attach(w, a, b, db_text(name, 0, 0), load_dts, err));
}

/* `source_name` is NULL for scratch tables. */
static bool drop_unowned(const warehouse *w, arena *a, const char *prefix, const char *source_name,
                         const char *spare, dv_error *err)
{
    const db_rows *found =
        warehouse_query(w, a, UNOWNED, DB_ARGS(w->model->stage_schema, prefix, spare), err);
    if (!found || !db_text(found, 0, 0))
        return found != NULL;
    bool dropped = false;
    return db_run(w->conn, "BEGIN; SET LOCAL synchronous_commit = off", err) &&
           (!w->model->distributed || !source_name || replace_view(w, a, source_name, err)) &&
           warehouse_try(w, arena_printf(a, "DROP TABLE %s", db_text(found, 0, 0)), &dropped,
                         err) &&
           db_commit(w->conn, err);
}

bool staged_prune(const warehouse *w, const source *s, const char *spare, dv_error *err)
{
    arena *a = arena_new();
    const bool ok =
        warehouse_run(w, FORGET, DB_ARGS(s->name, text_number(a, (int64_t)w->model->keep_batches)),
                      err) &&
        drop_unowned(w, a, arena_printf(a, "_%s_", s->name), s->name, spare, err);
    arena_free(a);
    return ok;
}

bool staged_drop_scratch(const warehouse *w, dv_error *err)
{
    return drop_unowned(w, w->a, JOB_SCRATCH_PREFIX, NULL, NULL, err);
}

bool staged_drop_all(const warehouse *w, dv_error *err)
{
    names parents = {0};
    for (size_t i = 0; i < w->model->source_count; i++)
        names_add(w->a, &parents,
                  sql_quote_table(w->a, w->model->stage_schema, w->model->sources[i].name));
    return parents.count == 0 || (db_run(w->conn,
                                         arena_printf(w->a, "DROP TABLE IF EXISTS %s CASCADE",
                                                      names_join(w->a, parents, ", ")),
                                         err) &&
                                  warehouse_run(w, "DELETE FROM {ledger}.stages", DB_NO_ARGS, err));
}
