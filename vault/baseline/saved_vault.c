/* What hubs, links and satellites save. A row's business key is joined to it from the hubs. */
#include "common/db/citus.h"
#include "vault/baseline/saved_target.h"
#include "vault/target/first_seen.h"
#include "vault/target/target_ops.h"

static const char INSERT_SPELLINGS[] =
    "INSERT INTO {table} (_hk, _spelled, record_source, batch_id)\n"
    "SELECT _hk, ARRAY[{spelling}], record_source, batch_id FROM {restored}";

/* Each row arrives with its own hashdiff, and is given that of its set. */
static const char INSERT_SETS[] =
    "INSERT INTO {table} (hashdiff, sub_sequence, {others})\n"
    "SELECT CASE WHEN is_deleted THEN {ghost}\n"
    "            ELSE substr(sha256(string_agg(hashdiff, '') OVER whole), 1, {hash_size}) END,\n"
    "       row_number() OVER w, {others}\n"
    "  FROM (SELECT DISTINCT ON ({hk}, load_dts, hashdiff) * FROM {restored}\n"
    "         ORDER BY {hk}, load_dts, hashdiff, sub_sequence) r\n"
    "WINDOW w AS (PARTITION BY {hk}, load_dts ORDER BY hashdiff),\n"
    "       whole AS (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)";

/* A driving key's history follows from the relationships that it opened and closed. */
static const char INSERT_RELATIONSHIPS[] =
    "INSERT INTO {table} ({others}, hashdiff) SELECT {others}, hashdiff FROM {restored};\n"
    "INSERT INTO {relationships} (_hk, load_dts, _hd, batch_id)\n"
    "SELECT DISTINCT ON (_driving, load_dts)\n"
    "       _driving, load_dts, CASE WHEN NOT is_deleted THEN {hk} END, batch_id\n"
    "  FROM {restored} ORDER BY _driving, load_dts, is_deleted";

static const char DRIVING_KEY_EVENTS[] =
    "{events} s\n"
    "  LEFT JOIN (SELECT DISTINCT ON (_hk) _hk, _hd FROM {relationships} WHERE _hd IS NOT NULL) r\n"
    "    ON r._hk = s._hk{joins}\n"
    " WHERE s.batch_id = ANY ({pruned})";

static const char VERSIONS[] =
    "SELECT DISTINCT {hk}, hashdiff, load_dts FROM {own}\n"
    " WHERE NOT is_deleted AND batch_id = ANY ({pruned})";

static const char RELATIONSHIP_VERSIONS[] =
    "SELECT _hk, _hd, load_dts FROM {relationships} WHERE batch_id = ANY ({pruned})";

static const char MERGE_VERSIONS[] =
    "DELETE FROM {table} c\n"
    " USING (SELECT {hk}, load_dts,\n"
    "               hashdiff = lag(hashdiff) OVER w AND is_deleted = lag(is_deleted) OVER w AS _same\n"
    "          FROM {table} WHERE {sequence} = 1 WINDOW w AS (PARTITION BY {hk} ORDER BY load_dts)) v\n"
    " WHERE v._same AND c.{hk} = v.{hk} AND c.load_dts = v.load_dts";

static const char *column_of(const saved_target *t, const char *alias, const char *column)
{
    return arena_printf(t->a, "%s.%s", alias, sql_quote(t->a, column));
}

/* An outer join, so that a row without its parent is noticed. On a cluster a table that is joined
 * by another key lives elsewhere, and OFFSET makes Citus fetch it first. */
static void join(const saved_target *t, buffer *joins, const target *other, const char *alias,
                 const char *key, bool is_far)
{
    const char *rows = sql_quote_table(t->a, other->schema, other->table);
    if (is_far && !citus_traits(t->w->model)->joins_any_columns)
        rows = arena_printf(t->a, "(SELECT * FROM %s OFFSET 0)", rows);
    buffer_printf(joins, "\n  LEFT JOIN %s %s ON %s = %s", rows, alias,
                  column_of(t, alias, other->hash_key), key);
}

static void give_hub_key_type(saved_column *c, const target *hub, size_t part)
{
    const feed *first = hub->feeds[0];
    c->is_hub_key = true;
    c->source = first->source;
    c->source_column = first->source->keys[first->key].parts[part].column;
    c->type = model_type(c->source, c->source_column);
    for (size_t i = 0; i < hub->feed_count; i++) {
        const feed *f = hub->feeds[i];
        for (size_t r = 0; r < f->ref_count; r++)
            c->has_two_types |=
                model_type(f->source, f->source->keys[f->refs[r]].parts[part].column) != c->type;
    }
    if (c->has_two_types)
        c->type = TYPE_TEXT;
}

