#include "vault/stage_one/stage_cleanup.h"

#include "common/db/transaction.h"
#include "common/ledger/locks.h"
#include "stage/archive/archive.h"
#include "vault/load/task.h"
#include "vault/stage_one/stage_view.h"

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

static const char CHILDREN[] =
    "SELECT inhrelid::regclass FROM pg_inherits\n"
    " WHERE inhparent IN (SELECT to_regclass(name) FROM unnest($1::text[]) name)";

/* A rollback of the kept batches needs the fingerprints of the one before them. The column `state`
 * names a batch's fingerprint file. */
static const char NEEDED_FINGERPRINTS[] =
    "(SELECT state FROM {ledger}.batches WHERE source = $1 AND status = 'loaded'\n"
    "  ORDER BY load_dts DESC LIMIT $2::bigint + 1)\n"
    "UNION ALL SELECT state FROM {ledger}.batches WHERE source = $1 AND " LEDGER_OPEN;

bool stage_cleanup_borrow_schema(const warehouse *w, arena *a, bool *made, dv_error *err)
{
    const char *schema = sql_quote(a, w->model->stage_schema);
    const db_rows *missing =
        db_query(w->conn, a, "SELECT WHERE to_regnamespace($1) IS NULL", DB_ARGS(schema), err);
    if (!missing || missing->count == 0)
        return missing != NULL;
    *made = db_run(w->conn, arena_printf(a, "CREATE SCHEMA %s", schema), err);
    return *made;
}

void stage_cleanup_return_schema(const warehouse *w, arena *a)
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
    const char *view = source_name ? stage_view_refresh_sql(w, a, source_name, err) : "";
    if (!view)
        return false;
    /* If a crash loses this commit, the tables are merely dropped again. */
    const char *drop = arena_printf(a, "SET LOCAL synchronous_commit = off; %s; DROP TABLE %s",
                                    view, db_text(found, 0, 0));
    bool dropped = false;
    return warehouse_try(w, drop, &dropped, err);
}

bool stage_cleanup_prune(const warehouse *w, const source *s, const char *spare, dv_error *err)
{
    arena *a = arena_new();
    const char *keep = text_number(a, (int64_t)w->model->keep_batches);
    const char *prefix = arena_printf(a, "_%s_", s->name);
    warehouse_ask_ahead(w, UNOWNED, DB_ARGS(w->model->stage_schema, prefix, spare));
    bool ok = warehouse_run(w, FORGET, DB_ARGS(s->name, keep), err);
    if (ok)
        ok = drop_unowned(w, a, prefix, s->name, spare, err);
    arena_free(a);
    return ok;
}

static bool sweep_cache(const warehouse *w, arena *a, const source *s, const char *fetched_path,
                        dv_error *err)
{
    const db_rows *needed =
        warehouse_query(w, a, NEEDED_FINGERPRINTS,
                        DB_ARGS(s->name, text_number(a, (int64_t)w->model->keep_batches)), err);
    if (!needed)
        return false;
    names keep = {0};
    for (size_t i = 0; i < needed->count; i++)
        if (db_text(needed, i, 0))
            names_add(a, &keep, db_text(needed, i, 0));
    if (fetched_path)
        names_add(a, &keep, strrchr(fetched_path, '/') + 1);
    archive_sweep(a, w->model, s->name, keep);
    return true;
}

bool stage_cleanup_tidy(const warehouse *w, const source *s, const char *fetched_path,
                        dv_error *err)
{
    if (!stage_cleanup_prune(w, s, NULL, err))
        return false;
    arena *a = arena_new();
    const bool ok = sweep_cache(w, a, s, fetched_path, err);
    arena_free(a);
    return ok;
}

bool stage_cleanup_drop_scratch(const warehouse *w, dv_error *err)
{
    return drop_unowned(w, w->a, SCRATCH_PREFIX, NULL, NULL, err);
}

static bool drop_and_forget(const warehouse *w, arena *a, names all, dv_error *err)
{
    if (!locks_take(w, a, all, err))
        return false;
    if (!db_run(w->conn, arena_printf(a, "DROP TABLE IF EXISTS %s", names_join(a, all, ", ")),
                err)) {
        error_context(err, "could not move the stage to the cluster");
        return error_hint(err, "Drop your views on the stage, and make them again after the move.");
    }
    return warehouse_run(w, "DELETE FROM {ledger}.stages", DB_NO_ARGS, err);
}

bool stage_cleanup_drop_all(const warehouse *w, arena *a, dv_error *err)
{
    names all = {0};
    for (size_t i = 0; i < w->model->source_count; i++)
        names_add(a, &all, sql_quote_table(a, w->model->stage_schema, w->model->sources[i].name));
    const db_rows *children = db_query(w->conn, a, CHILDREN, DB_ARGS(db_array_text(a, all)), err);
    if (!children || all.count == 0)
        return children != NULL;
    all = names_union(a, all, (names){children->cells, children->count});
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = drop_and_forget(w, a, all, err);
    return transaction_end(w->conn, ok, err);
}
