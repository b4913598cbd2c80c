#include "vault/ddl/comments.h"

#include "common/ledger/ledger.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* Of the comments $3 for columns $2 of relations $1, those that may and must be written. A NULL
 * column stands for the relation itself. */
static const char STATEMENTS[] =
    "SELECT string_agg(format('COMMENT ON %s %s%s IS %L',\n"
    "                         CASE WHEN attnum > 0 THEN 'COLUMN' WHEN relkind = 'v' THEN 'VIEW'\n"
    "                              ELSE 'TABLE' END,\n"
    "                         c.oid::regclass, '.' || quote_ident(attname), n.comment), ';')\n"
    "  FROM unnest($1::text[], $2::text[], $3::text[]) n(relation, name, comment)\n"
    "  JOIN pg_class c ON c.oid = to_regclass(n.relation) AND pg_has_role(relowner, 'USAGE')\n"
    "  LEFT JOIN pg_attribute ON attrelid = c.oid AND attname = n.name\n"
    "  LEFT JOIN pg_description d ON (objoid, classoid, objsubid)\n"
    "                                = (c.oid, c.tableoid, coalesce(attnum, 0))\n"
    " WHERE (n.name IS NULL OR attnum > 0)\n"
    "   AND (description IS NULL OR description LIKE '%" COMMENT_MARK
    "' AND description <> n.comment)";

static const char MARK_OUTDATED[] =
    "UPDATE {ledger}.targets SET settings = 'outdated' WHERE target = $1";

static const char *const KIND_TEXTS[] = {
    [TARGET_HUB] = "Hub: each business key once",
    [TARGET_LINK] = "Link: each combination of hubs' keys once",
    [TARGET_SATELLITE] = "Satellite: a row for each change of a key's values",
    [TARGET_DIMENSION] = "Dimension: a row for each version of a member",
    [TARGET_FACT] = "Fact: the newest row of each key",
    [TARGET_PIT] = "Point-in-time table: the satellites' rows of each key as of each extract date",
    [TARGET_BRIDGE] = "Bridge: the paths over links as of each extract date",
};

static const key_value COLUMN_TEXTS[] = {
    {"load_dts", "When the batch was loaded"},
    {"load_end_dts", "The load_dts of the key's next row, or 9999-12-31"},
    {"extract_dts", "The extract date of the batch"},
    {"record_source", "The label of the source that delivered the row, by default its name"},
    {"batch_id", "The batch that wrote the row, as in the ledger's table batches"},
    {"hashdiff", "Hash of the row's values"},
    {"is_deleted", "The key is gone from this row on"},
    {"sub_sequence", "The row's number within its key's set"},
    {"valid_from", "The start of this version"},
    {"valid_to", "The end of this version, exclusive, or 9999-12-31"},
    {"is_current", "This is the member's open version"},
    {"is_inferred", "A fact has named this member, and its source has not delivered it"},
    {"snapshot_dts", "The extract date that this row describes"},
};

typedef struct {
    arena *a;
    names relations;
    names columns;
    names texts;
} comments;

static void add(comments *list, const char *quoted, const char *column, const char *text)
{
    names_add(list->a, &list->relations, quoted);
    names_add(list->a, &list->columns, column);
    names_add(list->a, &list->texts, arena_printf(list->a, "%s." COMMENT_MARK, text));
}

static const char *sources_text(arena *a, const target *t)
{
    const names sources = target_sources(a, t);
    return arena_printf(a, "source%s %s", sources.count == 1 ? "" : "s",
                        names_join(a, sources, ", "));
}

static bool ends_with(const char *name, const char *end)
{
    return strlen(name) > strlen(end) && text_equal(name + strlen(name) - strlen(end), end);
}

/* Of a column that dvload makes itself. */
static const char *own_column_text(arena *a, const target *t, const char *column)
{
    for (size_t i = 0; i < COUNT_OF(COLUMN_TEXTS); i++)
        if (text_equal(column, COLUMN_TEXTS[i].key))
            return COLUMN_TEXTS[i].value;
    const int length = (int)strlen(column);
    if (t->kind == TARGET_PIT && !text_equal(column, t->hash_key))
        return "With its neighbour, the primary key of the satellite's row";
    if (t->kind == TARGET_DIMENSION && text_equal(column, t->payloads[PAYLOAD_VERSIONED].name))
        return "Hash of the type 2 values";
    if (t->kind == TARGET_DIMENSION && text_equal(column, t->payloads[PAYLOAD_OVERWRITTEN].name))
        return "Hash of the type 1 values";
    if (strncmp(column, "hk_", 3) == 0 || strncmp(column, "_hk_", 4) == 0)
        return arena_printf(a, "Hash of the business key of %s", strstr(column, "hk_") + 3);
    if (ends_with(column, "_sk"))
        return arena_printf(a, "Surrogate key of a version of %.*s", length - 3, column);
    return "Kept by dvload";
}

