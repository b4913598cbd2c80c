/* What dimensions and facts save: their rows as the pruned batches left them. A row that a later
 * batch has overwritten is taken from its before-image. */
#include "vault/baseline/saved_target.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"

static const char ROWS_BACK_THEN[] =
    "(SELECT {all_columns} FROM {own} WHERE batch_id = ANY ({pruned})\n"
    " UNION ALL\n"
    " SELECT {all_columns} FROM {before_images}\n"
    "  WHERE batch_id = ANY ({pruned}) AND _changed_by <> ALL ({pruned})) s";

static const char EVENTS[] =
    "{events} s\n"
    "  LEFT JOIN (SELECT DISTINCT ON ({hk}) *\n"
    "               FROM (SELECT {hk}, {key} FROM {own}\n"
    "                     UNION ALL SELECT {hk}, {key} FROM {before_images}) k) p ON p.{hk} = s._hk\n"
    " WHERE s.batch_id = ANY ({pruned})";

static const char DIMENSION_VERSIONS[] = "SELECT {hk}, {hd2} || {hd1}, valid_from FROM {rows}";
static const char FACT_VERSIONS[] = "SELECT {hk}, hashdiff, extract_dts FROM {rows}";

/* The first version of each run stays, and lasts as long as the whole run did. Imported
 * versions all stay, since other systems may have their keys. */
static const char MERGE_VERSIONS[] =
    "WITH marked AS (\n"
    "    SELECT {sk} AS _sk, {hk} AS _hk, valid_from, valid_to, batch_id,\n"
    "           ({hd2} = lag({hd2}) OVER w AND valid_from = lag(valid_to) OVER w\n"
    "            AND valid_from > {import_end}) IS TRUE AS _same\n"
    "      FROM {table} WINDOW w AS (PARTITION BY {hk} ORDER BY valid_from)),\n"
    "runs AS (\n"
    "    SELECT *, count(*) FILTER (WHERE NOT _same) OVER (PARTITION BY _hk ORDER BY valid_from) AS _run\n"
    "      FROM marked),\n"
    "merged AS (\n"
    "    SELECT min(_sk) FILTER (WHERE NOT _same) AS _sk, max(valid_to) AS _until\n"
    "      FROM runs GROUP BY _hk, _run HAVING count(*) > 1),\n"
    "dropped AS (DELETE FROM {table} c USING marked v WHERE v._same AND c.{sk} = v._sk)\n"
    "UPDATE {table} c SET valid_to = v._until, is_current = v._until = {open_end}\n"
    "  FROM merged v WHERE c.{sk} = v._sk";

static void bind_tables(const saved_target *t, saved_part *p)
{
    const table *own = &t->tables.items[0];
    sql_bind_sql(p->q, "own", own->quoted);
    sql_bind_sql(p->q, "before_images",
                 table_auxiliary_name(t->a, t->w->model, t->target, BEFORE_IMAGES_SUFFIX));
    sql_bind_template(p->q, "rows", ROWS_BACK_THEN);
    for (size_t i = 0; i < t->target->payload_count; i++)
        sql_bind_name(p->q, i == PAYLOAD_VERSIONED ? "hd2" : "hd1", t->target->payloads[i].name);
    sql_bind_list(p->q, "all_columns", own->columns, (names){0});
    sql_bind_list(p->q, "key", t->target->key_columns, (names){0});
}

static void add_hash_key(saved_target *t, saved_part *p, const char *column, names parts,
                         size_t key)
{
    const saved_hash_key hash_key = {.column = column,
                                     .stored = arena_printf(t->a, "s.%s", sql_quote(t->a, column)),
                                     .parts = parts};
    saved_add_hash_key(t, p, hash_key, t->target->feeds[0], key, 0);
}

static void name_own_key(saved_target *t, saved_part *p)
{
    if (target_ops_of(t->target)->has_surrogate_key)
        *ARENA_PUSH(t->a, p->keys, p->key_count) =
            (baseline_key){t->target->table, t->target->key_columns, true};
}

/* A lookup's columns may be part of the fact's key, and so of its event log. */
static void name_lookups(saved_target *t, saved_part *p)
{
    for (size_t i = 0; i < t->target->lookup_count; i++) {
        const fact_lookup *lookup = &t->target->lookups[i];
        bool is_saved = true;
        for (size_t c = 0; c < lookup->columns.count; c++)
            is_saved &= saved_column_index(p, lookup->columns.items[c]) != NOT_FOUND;
        if (is_saved)
            *ARENA_PUSH(t->a, p->keys, p->key_count) =
                (baseline_key){lookup->dimension->table, lookup->columns, false};
    }
}

static void add_event_log(saved_target *t, const char *versions)
{
    const saved_part *rows = &t->parts[0];
    const names key = t->target->key_columns;
    saved_part *p = saved_add_event_log(t, versions);
    if (!p)
        return;
    for (size_t i = 0; i < key.count; i++) {
        saved_column c = rows->columns[saved_column_index(rows, key.items[i])];
        c.value = arena_printf(t->a, "p.%s", sql_quote(t->a, key.items[i]));
        *ARENA_PUSH(t->a, p->columns, p->column_count) = c;
    }
    add_hash_key(t, p, "_hk", key, t->target->feeds[0]->key);
    name_own_key(t, p);
    name_lookups(t, p);
    bind_tables(t, p);
    p->from = EVENTS;
    saved_end_event_log(t, p);
}

static saved_part *add_rows(saved_target *t)
{
    saved_part *p = saved_add_rows(t);
    add_hash_key(t, p, t->target->hash_key, t->target->key_columns, t->target->feeds[0]->key);
    name_own_key(t, p);
    name_lookups(t, p);
    bind_tables(t, p);
    p->from = ROWS_BACK_THEN;
    return p;
}

/* A later batch may have closed a version without hashing it anew, so its batch_id does not tell
 * which columns its hashdiffs cover. */
void saved_dimension(saved_target *t)
{
    static const char *const HASHED_BY[] = {
        [PAYLOAD_VERSIONED] = "_type2_batch", [PAYLOAD_OVERWRITTEN] = "_type1_batch"};
    const target *own = t->target;
    saved_part *p = add_rows(t);
    for (size_t i = 0; i < COUNT_OF(HASHED_BY); i++) {
        saved_add_column(t, p, HASHED_BY[i], "NULL");
        p->hashdiffs[p->hashdiff_count++] = (saved_hashdiff){.column = own->payloads[i].name,
                                                             .payload = i,
                                                             .hashed_by = HASHED_BY[i],
                                                             .absent_if = "is_inferred",
                                                             .absent_is_null = true};
    }
    sql_bind_name(p->q, "sk", mart_key_column(t->a, own->name));
    t->merge = MERGE_VERSIONS;
    add_event_log(t, DIMENSION_VERSIONS);
}

void saved_fact(saved_target *t)
{
    const target *own = t->target;
    saved_part *p = add_rows(t);
    for (size_t i = 0; i < own->lookup_count; i++)
        add_hash_key(t, p, target_member_column(t->a, &own->lookups[i]), own->lookups[i].columns,
                     own->feeds[0]->refs[i]);
    p->hashdiffs[p->hashdiff_count++] = (saved_hashdiff){.column = "hashdiff"};
    add_event_log(t, FACT_VERSIONS);
}
