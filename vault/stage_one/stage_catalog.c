#include "vault/stage_one/stage_catalog.h"

#include <stdlib.h>

#include "common/db/citus.h"
#include "common/ledger/locks.h"
#include "vault/ddl/comments.h"
#include "vault/load/task.h"
#include "vault/rebuild/carry_over.h"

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
    "                                record_source varchar, batch_id bigint);\n"
    "COMMENT ON TABLE {parent} IS 'The last batches of the source, as they were read." COMMENT_MARK
    "'";

static const char CHILDREN[] =
    "SELECT inhrelid::regclass FROM pg_inherits\n"
    " WHERE inhparent IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)";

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

/* A view on Citus cannot have a table that a replay has yet to distribute. */
static const char SHOWN[] =
    "SELECT format('%I.%I', $2::text, s.name), s.load_dts, b.extract_dts, s.batch_id\n"
    "  FROM {ledger}.stages s JOIN {ledger}.batches b USING (batch_id)\n"
    " WHERE s.source = $1 AND to_regclass(format('%I.%I', $2::text, s.name))\n"
    "                         IN (SELECT logicalrelid FROM pg_dist_partition)\n"
    " ORDER BY s.batch_id";

static const char STAMPS[] =
    "{load_dts}::timestamptz AS load_dts, {extract_dts}::timestamptz AS extract_dts,\n"
    "       {source}::varchar AS record_source, {batch_id}::bigint AS batch_id";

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

const char *stage_catalog_new_name(arena *a, const source *s)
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

