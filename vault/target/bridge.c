/* Bridges: for each extract date, every path from a key of the first hub over the links that are
 * open at that date. A path that ends early goes on with ghost keys.
 *
 * Each hop makes two scratch tables: the link's open {relationships}, and the {path} so far. Both
 * are distributed by the key on which they are joined next, so that on a cluster that is local. */
#include "vault/target/first_seen.h"
#include "vault/target/snapshot.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const char START[] = "SELECT {hk} FROM {parent} WHERE batch_id = ANY ({batches}::bigint[])";

static const char START_IN_SHARED_HUB[] =
    "SELECT DISTINCT _hk AS {hk} FROM {seen_keys} k WHERE batch_id = ANY ({batches}::bigint[])";

/* For a link whose relationships never end, and whose own rows tell when each came. */
static const char ARRIVED_RELATIONSHIPS[] =
    "SELECT {from_hk} AS _from, {link_hk} AS _link, {to_hk} AS _to FROM {link} l\n"
    " WHERE {from_hk} <> {ghost} AND batch_id = ANY ({batches}::bigint[])";

static const char OPEN_RELATIONSHIPS[] =
    "SELECT {from_hk} AS _from, {link_hk} AS _link, {to_hk} AS _to FROM {link} l\n"
    " WHERE {from_hk} <> {ghost} AND EXISTS (SELECT FROM {open_keys} o WHERE o._hk = l.{link_hk})";

static const char LAST_STATES[] =
    "SELECT DISTINCT ON ({link_hk}) {link_hk} AS _hk, is_deleted\n"
    "  FROM {effectivity} WHERE batch_id = ANY ({batches}::bigint[])\n"
    " ORDER BY {link_hk}, load_dts DESC";

static const char OPEN_KEYS[] = "SELECT _hk FROM {last_states} e WHERE NOT is_deleted";

/* A source without an effectivity satellite never ends a relationship. */
static const char UNENDING_KEYS[] =
    "SELECT _hk FROM {seen_keys} k\n"
    " WHERE batch_id = ANY ({unending}::bigint[])";

static const char HOP[] =
    "SELECT p.*, coalesce(l._link, {ghost}) AS {link_column},\n"
    "       coalesce(l._to, {ghost}) AS {to_column}\n"
    "  FROM {path} p LEFT JOIN {relationships} l ON l._from = p.{from_column}";

static const char ROWS[] = "SELECT {hk}, {date}::timestamptz{,hops} FROM {path} p";

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    (void)m;
    (void)stored;
    table *own = snapshot_shape(a, t, out);
    for (size_t i = 0; i < t->hop_count; i++) {
        const target *link = t->hops[i].link;
        const char *next = target_role_column(a, link->roles[t->hops[i].to_role].name);
        table_column(a, own, link->hash_key, "bytea", NULL);
        table_column(a, own,
                     names_have(own->columns, next) ? arena_printf(a, "%s_%zu", next, i + 2) : next,
                     "bytea", NULL);
        names_add(a, &own->key, link->hash_key);
    }
    own->fixed_count = own->columns.count;
}

static const relation *define_seen_keys(const task *t, const target *of, dv_error *err)
{
    const char *seen = first_seen_table(t->a, t->job->w->model, of);
    return relation_define(t->a, "seen_keys", first_seen_select(t->a, of, seen), err);
}

/* The keys that any source of the link has open at {date}. */
static const relation *define_open_keys(const snapshot *s, sql *q, const target *link,
                                        effectivities ending, dv_error *err)
{
    const task *t = s->task;
    query_spec *selects = NULL;
    size_t count = 0;
    for (size_t i = 0; i < ending.count; i++) {
        sql_bind_table(q, "effectivity", ending.satellites[i]->schema, ending.satellites[i]->table);
        const relation *states = relation_define(t->a, arena_printf(t->a, "last_states%zu", i + 1),
                                                 PLAIN_QUERY(q, LAST_STATES), err);
        if (!states)
            return NULL;
        *ARENA_PUSH(t->a, selects, count) =
            QUERY(q, OPEN_KEYS, relation_alias(t->a, "last_states", states));
    }
    if (ending.sources.count < link->feed_count) {
        const relation *keys = define_seen_keys(t, link, err);
        if (!keys || !snapshot_bind_unending(s, q, ending.sources, err))
            return NULL;
        *ARENA_PUSH(t->a, selects, count) = QUERY(q, UNENDING_KEYS, keys);
    }
    return relation_union(t->a, "open_keys", selects, count, err);
}

