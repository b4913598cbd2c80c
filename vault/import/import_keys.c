/* A row of {rows} mentions its own key and those of its parents: a satellite of a link, say, the
 * link and a hub for each role. Each target's mentions are checked, and a hub or link gets those
 * that it lacks, as of their first row. */
#include "common/db/citus.h"
#include "common/types/hash_sql.h"
#include "vault/changes/change_log.h"
#include "vault/import/import_batches.h"
#include "vault/target/target_ops.h"

static const char MENTIONS[] = "SELECT {key} AS _hk{,stored:@ AS %}{,stamps} FROM {rows}";

static const char SPELLINGS[] =
    "SELECT min(_spelled) || ' and ' || max(_spelled)\n"
    "  FROM (SELECT _hk, ('\"' || concat_ws(', ', {spelled}) || '\"') COLLATE \"C\" AS _spelled,\n"
    "               concat_ws(', ', {spelled:@}) COLLATE \"C\" AS _form FROM ({mentions}) m) m\n"
    " WHERE _hk <> {ghost} GROUP BY _hk HAVING min(_form) <> max(_form)";

static const char DUPLICATES[] =
    "SELECT min({example}) || ', and ' || count(*) - 1 || ' more' FROM {rows}\n"
    " WHERE {hk} IN (SELECT {hk} FROM {rows} GROUP BY 1 HAVING count(*) > 1) GROUP BY {hk}";

/* The target has no history, so all its rows were added as parents by earlier imports. */
static const char DROP_STAND_INS[] =
    "DELETE FROM {table} t WHERE EXISTS (SELECT FROM {all_rows} r WHERE r.{hk} = t.{hk})";

static const char RESPELLED[] =
    "SELECT FROM {table} t JOIN ({mentions}) m ON m._hk = t.{hk}\n"
    " WHERE ROW({own_key:t.%})::text <> ROW({own_key:m.%})::text LIMIT 1";

static const char ADD_KEYS[] =
    "INSERT INTO {keys} ({keys_hk}{,stored}, load_dts, record_source, batch_id)\n"
    "SELECT DISTINCT ON (_hk) _hk{,stored}, load_dts, coalesce(record_source, {label}), {batch_id}\n"
    "  FROM ({mentions}) m WHERE NOT EXISTS (SELECT FROM {all_keys} k WHERE k.{keys_hk} = m._hk)\n"
    " ORDER BY _hk, load_dts";

static const char WITHOUT_LINK[] =
    "SELECT {example} FROM {rows} r WHERE NOT EXISTS (SELECT FROM {all_keys} k WHERE k.{hk} = r.{hk})";

static const char OWN_COUNTS[] =
    "SELECT batch_id, count(*), 0, 0, 0, count(*) FROM {keys}\n"
    " WHERE batch_id = ANY ({batch_ids}) GROUP BY 1";

static const char PARENT_COUNTS[] =
    "SELECT batch_id, 0, 0, 0, count(*), count(*) FROM {keys}\n"
    " WHERE batch_id = ANY ({batch_ids}) GROUP BY 1";

/* Where {rows} has one key of a target. */
typedef struct {
    const target *of;
    const char *hash_key;
    names parts; /* for each of its key_columns */
} mention;

typedef struct {
    mention *items;
    size_t count;
} mentions;

const char *import_keys_tidy(const import_job *j, const char *column)
{
    const saved_column *c = &j->part->columns[saved_column_index(j->part, column)];
    const char *value = sql_quote(j->a, column);
    /* Only the row's own key is known to be tidy. */
    if (c->type != TYPE_TEXT || (!j->is_untidy && names_have(j->key, column)))
        return value;
    return hash_sql_tidy(j->a, j->w->model->hash, value);
}

