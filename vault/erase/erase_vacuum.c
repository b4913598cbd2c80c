#include "vault/erase/erase_vacuum.h"

#include "common/db/citus.h"

static const char OWN_TABLES[] =
    "SELECT oid::regclass::text FROM pg_class\n"
    " WHERE relkind = 'r' AND pg_has_role(relowner, 'USAGE')\n"
    "   AND oid IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)";

/* ANALYZE leaves the statistics of an empty table as they were, and those over a parent's children
 * once it has none. So such a table is analysed with a blank row, and a blank child, which no other
 * session sees. The table's name goes between the two parts. */
static const char ANALYSE_EMPTY_START[] = "DO $dvload$ DECLARE stored regclass := ";

static const char ANALYSE_EMPTY_END[] =
    "; is_empty boolean; statements text; BEGIN\n"
    "PERFORM set_config('citus.enable_manual_changes_to_shards', 'on', true);\n"
    "EXECUTE format('SELECT NOT EXISTS (SELECT FROM %s)', stored) INTO is_empty;\n"
    "SELECT format(CASE WHEN bool_or(inherited)\n"
    "                   THEN 'CREATE TEMP TABLE blank () INHERITS (%1$s) ON COMMIT DROP;' ELSE '' END\n"
    "              || 'INSERT INTO %1$s (%2$s) VALUES (%3$s); ANALYZE %1$s;'\n"
    "              || 'DELETE FROM ONLY %1$s WHERE xmin = pg_current_xact_id()::xid', stored,\n"
    "              string_agg(quote_ident(attname), ', '),\n"
    "              string_agg(quote_nullable(CASE WHEN NOT attnotnull THEN NULL\n"
    "                                             WHEN typcategory = 'D' THEN 'epoch'\n"
    "                                             WHEN typname = 'uuid' THEN repeat('0', 32)\n"
    "                                             WHEN typcategory = 'A' THEN '{}' ELSE '0' END), ', '))\n"
    "  INTO statements\n"
    "  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace\n"
    "  JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped\n"
    "  JOIN pg_type t ON t.oid = atttypid\n"
    "  JOIN LATERAL (SELECT bool_or(inherited) AS inherited FROM pg_stats\n"
    "                 WHERE schemaname = nspname AND tablename = relname) s ON inherited IS NOT NULL\n"
    " WHERE is_empty AND c.oid = stored AND NOT relhastriggers\n"
    " GROUP BY c.oid;\n"
    "IF FOUND THEN EXECUTE statements; END IF;\n"
    "END $dvload$";

bool erase_vacuum(const warehouse *w, arena *a, names quoted, dv_error *err)
{
    const db_rows *rows = db_query(w->conn, a, OWN_TABLES, DB_ARGS(db_array_text(a, quoted)), err);
    if (!rows || rows->count == 0)
        return rows != NULL;
    const names own = {rows->cells, rows->count};
    warehouse_step(w, NULL, "vacuum", NULL);
    for (size_t i = 0; i < own.count; i++)
        if (!citus_run_where_stored(w->conn, a, w->model, own.items[i], ANALYSE_EMPTY_START,
                                    ANALYSE_EMPTY_END, err))
            return false;
    /* Behind a pooler each statement runs in a transaction, which VACUUM cannot. */
    const char *list = names_join(a, own, ", ");
    const bool ok =
        db_is_pooled(w->conn)
            ? db_run(w->conn, arena_printf(a, "ANALYZE %s", list), err)
            : db_run_bare(w->conn, arena_printf(a, "VACUUM (ANALYZE, TRUNCATE false) %s", list),
                          err);
    return ok && citus_check_no_old_statistics(w->conn, a, w->model, own, err);
}
