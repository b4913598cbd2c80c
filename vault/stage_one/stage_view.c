#include "vault/stage_one/stage_view.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "common/ledger/locks.h"
#include "common/settings/read_settings.h"
#include "vault/ddl/comments.h"
#include "vault/rebuild/carry_over.h"
#include "vault/stage_one/stage_catalog.h"

static const char CREATE_PARENT[] =
    "CREATE UNLOGGED TABLE {parent} ({new:% @}, load_dts timestamptz, extract_dts timestamptz,\n"
    "                                record_source varchar, batch_id bigint);\n"
    "COMMENT ON TABLE {parent} IS 'The last batches of the source, as they were read." COMMENT_MARK
    "'";

/* A column that is added with a constant default is in every row without being written. */
static const char STAMP[] =
    "ALTER TABLE {table} ADD COLUMN load_dts timestamptz DEFAULT {load_dts},\n"
    "    ADD COLUMN extract_dts timestamptz DEFAULT {extract_dts},\n"
    "    ADD COLUMN record_source varchar DEFAULT {record_source},\n"
    "    ADD COLUMN batch_id bigint DEFAULT {batch_id}{,lacking:ADD COLUMN % @}";

static const char ATTACH[] = "ALTER TABLE {table} INHERIT {parent}";

static const char REATTACH[] =
    "ALTER TABLE {table} NO INHERIT {parent};\n"
    "ALTER TABLE {table} DROP COLUMN load_dts, ADD COLUMN load_dts timestamptz DEFAULT {load_dts};\n"
    "ALTER TABLE {table} INHERIT {parent}";

/* A view on Citus cannot have a table that a replay has yet to distribute. */
static const char SHOWN[] =
    "SELECT format('%I.%I', $2::text, s.name), s.load_dts, b.extract_dts, s.batch_id, b.settings\n"
    "  FROM {ledger}.stages s JOIN {ledger}.batches b USING (batch_id)\n"
    " WHERE s.source = $1 AND to_regclass(format('%I.%I', $2::text, s.name))\n"
    "                         IN (SELECT logicalrelid FROM pg_dist_partition)\n"
    " ORDER BY s.batch_id";

static const char STAMPS[] =
    "{load_dts}::timestamptz AS load_dts, {extract_dts}::timestamptz AS extract_dts,\n"
    "       {record_source}::varchar AS record_source, {batch_id}::bigint AS batch_id";

typedef struct {
    names columns;
    names types;
} typed_columns;

static bool is_stamp(const char *column)
{
    const char *stamps[] = {"load_dts", "extract_dts", "record_source", "batch_id"};
    return names_have((names){stamps, COUNT_OF(stamps)}, column);
}

/* The columns of `x` that users see, that differ from row to row, and that `y` lacks. */
static typed_columns columns_without(arena *a, typed_columns x, typed_columns y)
{
    typed_columns rest = {0};
    for (size_t i = 0; i < x.columns.count; i++) {
        const char *column = x.columns.items[i];
        if (*column != '_' && !is_stamp(column) && !names_have(y.columns, column)) {
            names_add(a, &rest.columns, column);
            names_add(a, &rest.types, x.types.items[i]);
        }
    }
    return rest;
}

static bool describe(const warehouse *w, arena *a, const char *name, typed_columns *out,
                     dv_error *err)
{
    return table_describe(w, a, name, &out->columns, &out->types, err);
}

/* The columns that the table was staged with. Those from its first stamp on came with its parent.
 */
static bool describe_own(const warehouse *w, arena *a, const char *name, typed_columns *out,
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

/* This waits for no reader of the stage: the load does not need the parent's columns, and the batch
 * may yet be held. */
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

static bool attach(const warehouse *w, arena *a, const batch *b, const char *child,
                   instant load_dts, dv_error *err)
{
    const char *parent = sql_quote_table(a, w->model->stage_schema, b->source);
    typed_columns of_parent;
    typed_columns of_child;
    if (!describe(w, a, parent, &of_parent, err) || !describe(w, a, child, &of_child, err))
        return false;
    const typed_columns added = columns_without(a, of_child, of_parent);
    const typed_columns lacking = columns_without(a, of_parent, of_child);
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "parent", parent);
    sql_bind_sql(q, "table", child);
    sql_bind_list(q, "new", added.columns, added.types);
    sql_bind_list(q, "lacking", lacking.columns, lacking.types);
    sql_bind_literal(q, "load_dts", clock_iso(a, load_dts));
    sql_bind_literal(q, "extract_dts", clock_iso(a, b->extract_dts));
    sql_bind_literal(q, "record_source", read_settings_label(a, b->source, b->settings));
    sql_bind_number(q, "batch_id", b->id);
    const bool is_attached = names_have(of_child.columns, "load_dts");
    if (is_attached) {
        if (!locks_take(w, a, (names){&child, 1}, err))
            return false;
        return sql_run(w->conn, q, REATTACH, DB_NO_ARGS, err);
    }
    if (of_parent.columns.count == 0) {
        if (!sql_run(w->conn, q, CREATE_PARENT, DB_NO_ARGS, err))
            return false;
    } else if (added.columns.count > 0 && !try_to_widen_parent(w, a, q, parent, err)) {
        return false;
    }
    if (!sql_defer(w->conn, q, STAMP, DB_NO_ARGS, err))
        return false;
    return sql_defer(w->conn, q, ATTACH, DB_NO_ARGS, err);
}

