#include "vault/target/first_seen.h"

#include "vault/load/bulk_insert.h"
#include "vault/target/target_ops.h"

static const char STORED[] = "SELECT {hk} AS _hk, batch_id FROM {table}";

static const char STORED_AND_SEEN[] =
    "SELECT {hk} AS _hk, batch_id FROM {table}\n"
    "UNION ALL\n"
    "SELECT _hk, batch_id FROM {seen}";

static const char SEEN_BY_SOURCE[] = "SELECT _hk FROM {seen} WHERE record_source = {source}";

/* IS TRUE keeps a subquery a hashed filter, which cannot change the order of the joins. */
static const char NEWLY_SEEN[] =
    "SELECT _hk FROM {beside_seen} v\n"
    " WHERE (_first_batch = ANY ({batches_of_others})) IS TRUE AND _seen IS NULL";

static bool reads_keys(const target *reader, const target *t)
{
    for (size_t i = 0; i < reader->hop_count; i++)
        if (reader->hops[i].link == t)
            return true;
    return target_ops_of(reader)->is_derived && reader->parent == t;
}

static bool is_kept(const model *m, const target *t)
{
    for (size_t i = 0; t->feed_count > 1 && i < m->target_count; i++)
        if (reads_keys(&m->targets[i], t))
            return true;
    return false;
}

const char *first_seen_table(arena *a, const model *m, const target *t)
{
    return is_kept(m, t) ? table_auxiliary_name(a, m, t, FIRST_SEEN_SUFFIX) : NULL;
}

void first_seen_shape(arena *a, const model *m, const target *t, tables *list)
{
    if (!is_kept(m, t))
        return;
    table *seen = table_auxiliary(a, list, m, t, FIRST_SEEN_SUFFIX, TABLE_HISTORY);
    table_column(a, seen, "_hk", "bytea", NULL);
    table_column(a, seen, "record_source", value_sql_type(TYPE_TEXT), NULL);
    table_column(a, seen, "batch_id", "bigint", NULL);
    names_add(a, &seen->key, "_hk");
    names_add(a, &seen->key, "record_source");
}

/* The changed rows are enough: any other was in the source's last batch, which noted its keys. */
bool first_seen_diff(const task *t, const relation **newly_seen, dv_error *err)
{
    *newly_seen = NULL;
    const table *seen_table = task_auxiliary_table(t, FIRST_SEEN_SUFFIX);
    if (!seen_table || t->state.written == 0)
        return true;
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "seen", seen_table->quoted);
    const relation *stored = relation_define(t->a, "stored", PLAIN_QUERY(q, STORED), err);
    const relation *seen = relation_define(t->a, "seen", PLAIN_QUERY(q, SEEN_BY_SOURCE), err);
    if (!stored || !seen)
        return false;
    const relation *keys = task_lookup(t, "beside_stored", t->diff.delivered, stored,
                                       "c.batch_id AS _first_batch", err);
    if (!keys)
        return false;
    keys = task_lookup(t, "beside_seen", keys, seen, "c._hk AS _seen", err);
    if (!keys)
        return false;
    *newly_seen = task_scratch(t, "newly_seen", QUERY(q, NEWLY_SEEN, keys), t->distribution_column,
                               DB_NO_ARGS, err);
    return *newly_seen != NULL;
}

bool first_seen_apply(task *t, const relation *newly_seen, dv_error *err)
{
    if (!newly_seen)
        return true;
    const insertion keys = {.into = task_auxiliary_table(t, FIRST_SEEN_SUFFIX),
                            .columns = "_hk, record_source",
                            .select =
                                QUERY(t->q, "SELECT _hk, {source} FROM {newly_seen} v", newly_seen),
                            .stamps = STAMP_BATCH,
                            .expected_rows = newly_seen->rows,
                            .reads_committed = true};
    t->has_newly_seen = newly_seen->rows > 0;
    return bulk_insert(t, keys, err) >= 0;
}

query_spec first_seen_select(arena *a, const target *t, const char *seen)
{
    sql *q = sql_new(a, NULL);
    sql_bind_table(q, "table", t->schema, t->table);
    sql_bind_name(q, "hk", t->hash_key);
    sql_bind_sql(q, "seen", seen);
    return PLAIN_QUERY(q, seen ? STORED_AND_SEEN : STORED);
}