bool stage_catalog_record(const warehouse *w, arena *a, const batch *b,
                          const stage_request *request, const stage_result *result,
                          instant load_dts, dv_error *err)
{
    const changed_rows *cut = result->cut;
    buffer census = {0};
    names offsets = {0};
    names absent = {0};
    for (size_t i = 0; i < request->source->key_count; i++) {
        const key_summary *c = &result->census[i];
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

static const changed_rows *cut_of(arena *a, const db_rows *row)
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
    changed_rows *cut = ARENA_NEW(a, changed_rows, 1);
    *cut = (changed_rows){.rows = db_integer(row, 0, 4),
                          .lines = bytes_of(a, db_text(row, 0, 5)),
                          .part_offsets = offsets,
                          .absent = absent};
    return cut;
}

staged_batch stage_catalog_of(arena *a, const stage_request *request, const stage_result *result)
{
    return (staged_batch){.table = sql_quote_table(a, request->model->stage_schema, request->table),
                          .load_dts = NO_INSTANT,
                          .base_state = request->base_state,
                          .census = result->census,
                          .cut = result->cut,
                          .cut_is_last = result->new_rows_last};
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
    key_summary *census = ARENA_NEW(a, key_summary, s->key_count);
    const char *flags = db_text(row, 0, 3);
    for (size_t i = 0; i < s->key_count; i++, flags += 3)
        census[i] = (key_summary){flags[0] == '1', flags[1] == '1', flags[2] == '1'};
    staged_batch *found = ARENA_NEW(a, staged_batch, 1);
    *found = (staged_batch){.table = name,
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

/* The columns that the table was staged with. Those from its first stamp on came with its parent.
 */
static bool describe_own(const warehouse *w, arena *a, const char *name, columns *out,
                         dv_error *err)
{
    if (!describe(w, a, name, out, err))
        return false;
    size_t count = 0;
    while (count < out->columns.count && !is_stamp(out->columns.items[count]))
        count++;
    out->columns.count = out->types.count = count;
    return true;
}

/* The batch may yet be held, and loads from its own table, so no reader of the stage is waited for.
 */
static bool try_to_widen_parent(const warehouse *w, arena *a, const sql *q, const char *parent,
                                dv_error *err)
{
    const char *widen = sql_render(q, "ALTER TABLE {parent} {new:ADD COLUMN % @}", err);
    bool widened = false;
    if (!widen || !warehouse_try(w, widen, &widened, err))
        return false;
    if (!widened)
        warehouse_note(
            w, arena_printf(
                   a, "%s is being read, so it shows the new columns only from a later batch on.",
                   parent));
    return true;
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
    const bool is_attached = names_have(of_child.columns, "load_dts");
    if (is_attached)
        return locks_take(w, a, (names){&child, 1}, err) &&
               sql_run(w->conn, q, REATTACH, DB_NO_ARGS, err);
    if (of_parent.columns.count == 0) {
        if (!sql_run(w->conn, q, CREATE_PARENT, DB_NO_ARGS, err))
            return false;
    } else if (added.columns.count > 0 && !try_to_widen_parent(w, a, q, parent, err)) {
        return false;
    }
    return sql_run(w->conn, q, ATTACH, DB_NO_ARGS, err);
}

/* With no table, a SELECT of no rows. */
static const char *select_part(const warehouse *w, arena *a, const char *template,
                               const char *source_name, staged_part part, columns all, columns own,
                               dv_error *err)
{
    names values = {0};
    for (size_t c = 0; c < all.columns.count; c++)
        names_add(a, &values,
                  names_have(own.columns, all.columns.items[c])
                      ? sql_quote(a, all.columns.items[c])
                      : arena_printf(a, "NULL::%s", all.types.items[c]));
    sql *q = sql_new(a, w->names);
    sql_bind_list(q, "columns", all.columns, values);
    sql_bind_sql(q, "from", part.table ? arena_printf(a, "FROM %s", part.table) : "WHERE false");
    sql_bind_template(q, "stamps", STAMPS);
    sql_bind_literal(q, "load_dts", clock_iso(a, part.load_dts));
    sql_bind_literal(q, "extract_dts", clock_iso(a, part.extract_dts));
    sql_bind_number(q, "batch_id", part.batch_id);
    sql_bind_literal(q, "source", source_name);
    return sql_render(q, template, err);
}

/* The parts' rows together, with the columns of `all`, to which their own are added. `*common` gets
 * those that every part has. */
static const char *select_parts(const warehouse *w, arena *a, const char *template,
                                const char *source_name, const staged_part *parts, size_t count,
                                columns all, columns *common, dv_error *err)
{
    if (count == 0)
        return select_part(w, a, template, source_name, (staged_part){0}, all, (columns){0}, err);
    columns *own = ARENA_NEW(a, columns, count);
    for (size_t i = 0; i < count; i++) {
        if (!describe_own(w, a, parts[i].table, &own[i], err))
            return NULL;
        const columns added = beyond(a, own[i], all);
        for (size_t c = 0; c < added.columns.count; c++) {
            names_add(a, &all.columns, added.columns.items[c]);
            names_add(a, &all.types, added.types.items[c]);
        }
    }
    names selects = {0};
    *common = all;
    for (size_t i = 0; i < count; i++) {
        names_add(a, &selects,
                  select_part(w, a, template, source_name, parts[i], all, own[i], err));
        *common = beyond(a, *common, beyond(a, *common, own[i]));
    }
    return names_join(a, selects, "\nUNION ALL ");
}

bool stage_catalog_select(const warehouse *w, arena *a, const char *source_name,
                          const staged_part *parts, size_t count, const char **rows,
                          const char **no_rows, dv_error *err)
{
    static const char SELECT[] = "SELECT {columns:@ AS %}, {stamps} {from}";
    columns common = {0};
    *rows = select_parts(w, a, SELECT, source_name, parts, count, (columns){0}, &common, err);
    *no_rows =
        *rows ? select_part(w, a, SELECT, source_name, (staged_part){0}, common, (columns){0}, err)
              : NULL;
    return *no_rows != NULL;
}

/* The statement that replaces a source's view on Citus. The stamps come first, since a view that is
 * replaced can only gain columns at its end. */
static const char *new_view(const warehouse *w, arena *a, const char *source_name, dv_error *err)
{
    const char *view = sql_quote_table(a, w->model->stage_schema, source_name);
    const db_rows *shown =
        warehouse_query(w, a, SHOWN, DB_ARGS(source_name, w->model->stage_schema), err);
    columns present;
    if (!shown || !describe(w, a, view, &present, err))
        return NULL;
    staged_part *parts = ARENA_NEW(a, staged_part, shown->count);
    for (size_t i = 0; i < shown->count; i++)
        parts[i] = (staged_part){db_text(shown, i, 0), db_instant(shown, i, 1),
                                 db_instant(shown, i, 2), db_integer(shown, i, 3)};
    const char *select =
        select_parts(w, a, "SELECT {stamps}{,columns:@ AS %} {from}", source_name, parts,
                     shown->count, beyond(a, present, (columns){0}), &(columns){0}, err);
    const char *options = select ? carry_over_view_options(w, a, view, err) : NULL;
    return options ? arena_printf(a, "CREATE OR REPLACE VIEW %s %s AS %s", view, options, select)
                   : NULL;
}

static bool replace_view(const warehouse *w, arena *a, const char *source_name, dv_error *err)
{
    const char *view = sql_quote_table(a, w->model->stage_schema, source_name);
    const char *statement = new_view(w, a, source_name, err);
    return statement && locks_take(w, a, (names){&view, 1}, err) && db_run(w->conn, statement, err);
}

bool stage_catalog_show(const warehouse *w, arena *a, const batch *b, instant load_dts,
                        dv_error *err)
{
    const db_rows *name =
        warehouse_query(w, a, RESTAMP, DB_ARGS(text_number(a, b->id), clock_iso(a, load_dts)), err);
    return name && (!citus_traits(w->model)->has_inheritance
                        ? replace_view(w, a, b->source, err)
                        : attach(w, a, b, db_text(name, 0, 0), load_dts, err));
}

bool stage_catalog_show_replayed(const warehouse *w, arena *a, const batch *b, dv_error *err)
{
    const db_rows *found =
        warehouse_query(w, a, FIND, DB_ARGS(text_number(a, b->id), w->model->stage_schema), err);
    if (!found || found->count == 0)
        return found != NULL;
    const char *name = sql_quote_table(a, w->model->stage_schema, db_text(found, 0, 0));
    return citus_distribute(w->conn, a, w->model, name,
                            citus_stage_column(model_source(w->model, b->source)), err) &&
           db_run(w->conn, "BEGIN", err) && stage_catalog_show(w, a, b, b->load_dts, err) &&
           db_commit(w->conn, err);
}

bool stage_catalog_borrow_schema(const warehouse *w, arena *a, bool *made, dv_error *err)
{
    const char *schema = sql_quote(a, w->model->stage_schema);
    const db_rows *missing =
        db_query(w->conn, a, "SELECT WHERE to_regnamespace($1) IS NULL", DB_ARGS(schema), err);
    if (!missing || missing->count == 0)
        return missing != NULL;
    *made = db_run(w->conn, arena_printf(a, "CREATE SCHEMA %s", schema), err);
    return *made;
}

void stage_catalog_return_schema(const warehouse *w, arena *a)
{
    db_run_last(w->conn, arena_printf(a, "DROP SCHEMA %s", sql_quote(a, w->model->stage_schema)));
}

/* `source_name` is NULL for scratch tables. */
static bool drop_unowned(const warehouse *w, arena *a, const char *prefix, const char *source_name,
                         const char *spare, dv_error *err)
{
    const db_rows *found =
        warehouse_query(w, a, UNOWNED, DB_ARGS(w->model->stage_schema, prefix, spare), err);
    if (!found || !db_text(found, 0, 0))
        return found != NULL;
    const char *view = !citus_traits(w->model)->has_inheritance && source_name
                           ? new_view(w, a, source_name, err)
                           : "";
    bool dropped = false;
    return view && db_run(w->conn, "BEGIN; SET LOCAL synchronous_commit = off", err) &&
           warehouse_try(w, arena_printf(a, "%s; DROP TABLE %s", view, db_text(found, 0, 0)),
                         &dropped, err) &&
           db_commit(w->conn, err);
}

bool stage_catalog_prune(const warehouse *w, const source *s, const char *spare, dv_error *err)
{
    arena *a = arena_new();
    const bool ok =
        warehouse_run(w, FORGET, DB_ARGS(s->name, text_number(a, (int64_t)w->model->keep_batches)),
                      err) &&
        drop_unowned(w, a, arena_printf(a, "_%s_", s->name), s->name, spare, err);
    arena_free(a);
    return ok;
}

bool stage_catalog_drop_scratch(const warehouse *w, dv_error *err)
{
    return drop_unowned(w, w->a, SCRATCH_PREFIX, NULL, NULL, err);
}

bool stage_catalog_drop_all(const warehouse *w, arena *a, dv_error *err)
{
    names all = {0};
    for (size_t i = 0; i < w->model->source_count; i++)
        names_add(a, &all, sql_quote_table(a, w->model->stage_schema, w->model->sources[i].name));
    const db_rows *children = db_query(w->conn, a, CHILDREN, DB_ARGS(db_array_text(a, all)), err);
    if (!children || all.count == 0)
        return children != NULL;
    all = names_union(a, all, (names){children->cells, children->count});
    if (!db_run(w->conn, "BEGIN", err) || !locks_take(w, a, all, err))
        return false;
    if (!db_run(w->conn, arena_printf(a, "DROP TABLE IF EXISTS %s", names_join(a, all, ", ")),
                err)) {
        error_context(err, "could not move the stage to the cluster");
        return error_hint(err, "Drop your views on the stage, and make them again after the move.");
    }
    return warehouse_run(w, "DELETE FROM {ledger}.stages", DB_NO_ARGS, err) &&
           db_commit(w->conn, err);
}