static const char *source_column_text(arena *a, const target *t, const char *column)
{
    const char *sources = sources_text(a, t);
    if (names_have(t->key_columns, column))
        return arena_printf(a, "Business key, from %s", sources);
    if (t->kind != TARGET_DIMENSION)
        return arena_printf(a, "From %s", sources);
    return arena_printf(a, "From %s; a change %s", sources,
                        names_have(t->payloads[PAYLOAD_OVERWRITTEN].columns, column)
                            ? "overwrites it (type 1)"
                            : "makes a new version (type 2)");
}

/* Every column of a source that the target has ever been given. */
static bool find_source_columns(const warehouse *w, arena *a, const target_review *r, names *out,
                                dv_error *err)
{
    const target *t = r->target;
    *out = names_union(a, t->key_columns, r->named);
    if (t->kind == TARGET_SATELLITE)
        *out = names_union(a, *out, t->feeds[0]->source->order_columns);
    column_orders orders = {0};
    if (t->payload_count > 0 && !ledger_column_orders(w, a, t->feeds[0]->source, &orders, err))
        return false;
    for (size_t p = 0; p < t->payload_count; p++)
        for (size_t i = 0; i < orders.count; i++)
            if (text_equal(orders.items[i].payload, t->payloads[p].name))
                *out = names_union(a, *out, orders.items[i].columns);
    return true;
}

static void add_columns(comments *list, const target_review *r, const char *quoted,
                        names from_source)
{
    arena *a = list->a;
    const names own = names_without(a, r->tables.items[0].columns, from_source);
    for (size_t i = 0; i < own.count; i++)
        add(list, quoted, own.items[i], own_column_text(a, r->target, own.items[i]));
    for (size_t i = 0; i < from_source.count; i++)
        add(list, quoted, from_source.items[i],
            source_column_text(a, r->target, from_source.items[i]));
}

static void add_views(comments *list, const model *m, const target_review *r, names from_source)
{
    static const char *const VIEW_TEXTS[] = {"The newest row of each key that is not deleted",
                                             "Every row, with the time at which it ended"};
    arena *a = list->a;
    const target *t = r->target;
    const names views = satellite_view_names(a, t);
    for (size_t v = 0; v < views.count && v < COUNT_OF(VIEW_TEXTS); v++) {
        const names key = satellite_business_key(a, m, t->parent).values.columns;
        add(list, views.items[v], NULL, arena_printf(a, "%s, of %s", VIEW_TEXTS[v], t->table));
        add(list, views.items[v], "load_end_dts", own_column_text(a, t, "load_end_dts"));
        add_columns(list, r, views.items[v], names_without(a, from_source, key));
        for (size_t i = 0; i < key.count; i++)
            add(list, views.items[v], key.items[i],
                arena_printf(a, "Business key of %s", t->parent->table));
    }
}

bool comments_write(const warehouse *w, arena *a, const target_review *r, names added,
                    dv_error *err)
{
    const target *t = r->target;
    const char *own = r->tables.items[0].quoted;
    names from_source;
    if (!find_source_columns(w, a, r, &from_source, err))
        return false;
    from_source = names_union(a, from_source, added);
    comments list = {.a = a};
    add(&list, own, NULL,
        arena_printf(a, "%s, from %s%s%s", KIND_TEXTS[t->kind], sources_text(a, t),
                     t->parent ? ", by the keys of " : "", t->parent ? t->parent->table : ""));
    add_columns(&list, r, own, from_source);
    if (t->parent)
        add_views(&list, w->model, r, from_source);
    for (size_t i = 1; i < r->tables.count; i++)
        add(&list, r->tables.items[i].quoted, NULL,
            arena_printf(a, "What dvload needs to load or undo %s", t->table));
    const db_rows *found =
        db_query(w->conn, a, STATEMENTS,
                 DB_ARGS(db_array_text(a, list.relations), db_array_text(a, list.columns),
                         db_array_text(a, list.texts)),
                 err);
    if (!found || !db_text(found, 0, 0))
        return found != NULL;
    bool written = false;
    if (!warehouse_try(w, db_text(found, 0, 0), &written, err))
        return false;
    if (written)
        return true;
    return warehouse_run(w, MARK_OUTDATED, DB_ARGS(t->table), err);
}
