#include "vault/ddl/user_objects.h"

#include "common/db/transaction.h"
#include "common/ledger/locks.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* SQLSTATEs. */
static const char FOREIGN_KEY_VIOLATION[] = "23503";
static const char UNDEFINED_TABLE[] = "42P01";
static const char UNDEFINED_FUNCTION[] = "42883";

static const char ACTING_KEYS[] =
    "SELECT conname, conrelid::regclass, confrelid::regclass FROM pg_constraint\n"
    " WHERE contype = 'f' AND confdeltype NOT IN ('a', 'r')\n"
    "   AND confrelid IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)\n"
    " ORDER BY conname LIMIT 1";

static const char OPEN_VIEWS[] =
    "SELECT DISTINCT name FROM unnest($1::text[]) name\n"
    "  JOIN pg_class v ON v.oid = to_regclass(name)\n"
    "  JOIN pg_rewrite r ON ev_class = v.oid\n"
    "  JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid) AND refclassid = v.tableoid\n"
    "  JOIN pg_class t ON t.oid = refobjid\n"
    " WHERE t.relrowsecurity AND pg_has_role(v.relowner, 'USAGE')\n"
    "   AND NOT EXISTS (SELECT FROM pg_options_to_table(v.reloptions)\n"
    "                    WHERE option_name = 'security_invoker') ORDER BY name";

static const char *rewritten_tables(arena *a, const model *m, rewrite_scope scope)
{
    names rewritten = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        const table own = target_tables(a, m, t, (names){0}).items[0];
        if (scope == REWRITES_OF_REPLAY || own.role != TABLE_HISTORY)
            names_add(a, &rewritten, own.quoted);
    }
    return db_array_text(a, rewritten);
}

void user_objects_ask_for_foreign_keys(const warehouse *w, arena *a, rewrite_scope scope)
{
    db_ask_ahead(w->conn, ACTING_KEYS, DB_ARGS(rewritten_tables(a, w->model, scope)));
}

bool user_objects_check_foreign_keys(const warehouse *w, arena *a, rewrite_scope scope,
                                     dv_error *err)
{
    const db_rows *found =
        db_query(w->conn, a, ACTING_KEYS, DB_ARGS(rewritten_tables(a, w->model, scope)), err);
    if (!found || found->count == 0)
        return found != NULL;
    error_set(err, DV_FAILED, "foreign key \"%s\" would delete or change rows of %s",
              db_text(found, 0, 0), db_text(found, 0, 1));
    error_detail(err,
                 "dvload deletes rows of %s and writes them again, and the key has an ON DELETE "
                 "action. Nothing was changed.",
                 db_text(found, 0, 2));
    return error_hint(err, "Declare the key as DEFERRABLE, and without ON DELETE.");
}

bool user_objects_is_foreign_key_error(const dv_error *err)
{
    return text_equal(err->sqlstate, FOREIGN_KEY_VIOLATION);
}

bool user_objects_explain(dv_error *err)
{
    if (user_objects_is_foreign_key_error(err))
        error_hint(err,
                   "dvload deletes rows and writes them again. Declare the foreign key as "
                   "DEFERRABLE, so that it is checked at the end. If it still fails, remove the "
                   "rows of yours that it names.");
    /* A trigger runs with our search_path, under which it may miss its tables. */
    if (text_equal(err->sqlstate, UNDEFINED_TABLE) || text_equal(err->sqlstate, UNDEFINED_FUNCTION))
        error_hint(err,
                   "dvload has no schema in its search_path. If a trigger of yours needs one, "
                   "give it with ALTER FUNCTION ... SET search_path.");
    return false;
}

bool user_objects_guard_views(const warehouse *w, arena *a, dv_error *err)
{
    const model *m = w->model;
    names views = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        views = names_union(a, views, satellite_view_names(a, t));
    const db_rows *open = db_query(w->conn, a, OPEN_VIEWS, DB_ARGS(db_array_text(a, views)), err);
    if (!open || open->count == 0)
        return open != NULL;
    views = (names){open->cells, open->count};
    if (!transaction_begin(w->conn, m, TRANSACTION_DDL, err))
        return false;
    bool ok = locks_take(w, a, views, err);
    for (size_t i = 0; ok && i < views.count; i++)
        ok = db_run(w->conn,
                    arena_printf(a, "ALTER VIEW %s SET (security_invoker = true)", views.items[i]),
                    err);
    if (!transaction_end(w->conn, ok, err))
        return false;
    warehouse_note(w, arena_printf(a,
                                   "These views now use their reader's rights, so that row-level "
                                   "security holds: %s.",
                                   names_join(a, views, ", ")));
    return true;
}