static const relation *find_relationships(const snapshot *s, sql *q, const target *link,
                                          dv_error *err)
{
    const task *t = s->task;
    const model *m = t->job->w->model;
    const effectivities ending = target_effectivities(t->a, m, link);
    query_spec select = PLAIN_QUERY(q, ARRIVED_RELATIONSHIPS);
    if (ending.count > 0 || first_seen_table(t->a, m, link)) {
        const relation *open_keys = define_open_keys(s, q, link, ending, err);
        if (!open_keys)
            return NULL;
        select = QUERY(q, OPEN_RELATIONSHIPS, open_keys);
    }
    return task_scratch(t, "relationships", select, "_from", DB_NO_ARGS, err);
}

static const relation *walk_hop(const snapshot *s, const relation *path, size_t index,
                                dv_error *err)
{
    const task *t = s->task;
    const hop_columns columns = snapshot_hop_columns(task_own_table(t), index);
    sql *q = sql_new(t->a, s->q);
    snapshot_bind_hop(t->a, q, &t->target->hops[index], columns);
    const relation *relationships = find_relationships(s, q, t->target->hops[index].link, err);
    if (!relationships)
        return NULL;
    return task_scratch(t, "path", QUERY(q, HOP, path, relationships), columns.to, DB_NO_ARGS, err);
}

static const relation *define_start(const snapshot *s, dv_error *err)
{
    const task *t = s->task;
    const target *hub = t->target->parent;
    if (!first_seen_table(t->a, t->job->w->model, hub)) {
        sql_bind_table(s->q, "parent", hub->schema, hub->table);
        return relation_define(t->a, "path", PLAIN_QUERY(s->q, START), err);
    }
    const relation *keys = define_seen_keys(t, hub, err);
    return keys ? relation_define(t->a, "path", QUERY(s->q, START_IN_SHARED_HUB, keys), err) : NULL;
}

static bool plan(const snapshot *s, query_spec *rows, dv_error *err)
{
    if (!snapshot_bind_batches(s, NULL, err))
        return false;
    const relation *path = define_start(s, err);
    for (size_t i = 0; path && i < s->task->target->hop_count; i++)
        path = walk_hop(s, path, i, err);
    sql_bind_list(s->q, "hops", snapshot_pointer_columns(task_own_table(s->task)), (names){0});
    *rows = QUERY(s->q, ROWS, path);
    return path != NULL;
}

static bool rederive(task *t, instant from, dv_error *err)
{
    return snapshot_refresh(t, from, plan, err);
}

static bool may_change_paths(const task *t)
{
    bool may = snapshot_has_new_rows(t, t->target->parent);
    for (size_t i = 0; i < t->target->hop_count; i++) {
        const target *link = t->target->hops[i].link;
        const effectivities ending = target_effectivities(t->a, t->job->w->model, link);
        may |= snapshot_has_new_rows(t, link);
        for (size_t e = 0; e < ending.count; e++)
            may |= snapshot_has_new_rows(t, ending.satellites[e]);
    }
    return may;
}

static bool apply(task *t, dv_error *err)
{
    if (may_change_paths(t))
        return rederive(t, t->job->batch->extract_dts, err);
    return snapshot_add_batch(t, plan, NULL, err);
}

static bool audit_bridge(const audit *u, dv_error *err)
{
    const target *t = u->target;
    const table own = target_tables(u->a, u->w->model, t, (names){0}).items[0];
    if (!audit_pointer(u, t->hash_key, t->parent, err))
        return false;
    for (size_t i = 0; i < t->hop_count; i++) {
        const bridge_hop *hop = &t->hops[i];
        const hop_columns columns = snapshot_hop_columns(&own, i);
        if (!audit_pointer(u, columns.link, hop->link, err) ||
            !audit_pointer(u, columns.to, hop->link->roles[hop->to_role].hub, err))
            return false;
    }
    return audit_bridge_snapshots(u, err);
}

const target_ops BRIDGE = {.section = "bridge",
                           .is_derived = true,
                           .has_parent_key = true,
                           .shape = shape,
                           .apply = apply,
                           .rederive = rederive,
                           .audit = audit_bridge};
