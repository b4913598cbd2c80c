/* Links: each combination of hubs once. A non-historized link also carries values, which never
 * change. */
#include "vault/load/diff.h"
#include "vault/target/first_seen.h"
#include "vault/target/target_ops.h"

static const char CURRENT[] = "(SELECT {hk} AS _hk, {stored_hashdiff} AS _hd FROM {table})";

static const char SPELLINGS[] =
    "(SELECT {hk} AS _hk, {spelled} AS _spelled FROM {table} WHERE record_source = {source})";

static const char REWRITES[] =
    "SELECT r._line, {reason}::text AS reason\n"
    "  FROM {keyed} r JOIN {changes} v ON v._hk = r._hk\n"
    " WHERE v._before IS NOT NULL";

static const char *role_column(arena *a, const link_role *role)
{
    return arena_printf(a, "hk_%s", role->name);
}

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    table *link = table_own(a, out, t, TABLE_HISTORY);
    table_column(a, link, t->hash_key, "bytea", "{ghost}");
    for (size_t i = 0; i < t->role_count; i++)
        table_column(a, link, role_column(a, &t->roles[i]), "bytea", "{ghost}");
    table_source_columns(a, link, t->feeds[0]->source, t->key_columns);
    table_load_columns(a, link);
    if (t->payload_count > 0)
        table_column(a, link, "hashdiff", "bytea", "{ghost}");
    link->fixed_count = link->columns.count;
    table_source_columns(a, link, t->feeds[0]->source, stored);
    names_add(a, &link->key, t->hash_key);
    first_seen_shape(a, m, t, out);
}

static bool diff(task *t, dv_error *err)
{
    const target *link = t->target;
    const bool has_values = link->payload_count > 0;
    diff_spec spec = {.key = t->feed->key,
                      .hashdiff = has_values ? "{staged_hashdiff}" : NULL,
                      .current = CURRENT,
                      .spelled = link->key_columns,
                      .spellings = link->key_columns.count > 0 ? SPELLINGS : NULL,
                      .folded = !t->job->census[t->feed->key].unfolded};
    for (size_t i = 0; i < link->role_count; i++)
        row_values_add(t->a, &spec.values, role_column(t->a, &link->roles[i]),
                       row_values_hash_key(t, t->feed->refs[i]));
    for (size_t i = 0; i < link->key_columns.count; i++)
        row_values_add(t->a, &spec.values, link->key_columns.items[i],
                       row_values_key_part(t, spec.key, link->key_columns.items[i], false));
    row_values_add_columns(t, &spec.values, t->stored);
    sql_bind_template(t->q, "stored_hashdiff", has_values ? "hashdiff" : "{ghost}");
    if (has_values)
        sql_bind_name(t->q, "staged_hashdiff", link->payloads[0].name);
    if (!diff_rows(t, &spec, err) || !first_seen_diff(t, err))
        return false;
    if (!has_values || t->direct)
        return true;
    sql_bind_literal(t->q, "reason",
                     arena_printf(t->a, "has a key that non-historized %s holds with other values",
                                  link->table));
    return diff_count(t, err) && (t->change.updated == 0 || diff_refuse(t, t->q, REWRITES, err));
}

static bool apply(task *t, dv_error *err)
{
    names hashdiff = {0};
    if (t->target->payload_count > 0)
        names_add(t->a, &hashdiff, "hashdiff");
    sql_bind_list(t->q, "if_values", hashdiff, (names){0});
    const insertion links = {.into = &t->tables.items[0],
                             .columns = "{hk}{,values}{,if_values}",
                             .select = "SELECT _hk{,values}{,if_values:_hd} FROM {changes} v",
                             .stamps = STAMP_LOAD_DTS | STAMP_SOURCE | STAMP_BATCH,
                             .about = t->changed,
                             .committed = true};
    t->change.inserted = t->change.written = bulk_insert(t, t->q, links, err);
    return t->change.written >= 0 && first_seen_apply(t, err);
}

const target_ops LINK = {.shape = shape, .diff = diff, .apply = apply};
