/* Links: each combination of hubs once. A non-historized link also carries values, which never
 * change. */
#include "vault/baseline/saved_target.h"
#include "vault/diff/diff.h"
#include "vault/load/bulk_insert.h"
#include "vault/target/first_seen.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"
#include "vault/verify/states.h"

static const char CURRENT[] = "SELECT {hk} AS _hk, {ghost} AS _hd FROM {table}";
static const char CURRENT_WITH_VALUES[] = "SELECT {hk} AS _hk, hashdiff AS _hd FROM {table}";

static const char SPELLINGS[] =
    "SELECT {hk} AS _hk, {spelling} AS _spelled FROM {table}\n"
    " WHERE NOT batch_id = ANY ({batches_of_others})";

static const char UPDATES[] =
    "SELECT r._line, {reason}::text AS reason\n"
    "  FROM {keyed} r JOIN {changes} v ON v._hk = r._hk\n"
    " WHERE v._before IS NOT NULL";

static const char NEW_LINKS[] = "SELECT _hk{,values} FROM {changes} v";
static const char NEW_LINKS_WITH_VALUES[] = "SELECT _hk{,values}, _hd FROM {changes} v";

static bool has_values(const target *link)
{
    return link->payload_count > 0;
}

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    table *link = table_own(a, out, t, TABLE_HISTORY);
    table_column(a, link, t->hash_key, "bytea", "{ghost}");
    for (size_t i = 0; i < t->role_count; i++)
        table_column(a, link, target_role_column(a, t->roles[i].name), "bytea", "{ghost}");
    table_source_columns(a, link, t->feeds[0]->source, t->key_columns);
    table_load_columns(a, link);
    if (has_values(t))
        table_column(a, link, "hashdiff", "bytea", "{ghost}");
    link->fixed_count = link->columns.count;
    table_source_columns(a, link, t->feeds[0]->source, stored);
    names_add(a, &link->key, t->hash_key);
    first_seen_shape(a, m, t, out);
}

static bool reject_updates(task *t, dv_error *err)
{
    if (!diff_count(t, err))
        return false;
    if (t->change.updated == 0)
        return true;
    sql *q = sql_new(t->a, t->q);
    sql_bind_literal(q, "reason",
                     arena_printf(t->a, "has a key that non-historized %s holds with other values",
                                  t->target->table));
    return diff_reject(t, QUERY(q, UPDATES, t->diff.keyed, t->diff.changes), err);
}

/* The diff's `own` is the relation from first_seen_diff. */
static bool diff(task *t, dv_error *err)
{
    const target *link = t->target;
    diff_spec spec = {.q = t->q,
                      .key = t->feed->key,
                      .hashdiff = has_values(link) ? sql_quote(t->a, link->payloads[0].name) : NULL,
                      .current = has_values(link) ? CURRENT_WITH_VALUES : CURRENT,
                      .spellings = link->key_columns.count > 0 ? SPELLINGS : NULL,
                      .has_lower_case = !t->job->key_summaries[t->feed->key].unfolded};
    for (size_t i = 0; i < link->role_count; i++)
        if (!row_values_add_hash_key(t, &spec.values, target_role_column(t->a, link->roles[i].name),
                                     t->feed->refs[i], err))
            return false;
    row_values_add_key(t, &spec.values);
    row_values_add_columns(t, &spec.values, t->stored);
    const relation *newly_seen = NULL;
    if (!diff_rows(t, &spec, err) || !first_seen_diff(t, &newly_seen, err))
        return false;
    t->diff.own = newly_seen;
    return has_values(link) ? reject_updates(t, err) : true;
}

static bool apply(task *t, dv_error *err)
{
    insertion links = {.into = task_own_table(t),
                       .columns = "{hk}{,values}",
                       .select = QUERY(diff_bindings(t), NEW_LINKS, t->diff.changes),
                       .stamps = STAMP_LOAD_DTS | STAMP_SOURCE | STAMP_BATCH,
                       .expected_rows = t->diff.count,
                       .reads_committed = true};
    if (has_values(t->target)) {
        links.columns = "{hk}{,values}, hashdiff";
        links.select.template = NEW_LINKS_WITH_VALUES;
    }
    t->change.inserted = t->change.written = bulk_insert(t, links, err);
    if (t->change.written < 0)
        return false;
    return first_seen_apply(t, t->diff.own, err);
}

static bool audit_link(const audit *u, dv_error *err)
{
    const target *t = u->target;
    if (!audit_ghost_row(u, err))
        return false;
    for (size_t i = 0; i < t->role_count; i++)
        if (!audit_pointer(u, target_role_column(u->a, t->roles[i].name), t->roles[i].hub, err))
            return false;
    return true;
}

const target_ops LINK = {.section = "link",
                         .auxiliary_suffixes = {FIRST_SEEN_SUFFIX},
                         .rejects_updates = true,
                         .shape = shape,
                         .diff = diff,
                         .apply = apply,
                         .states = states_of_new_keys,
                         .list_saved = saved_link,
                         .audit = audit_link};
