#include "vault/load/bulk_keys.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "vault/target/target_ops.h"

/* A trigger's deferred events would keep an index from being built, a publication needs the key,
 * and what an administrator has set on the key would be lost. */
static const char KEYS_ARE_NEEDED[] =
    "SELECT FROM pg_trigger WHERE tgrelid = $1::regclass\n"
    "UNION ALL\n"
    "SELECT FROM pg_publication_tables\n"
    " WHERE (schemaname, tablename) = ($2, $3)\n"
    "UNION ALL\n"
    "SELECT FROM pg_constraint c JOIN pg_index ON indexrelid = conindid\n"
    "  JOIN pg_class i ON i.oid = conindid\n"
    " WHERE conrelid = $1::regclass\n"
    "   AND (indisclustered OR indisreplident OR reloptions IS NOT NULL OR reltablespace <> 0\n"
    "        OR EXISTS (SELECT FROM pg_description WHERE objoid IN (c.oid, i.oid)))";

/* A key counts under any name. A table that lacks one of its columns is about to be made anew. */
static const char MISSING[] =
    "SELECT position, EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid\n"
    "                          WHERE indrelid = to_regclass(n.quoted) AND relname = n.key)\n"
    "  FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY n(quoted, key, columns, position),\n"
    "       LATERAL (SELECT array_agg(attnum) AS numbers FROM pg_attribute\n"
    "                 WHERE attrelid = to_regclass(n.quoted) AND attname = ANY (n.columns::name[])) a\n"
    " WHERE cardinality(numbers) = cardinality(n.columns::name[])\n"
    "   AND NOT EXISTS (SELECT FROM pg_constraint\n"
    "                    WHERE conrelid = to_regclass(n.quoted) AND contype IN ('p', 'u')\n"
    "                      AND (conname = n.key OR conkey @> numbers AND conkey <@ numbers))";

static const char BUILD[] = "CREATE UNIQUE INDEX {key} ON {table} ({columns})";

static const char DECLARE[] = "ALTER TABLE {table} ADD CONSTRAINT {key} {kind} USING INDEX {key}";

static sql *bind_key(arena *a, const table_key *key)
{
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "table", key->table);
    sql_bind_name(q, "key", key->name);
    sql_bind_sql(q, "kind", key->kind);
    sql_bind_list(q, "columns", key->columns, (names){0});
    return q;
}

bool bulk_keys_are_worth_dropping(const task *t)
{
    return t->feed && t->state.written == 0 && t->diff.count >= BULK_ROWS &&
           citus_traits(t->job->w->model)->builds_keys_fast;
}

static bool drop_table_keys(task *t, const table *of, dv_error *err)
{
    const warehouse *w = t->job->w;
    const db_rows *needed =
        db_query(w->conn, t->a, KEYS_ARE_NEEDED, DB_ARGS(of->quoted, of->schema, of->name), err);
    if (!needed)
        return false;
    if (needed->count > 0)
        return true;
    const char *drop = table_drop_keys_sql(t->a, of);
    bool dropped = false;
    if (!task_show(t, drop, err) || !warehouse_try(w, drop, &dropped, err))
        return false;
    t->has_dropped_keys |= dropped;
    if (dropped)
        names_add(t->a, &t->keyless, of->quoted);
    return true;
}

bool bulk_keys_drop(task *t, dv_error *err)
{
    transaction_require(t->conn);
    t->step = "apply";
    for (const table *of = t->tables.items; of < t->tables.items + t->tables.count; of++)
        if (of->key.count > 0 && of->role != TABLE_KEYS && !drop_table_keys(t, of, err))
            return false;
    return true;
}

bool bulk_keys_are_dropped(const task *t, const table *of)
{
    return names_have(t->keyless, of->quoted);
}

static bool run_shown(const task *t, const char *statement, dv_error *err)
{
    if (!task_show(t, statement, err))
        return false;
    return db_run(t->conn, statement, err);
}

bool bulk_keys_build(task *t, const table *of, dv_error *err)
{
    if (!bulk_keys_are_dropped(t, of))
        return true;
    t->keyless = names_without(t->a, t->keyless, (names){(const char *[]){of->quoted}, 1});
    if (t->is_private) {
        const char *add = table_add_keys_sql(t->a, of);
        return run_shown(t, add, err);
    }
    const table_keys keys = table_list_keys(t->a, of);
    for (size_t i = 0; i < keys.count; i++) {
        const char *build = sql_render(bind_key(t->a, &keys.items[i]), BUILD, err);
        if (!build || !run_shown(t, build, err))
            return false;
    }
    return true;
}

static bool restore_key(const warehouse *w, arena *a, const table_key *key, bool has_index,
                        dv_error *err)
{
    const sql *q = bind_key(a, key);
    if (!has_index && !sql_run(w->conn, q, BUILD, DB_NO_ARGS, err))
        return error_context(err, "could not give %s its key", key->table);
    const char *declare = sql_render(q, DECLARE, err);
    if (!declare || !transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    bool declared = false;
    const bool ok = warehouse_try(w, declare, &declared, err);
    return transaction_end(w->conn, ok, err);
}

bool bulk_keys_restore(const warehouse *w, arena *a, dv_error *err)
{
    const model *m = w->model;
    table_key *wanted = NULL;
    size_t count = 0;
    names quoted = {0};
    names key_names = {0};
    names columns = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        const tables all = target_tables(a, m, t, (names){0});
        for (size_t i = 0; i < all.count; i++) {
            const table_keys keys = table_list_keys(a, &all.items[i]);
            for (size_t k = 0; k < keys.count; k++) {
                *ARENA_PUSH(a, wanted, count) = keys.items[k];
                names_add(a, &quoted, keys.items[k].table);
                names_add(a, &key_names, keys.items[k].name);
                names_add(a, &columns, db_array_text(a, keys.items[k].columns));
            }
        }
    }
    const db_rows *missing = db_query(
        w->conn, a, MISSING,
        DB_ARGS(db_array_text(a, quoted), db_array_text(a, key_names), db_array_text(a, columns)),
        err);
    if (!missing)
        return false;
    for (size_t i = 0; wanted && i < missing->count; i++)
        if (!restore_key(w, a, &wanted[db_integer(missing, i, 0) - 1], db_boolean(missing, i, 1),
                         err))
            return false;
    return true;
}
