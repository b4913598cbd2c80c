#include "cli/diagnose/catalog.h"

enum {
    TABLE,
    UNANALYSED,
    KEYLESS,
    LEADING_COLUMNS,
    TRIGGERS,
    DEFERRED,
    FOREIGN_KEYS,
    EXTRA_INDEXES
};

/* A table of one page has no use for statistics. dvload's own indexes have a colon in
 * their name. */
static const char FACTS[] =
    "SELECT c.relname,\n"
    "       pg_relation_size(c.oid) > 8192 AND NOT EXISTS (SELECT FROM pg_stats\n"
    "            WHERE schemaname = n.nspname AND tablename = c.relname),\n"
    "       NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary),\n"
    "       ARRAY(SELECT attname FROM pg_index\n"
    "               JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]\n"
    "              WHERE indrelid = c.oid AND indisvalid),\n"
    "       ARRAY(SELECT tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal\n"
    "                AND tgenabled IN ('O', 'A') AND NOT tginitdeferred ORDER BY 1),\n"
    "       ARRAY(SELECT tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal\n"
    "                AND tgenabled IN ('O', 'A') AND tginitdeferred ORDER BY 1),\n"
    "       ARRAY(SELECT conname FROM pg_constraint\n"
    "              WHERE conrelid = c.oid AND contype = 'f' ORDER BY 1),\n"
    "       ARRAY(SELECT i.relname FROM pg_index JOIN pg_class i ON i.oid = indexrelid\n"
    "              WHERE indrelid = c.oid AND NOT indisprimary AND i.relname !~ ':' ORDER BY 1)\n"
    "  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY wanted(schema_name, table_name, place)\n"
    "  JOIN pg_namespace n ON n.nspname = schema_name\n"
    "  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = table_name\n"
    " ORDER BY place";

bool catalog_read(const warehouse *w, arena *a, const char *table, table_facts_list *out,
                  dv_error *err)
{
    *out = (table_facts_list){0};
    names schemas = {0};
    names tables = {0};
    for (size_t i = 0; i < w->model->target_count; i++) {
        const target *t = &w->model->targets[i];
        if (table && !text_equal(t->table, table))
            continue;
        names_add(a, &schemas, t->schema);
        names_add(a, &tables, t->table);
    }
    const db_rows *rows = db_query(
        w->conn, a, FACTS, DB_ARGS(db_array_text(a, schemas), db_array_text(a, tables)), err);
    for (size_t i = 0; rows && i < rows->count; i++) {
        const target *t = model_target(w->model, db_text(rows, i, TABLE));
        const names indexed = db_array(a, rows, i, LEADING_COLUMNS);
        *ARENA_PUSH(a, out->items, out->count) = (table_facts){
            .target = t,
            .lacks_statistics = db_boolean(rows, i, UNANALYSED),
            .lacks_primary_key = db_boolean(rows, i, KEYLESS),
            .lacks_lookup_index = t->kind == TARGET_DIMENSION && !names_have(indexed, t->hash_key),
            .triggers = db_array(a, rows, i, TRIGGERS),
            .deferred_triggers = db_array(a, rows, i, DEFERRED),
            .foreign_keys = db_array(a, rows, i, FOREIGN_KEYS),
            .extra_indexes = db_array(a, rows, i, EXTRA_INDEXES)};
    }
    return rows != NULL;
}