/* Adds the key of the hub's row `alias`, and gives the names of its columns. */
static names add_hub_key(saved_target *t, saved_part *p, const target *hub, const char *role,
                         const char *alias, bool is_own)
{
    names added = {0};
    for (size_t i = 0; i < hub->key_columns.count; i++) {
        const char *column = hub->key_columns.items[i];
        names_add(t->a, &added, arena_printf(t->a, "%s.%s", role, column));
        give_hub_key_type(saved_add_column(t, p, added.items[i], column_of(t, alias, column)), hub,
                          i);
    }
    *ARENA_PUSH(t->a, p->keys, p->key_count) = (baseline_key){hub->table, added, is_own};
    return added;
}

/* The same for a role of the link's row `alias`. */
static names add_role_key(saved_target *t, saved_part *p, buffer *joins, const link_role *role,
                          const char *alias)
{
    const char *hub_alias = sql_quote(t->a, arena_printf(t->a, "_%s", role->name));
    join(t, joins, role->hub, hub_alias, column_of(t, alias, target_role_column(t->a, role->name)),
         true);
    return add_hub_key(t, p, role->hub, role->name, hub_alias, false);
}

/* Adds the key of the link's row `alias`, and gives its parts. That row is `s` only in the link's
 * own table, which also gets its roles' hash keys back. */
static names add_link_key(saved_target *t, saved_part *p, buffer *joins, const target *link,
                          const char *alias)
{
    const bool is_own_table = text_equal(alias, "s");
    const feed *f = link->feeds[0];
    names parts = {0};
    for (const link_role *role = link->roles; role < link->roles + link->role_count; role++) {
        const char *column = target_role_column(t->a, role->name);
        const saved_hash_key key = {.column = column,
                                    .stored = column_of(t, alias, column),
                                    .parts = add_role_key(t, p, joins, role, alias)};
        if (is_own_table)
            saved_add_hash_key(t, p, key, f, f->key, parts.count);
        parts = names_union(t->a, parts, key.parts);
    }
    for (size_t i = 0; i < link->key_columns.count; i++) {
        const char *column = link->key_columns.items[i];
        names_add(t->a, &parts, is_own_table ? column : arena_printf(t->a, "_child.%s", column));
        if (is_own_table)
            continue;
        saved_column *c =
            saved_add_column(t, p, parts.items[parts.count - 1], column_of(t, alias, column));
        c->source = f->source;
        c->source_column = column;
        c->type = model_type(f->source, column);
    }
    return parts;
}

/* Saves the business key of a hub or link in place of the hash key in `column`. */
static void add_parent_key(saved_target *t, saved_part *p, const target *parent, const char *column)
{
    buffer joins = {0};
    saved_hash_key key = {.column = column, .stored = column_of(t, "s", column)};
    join(t, &joins, parent, "p", key.stored, false);
    key.parts = parent->role_count > 0 ? add_link_key(t, p, &joins, parent, "p")
                                       : add_hub_key(t, p, parent, parent->name, "p", true);
    saved_add_hash_key(t, p, key, parent->feeds[0], parent->feeds[0]->key, 0);
    sql_bind_sql(p->q, "joins", buffer_finish(&joins, t->a));
}

static void add_own_hash_key(saved_target *t, saved_part *p, const char *column, names parts)
{
    const feed *f = t->target->feeds[0];
    const saved_hash_key key = {
        .column = column, .stored = column_of(t, "s", column), .parts = parts};
    saved_add_hash_key(t, p, key, f, f->key, 0);
}

static void add_first_seen(saved_target *t)
{
    saved_part *p = saved_add_auxiliary(t, FIRST_SEEN_SUFFIX);
    if (!p)
        return;
    add_parent_key(t, p, t->target, "_hk");
    saved_add_column(t, p, "record_source", NULL);
    saved_add_column(t, p, "batch_id", NULL);
}