value_list import_keys_and_values(const import_job *j)
{
    value_list values = {0};
    const saved_part *p = j->part;
    for (const saved_column *c = p->columns; c < p->columns + p->column_count; c++)
        if (c->source && c->column)
            row_values_add(j->a, &values, c->column,
                           names_have(j->key, c->name) ? import_keys_tidy(j, c->name)
                                                       : sql_quote(j->a, c->name));
    return values;
}

/* Hubs come before their link. */
static mentions list_mentions(const import_job *j)
{
    const target *keyed = j->target->parent ? j->target->parent : j->target;
    mentions all = {0};
    for (size_t i = 0; i < keyed->role_count; i++)
        *ARENA_PUSH(j->a, all.items, all.count) =
            (mention){keyed->roles[i].hub, target_role_column(j->a, keyed->roles[i].name),
                      j->part->keys[i].columns};
    const size_t count = keyed->key_columns.count;
    *ARENA_PUSH(j->a, all.items, all.count) =
        (mention){keyed, keyed->hash_key, {j->key.items + j->key.count - count, count}};
    return all;
}

static bool is_first_of_target(mentions all, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (all.items[i].of == all.items[index].of)
            return false;
    return true;
}

static value_list as_spelled(const import_job *j, const mention *m)
{
    value_list values = {0};
    for (size_t i = 0; i < m->parts.count; i++)
        row_values_add(j->a, &values, m->of->key_columns.items[i],
                       sql_quote(j->a, m->parts.items[i]));
    return values;
}

static value_list as_stored(const import_job *j, const mention *m)
{
    arena *a = j->a;
    value_list values = {0};
    if (m->of == j->target)
        values = import_keys_and_values(j);
    for (size_t i = 0; m->of != j->target && i < m->parts.count; i++)
        row_values_add(a, &values, m->of->key_columns.items[i],
                       import_keys_tidy(j, m->parts.items[i]));
    for (size_t i = 0; i < m->of->role_count; i++) {
        const char *column = target_role_column(a, m->of->roles[i].name);
        row_values_add(a, &values, column, sql_quote(a, column));
    }
    if (m->of->payload_count > 0)
        row_values_add(a, &values, "hashdiff", "hashdiff");
    return values;
}

/* Binds {mentions} to all those of one target, {stored} to their columns and {keys} to its table.
 */
static sql *bind_mentions(const import_job *j, mentions all, const target *of, bool is_stored,
                          dv_error *err)
{
    static const char *STAMPS[] = {"load_dts", "record_source", "_day"};
    sql *q = sql_new(j->a, j->q);
    sql_bind_table(q, "keys", of->schema, of->table);
    sql_bind_sql(q, "all_keys",
                 citus_whole(j->a, j->w->model, sql_quote_table(j->a, of->schema, of->table)));
    sql_bind_name(q, "keys_hk", of->hash_key);
    sql_bind_list(q, "stamps", (names){STAMPS, is_stored ? COUNT_OF(STAMPS) : 0}, (names){0});
    names selects = {0};
    for (const mention *m = all.items; m < all.items + all.count; m++) {
        if (m->of != of)
            continue;
        const value_list values = is_stored ? as_stored(j, m) : as_spelled(j, m);
        sql_bind_name(q, "key", m->hash_key);
        sql_bind_list(q, "stored", values.columns, values.expressions);
        const char *select = sql_render(q, MENTIONS, err);
        if (!select)
            return NULL;
        names_add(j->a, &selects, select);
    }
    sql_bind_sql(q, "mentions", names_join(j->a, selects, "\nUNION ALL "));
    return q;
}

