#include "vault/target/first_seen.h"

#include "vault/load/diff.h"

static const char STORED[] = "(SELECT {hk} AS _hk, record_source, batch_id FROM {table})";

static const char STORED_AND_SEEN[] =
    "(SELECT {hk} AS _hk, record_source, batch_id FROM {table}\n"
    "  UNION ALL SELECT _hk, record_source, batch_id FROM {seen})";

static const char SEEN_BY_SOURCE[] = "(SELECT _hk FROM {seen} WHERE record_source = {source})";

static const char NEWLY_SEEN[] =
    "SELECT v._hk FROM {delivered} v {join_stored} {join_seen}\n"
    " WHERE h.record_source <> {source} AND s._hk IS NULL";

static bool reads_keys(const target *snapshots, const target *t)
{
    for (size_t i = 0; i < snapshots->hop_count; i++)
        if (snapshots->hops[i].link == t)
            return true;
    return (snapshots->kind == TARGET_PIT || snapshots->kind == TARGET_BRIDGE) &&
           snapshots->parent == t;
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
    return is_kept(m, t) ? table_auxiliary_name(a, m, t, "seen") : NULL;
}

void first_seen_shape(arena *a, const model *m, const target *t, tables *list)
{
    if (!is_kept(m, t))
        return;
    table *seen = table_auxiliary(a, list, m, t, "seen", TABLE_HISTORY);
    table_column(a, seen, "_hk", "bytea", NULL);
    table_column(a, seen, "record_source", value_sql_type(TYPE_TEXT), NULL);
    table_column(a, seen, "batch_id", "bigint", NULL);
    names_add(a, &seen->key, "_hk");
    names_add(a, &seen->key, "record_source");
}

/* A row that the cut leaves out was in the source's batch before, which has noted its keys. */
bool first_seen_diff(task *t, dv_error *err)
{
    if (t->state.written == 0 || !is_kept(t->job->w->model, t->target))
        return true;
    sql_bind_sql(t->q, "seen", t->tables.items[t->tables.count - 1].quoted);
    diff_bind_join(t, "join_stored", STORED, "h", err);
    diff_bind_join(t, "join_seen", SEEN_BY_SOURCE, "s", err);
    t->newly_seen = task_scratch(t, t->q, "newly_seen", NEWLY_SEEN, t->spread, DB_NO_ARGS, err);
    return t->newly_seen >= 0;
}

bool first_seen_apply(task *t, dv_error *err)
{
    const insertion keys = {.into = &t->tables.items[t->tables.count - 1],
                            .columns = "_hk",
                            .select = "TABLE {newly_seen}",
                            .stamps = STAMP_SOURCE | STAMP_BATCH,
                            .about = t->newly_seen,
                            .committed = true};
    return bulk_insert(t, t->q, keys, err) >= 0;
}

const char *first_seen_relation(arena *a, const target *t, const char *seen, dv_error *err)
{
    sql *q = sql_new(a, NULL);
    sql_bind_table(q, "table", t->schema, t->table);
    sql_bind_name(q, "hk", t->hash_key);
    if (!seen)
        return sql_render(q, STORED, err);
    sql_bind_sql(q, "seen", seen);
    return sql_render(q, STORED_AND_SEEN, err);
}