static void add_spellings(saved_target *t)
{
    const target *hub = t->target;
    saved_part *p = saved_add_auxiliary(t, SPELLINGS_SUFFIX);
    if (!p)
        return;
    add_own_hash_key(t, p, "_hk", add_hub_key(t, p, hub, hub->name, "s", true));
    for (size_t i = 0; i < hub->key_columns.count; i++) {
        p->columns[i].value = arena_printf(t->a, "s._spelled[%zu]", i + 1);
        p->columns[i].column = hub->key_columns.items[i];
    }
    saved_add_column(t, p, "record_source", NULL);
    saved_add_column(t, p, "batch_id", NULL);
    sql_bind_list(p->q, "spelling", hub->key_columns, (names){0});
    p->insert = INSERT_SPELLINGS;
}

void saved_hub(saved_target *t)
{
    const target *hub = t->target;
    saved_part *p = saved_add_rows(t);
    const size_t first = p->column_count;
    add_own_hash_key(t, p, hub->hash_key, add_hub_key(t, p, hub, hub->name, "s", true));
    for (size_t i = 0; i < hub->key_columns.count; i++)
        p->columns[first + i].column = hub->key_columns.items[i];
    add_spellings(t);
    add_first_seen(t);
}

void saved_link(saved_target *t)
{
    saved_part *p = saved_add_rows(t);
    buffer joins = {0};
    add_own_hash_key(t, p, t->target->hash_key, add_link_key(t, p, &joins, t->target, "s"));
    sql_bind_sql(p->q, "joins", buffer_finish(&joins, t->a));
    if (t->target->payload_count > 0)
        p->hashdiffs[p->hashdiff_count++] = (saved_hashdiff){.column = "hashdiff"};
    add_first_seen(t);
}

static void bind_relationships(const saved_target *t, saved_part *p)
{
    sql_bind_sql(p->q, "relationships",
                 table_auxiliary_name(t->a, t->w->model, t->target, RELATIONSHIPS_SUFFIX));
}

/* The part has the keys of the link's roles, in their order. */
static void restore_relationships(saved_target *t, saved_part *p)
{
    const target *link = t->target->parent;
    const feed *f = t->target->feeds[0];
    saved_hash_key driving = {.column = "_driving"};
    for (size_t i = 0; i < link->role_count; i++)
        if (names_have(link->driving_roles, link->roles[i].name))
            driving.parts = names_union(t->a, driving.parts, p->keys[i].columns);
    saved_add_hash_key(t, p, driving, f, f->driving_key, 0);
    bind_relationships(t, p);
    p->insert = INSERT_RELATIONSHIPS;
}

static void add_driving_key(saved_target *t, saved_part *log)
{
    const target *link = t->target->parent;
    const feed *f = t->target->feeds[0];
    saved_hash_key key = {.column = "_hk", .stored = "s._hk"};
    buffer joins = {0};
    join(t, &joins, link, "p", "r._hd", true);
    for (const link_role *role = link->roles; role < link->roles + link->role_count; role++)
        if (names_have(link->driving_roles, role->name))
            key.parts = names_union(t->a, key.parts, add_role_key(t, log, &joins, role, "p"));
    saved_add_hash_key(t, log, key, f, f->driving_key, 0);
    sql_bind_sql(log->q, "joins", buffer_finish(&joins, t->a));
    bind_relationships(t, log);
    log->from = DRIVING_KEY_EVENTS;
}

void saved_satellite(saved_target *t)
{
    const target *own = t->target;
    const bool is_driven = own->feeds[0]->driving_key != NOT_FOUND;
    saved_part *p = saved_add_rows(t);
    add_parent_key(t, p, own->parent, own->hash_key);
    p->hashdiffs[p->hashdiff_count++] =
        (saved_hashdiff){.column = "hashdiff",
                         .payload = own->payload_count > 0 ? 0 : NOT_FOUND,
                         .absent_if = "is_deleted"};

    const char *computed[] = {"hashdiff", "sub_sequence"};
    sql_bind_list(
        p->q, "others",
        names_without(t->a, p->table->columns, (names){computed, own->multi_active ? 2 : 1}),
        (names){0});
    sql_bind_sql(p->q, "sequence", own->multi_active ? "sub_sequence" : "1");
    t->merge = MERGE_VERSIONS;
    if (own->multi_active)
        p->insert = INSERT_SETS;
    if (is_driven)
        restore_relationships(t, p);

    saved_part *log = saved_add_event_log(t, is_driven ? RELATIONSHIP_VERSIONS : VERSIONS);
    if (!log)
        return;
    if (is_driven)
        add_driving_key(t, log);
    else
        add_parent_key(t, log, own->parent, "_hk");
    saved_end_event_log(t, log);
}