/* Under key_case = fold, two spellings may differ in anything but their blanks. */
static bool check_spellings_of(import_job *j, mentions all, const target *of, dv_error *err)
{
    arena *a = j->a;
    const bool minds_case = j->is_folded && of->key_case == KEY_CASE_UNSET;
    if (of->key_columns.count == 0 || (!j->is_untidy && !minds_case))
        return true;
    sql *q = bind_mentions(j, all, of, false, err);
    if (!q)
        return false;
    names forms = {0};
    for (size_t i = 0; i < of->key_columns.count; i++) {
        const char *part = sql_quote(a, of->key_columns.items[i]);
        names_add(a, &forms,
                  of->key_case == KEY_CASE_FOLD
                      ? arena_printf(a, "regexp_replace(%s::text, '\\S', '.', 'g')", part)
                      : part);
    }
    sql_bind_list(q, "spelled", of->key_columns, forms);
    const import_rule rule = {
        arena_printf(a, "keys of %s that differ only in case or blanks", of->table),
        arena_printf(a,
                     "If they are one key, spell them alike in the query, with trim() or upper(). "
                     "If case tells them apart, set \"key_case = exact\" under [%s %s].",
                     target_ops_of(of)->section, of->name)};
    return import_faults_search(&j->faults, j->w->conn, q, rule, SPELLINGS, err);
}

bool import_keys_check_spellings(import_job *j, dv_error *err)
{
    const mentions all = list_mentions(j);
    for (size_t i = 0; i < all.count; i++)
        if (is_first_of_target(all, i) && !check_spellings_of(j, all, all.items[i].of, err))
            return false;
    return true;
}

bool import_keys_check_unique(import_job *j, dv_error *err)
{
    const import_rule rule = {"keys with more than one row",
                              "Select one row for each key, as with DISTINCT ON."};
    return import_faults_search(&j->faults, j->w->conn, j->q, rule, DUPLICATES, err);
}

bool import_keys_relies_on(const target *t, const target *other)
{
    for (size_t i = 0; i < t->role_count; i++)
        if (t->roles[i].hub == other)
            return true;
    for (size_t i = 0; i < t->lookup_count; i++)
        if (t->lookups[i].dimension == other)
            return true;
    return t->parent && (t->parent == other || import_keys_relies_on(t->parent, other));
}

/* A satellite's rows show their parents' keys, so they change with the spelling of those. */
static bool drop_stand_ins(const import_job *j, sql *q, dv_error *err)
{
    const model *m = j->w->model;
    sql_bind_list(q, "own_key", j->target->key_columns, (names){0});
    const db_rows *respelled = sql_query(j->w->conn, q, RESPELLED, DB_NO_ARGS, err);
    if (!respelled)
        return false;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (respelled->count > 0 && t->kind == TARGET_SATELLITE &&
            import_keys_relies_on(t, j->target) &&
            !change_log_note_undone(j->w, j->a, q, t, NULL, "true", err))
            return false;
    sql_bind_template(q, "all_rows", citus_whole(j->a, m, "{rows}"));
    return sql_run(j->w->conn, q, DROP_STAND_INS, DB_NO_ARGS, err);
}

static bool add_keys_of(import_job *j, mentions all, const target *of, dv_error *err)
{
    db *conn = j->w->conn;
    const bool is_own = of == j->target;
    sql *q = bind_mentions(j, all, of, true, err);
    if (!q)
        return false;
    if (!is_own && of->payload_count > 0) {
        const import_rule rule = {"rows whose non-historized link has no row",
                                  "Import the link first."};
        return import_faults_search(&j->faults, conn, q, rule, WITHOUT_LINK, err);
    }
    if (is_own && !drop_stand_ins(j, q, err))
        return false;
    const db_rows *added = sql_query(conn, q, ADD_KEYS, DB_NO_ARGS, err);
    if (!added || added->affected == 0)
        return added != NULL;
    return import_batches_count(j, q, of, is_own ? OWN_COUNTS : PARENT_COUNTS, err);
}

bool import_keys_add(import_job *j, dv_error *err)
{
    const mentions all = list_mentions(j);
    for (size_t i = 0; i < all.count; i++)
        if (is_first_of_target(all, i) && !add_keys_of(j, all, all.items[i].of, err))
            return false;
    return true;
}

const import_kind IMPORT_HUB_OR_LINK = {import_keys_check_unique, import_keys_add};