/* With no table, a SELECT of no rows. */
static const char *select_part(const warehouse *w, arena *a, const char *template,
                               const char *source_name, staged_part part, typed_columns all,
                               typed_columns own, dv_error *err)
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
    sql_bind_literal(q, "record_source", read_settings_label(a, source_name, part.settings));
    return sql_render(q, template, err);
}

/* The parts' rows together, with the columns of `all`, to which their own are added. `*common` gets
 * those that every part has. */
static const char *select_parts(const warehouse *w, arena *a, const char *template,
                                const char *source_name, const staged_part *parts, size_t count,
                                typed_columns all, typed_columns *common, dv_error *err)
{
    if (count == 0)
        return select_part(w, a, template, source_name, (staged_part){0}, all, (typed_columns){0},
                           err);
    typed_columns *own = ARENA_NEW(a, typed_columns, count);
    for (size_t i = 0; i < count; i++) {
        if (!describe_own(w, a, parts[i].table, &own[i], err))
            return NULL;
        const typed_columns added = columns_without(a, own[i], all);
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
        *common = columns_without(a, *common, columns_without(a, *common, own[i]));
    }
    return names_join(a, selects, "\nUNION ALL ");
}

bool stage_view_select(const warehouse *w, arena *a, const char *source_name,
                       const staged_part *parts, size_t count, const char **rows,
                       const char **no_rows, dv_error *err)
{
    static const char SELECT[] = "SELECT {columns:@ AS %}, {stamps} {from}";
    typed_columns common = {0};
    *rows = select_parts(w, a, SELECT, source_name, parts, count, (typed_columns){0}, &common, err);
    if (!*rows)
        return false;
    *no_rows =
        select_part(w, a, SELECT, source_name, (staged_part){0}, common, (typed_columns){0}, err);
    return *no_rows != NULL;
}

/* The stamps come first, since a view that is replaced can only gain columns at its end. */
const char *stage_view_refresh_sql(const warehouse *w, arena *a, const char *source_name,
                                   dv_error *err)
{
    if (citus_traits(w->model)->has_inheritance)
        return "";
    const char *view = sql_quote_table(a, w->model->stage_schema, source_name);
    const db_rows *shown =
        warehouse_query(w, a, SHOWN, DB_ARGS(source_name, w->model->stage_schema), err);
    typed_columns present;
    if (!shown || !describe(w, a, view, &present, err))
        return NULL;
    staged_part *parts = ARENA_NEW(a, staged_part, shown->count);
    for (size_t i = 0; i < shown->count; i++)
        parts[i] =
            (staged_part){db_text(shown, i, 0), db_instant(shown, i, 1), db_instant(shown, i, 2),
                          db_integer(shown, i, 3), db_array(a, shown, i, 4)};
    const char *select = select_parts(
        w, a, "SELECT {stamps}{,columns:@ AS %} {from}", source_name, parts, shown->count,
        columns_without(a, present, (typed_columns){0}), &(typed_columns){0}, err);
    if (!select)
        return NULL;
    const char *options = carry_over_view_options(w, a, view, err);
    if (!options)
        return NULL;
    return arena_printf(a, "CREATE OR REPLACE VIEW %s %s AS %s", view, options, select);
}

static bool replace_view(const warehouse *w, arena *a, const char *source_name, dv_error *err)
{
    const char *view = sql_quote_table(a, w->model->stage_schema, source_name);
    const char *statement = stage_view_refresh_sql(w, a, source_name, err);
    if (!statement || !locks_take(w, a, (names){&view, 1}, err))
        return false;
    return db_run(w->conn, statement, err);
}

void stage_view_ask_ahead(const warehouse *w, arena *a, const batch *b, const char *own_table)
{
    table_ask_for_description(w, sql_quote_table(a, w->model->stage_schema, b->source));
    table_ask_for_description(w, sql_quote_table(a, w->model->stage_schema, own_table));
}

bool stage_view_show(const warehouse *w, arena *a, const batch *b, instant load_dts, dv_error *err)
{
    transaction_require(w->conn);
    const char *own_table = stage_catalog_set_load_dts(w, a, b, load_dts, err);
    if (!own_table)
        return false;
    if (citus_traits(w->model)->has_inheritance)
        return attach(w, a, b, own_table, load_dts, err);
    return replace_view(w, a, b->source, err);
}

bool stage_view_show_replayed(const warehouse *w, arena *a, const batch *b, dv_error *err)
{
    const char *own_table = NULL;
    if (!stage_catalog_table_of(w, a, b, &own_table, err))
        return false;
    if (!own_table)
        return true;
    const char *column = citus_stage_column(model_source(w->model, b->source));
    if (!citus_distribute(w->conn, a, w->model, own_table, column, err))
        return false;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = stage_view_show(w, a, b, b->load_dts, err);
    return transaction_end(w->conn, ok, err);
}
