#include "vault/erase/erase_vacuum.h"

#include "common/db/transaction.h"

static const char OWN_TABLES[] =
    "SELECT oid::regclass::text FROM pg_class\n"
    " WHERE relkind = 'r' AND pg_has_role(relowner, 'USAGE')\n"
    "   AND oid IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)";

/* ANALYZE leaves the statistics of an empty table as they were, and those over a parent's children
 * once it has none. So such a table is analysed with a blank row, and a blank child, which no other
 * session sees. */
static const char ANALYSE_EMPTY[] =
    "SELECT format(CASE WHEN bool_or(inherited)\n"
    "                   THEN 'CREATE TEMP TABLE blank () INHERITS (%1$s) ON COMMIT DROP;' ELSE '' END\n"
    "              || 'INSERT INTO %1$s (%2$s) VALUES (%3$s); ANALYZE %1$s;'\n"
    "              || 'DELETE FROM ONLY %1$s WHERE xmin = pg_current_xact_id()::xid', c.oid::regclass,\n"
    "              string_agg(quote_ident(attname), ', '),\n"
    "              string_agg(quote_nullable(CASE WHEN NOT attnotnull THEN NULL\n"
    "                                             WHEN typcategory = 'D' THEN 'epoch'\n"
    "                                             WHEN typname = 'uuid' THEN repeat('0', 32)\n"
    "                                             WHEN typcategory = 'A' THEN '{}' ELSE '0' END), ', '))\n"
    "  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace\n"
    "  JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped\n"
    "  JOIN pg_type t ON t.oid = atttypid\n"
    "  JOIN LATERAL (SELECT bool_or(inherited) AS inherited FROM pg_stats\n"
    "                 WHERE schemaname = nspname AND tablename = relname) s ON inherited IS NOT NULL\n"
    " WHERE c.oid = $1::regclass AND NOT relhastriggers\n"
    " GROUP BY c.oid";

static bool forget_statistics(const warehouse *w, arena *a, const char *quoted, dv_error *err)
{
    const db_rows *any =
        db_query(w->conn, a, arena_printf(a, "SELECT FROM %s LIMIT 1", quoted), DB_NO_ARGS, err);
    if (!any || any->count > 0)
        return any != NULL;
    const db_rows *statements = db_query(w->conn, a, ANALYSE_EMPTY, DB_ARGS(quoted), err);
    if (!statements || statements->count == 0)
        return statements != NULL;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = db_run(w->conn, db_text(statements, 0, 0), err);
    return transaction_end(w->conn, ok, err);
}

bool erase_vacuum(const warehouse *w, arena *a, names quoted, dv_error *err)
{
    const db_rows *rows = db_query(w->conn, a, OWN_TABLES, DB_ARGS(db_array_text(a, quoted)), err);
    if (!rows || rows->count == 0)
        return rows != NULL;
    const names own = {rows->cells, rows->count};
    warehouse_step(w, NULL, "vacuum", NULL);
    for (size_t i = 0; i < own.count; i++)
        if (!forget_statistics(w, a, own.items[i], err))
            return false;
    /* Behind a pooler each statement runs in a transaction, which VACUUM cannot. */
    const char *verb = db_is_pooled(w->conn) ? "ANALYZE" : "VACUUM (ANALYZE, TRUNCATE false)";
    return db_run(w->conn, arena_printf(a, "%s %s", verb, names_join(a, own, ", ")), err);
}
