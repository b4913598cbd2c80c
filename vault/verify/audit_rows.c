/* What a target's rows must be to each other and to the rows that they point at. */
#include "common/db/citus.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const char ORPHANS[] =
    "SELECT {pointer} || ' ' || s.{first}::text FROM {table} s\n"
    " WHERE NOT EXISTS (SELECT FROM {other} o WHERE {&pairs:s.% = o.@})";

/* On a cluster, for tables that are not spread alike. */
static const char FAR_ORPHANS[] =
    "SELECT {pointer} || ' ' || {first}::text\n"
    "  FROM (SELECT DISTINCT {pairs} FROM {table} EXCEPT SELECT {pairs:@} FROM {other}) s";

static const char NO_GHOST[] =
    "SELECT 'batch 0' FROM {table} WHERE {hk} = {ghost} AND batch_id = 0 AND {is_unknown}\n"
    "HAVING count(*) = 0";

static const char VERSIONS[] =
    "(SELECT {hk}, is_deleted, lag(is_deleted) OVER w AS _was_deleted,\n"
    "        hashdiff = lag(hashdiff) OVER w AS _same\n"
    "   FROM {table} WHERE {leads_set} WINDOW w AS (PARTITION BY {hk} ORDER BY load_dts))";

static const audit_rule SATELLITE_RULES[] = {
    {"versions", "a row equals the one before it",
     "SELECT " AUDIT_KEY " FROM {versions} s WHERE _same AND is_deleted = _was_deleted"},
    {"versions", "a key's first row is a delete",
     "SELECT " AUDIT_KEY " FROM {versions} s WHERE is_deleted AND _was_deleted IS NULL"},
};

static const audit_rule ONE_TIE = {
    "ties", "a driving key has two open ties at once",
    "SELECT " AUDIT_KEY
    "\n"
    "  FROM (SELECT {hk}, is_deleted,\n"
    "               sum(CASE WHEN is_deleted THEN -1 ELSE 1 END)\n"
    "               OVER (PARTITION BY {driving:p.%} ORDER BY s.load_dts) AS _open\n"
    "          FROM {table} s JOIN {parent} p USING ({hk})) s\n"
    " WHERE _open > 1 AND NOT is_deleted"};

/* The type 1 hashdiffs stand for the values, which are checked against them. */
static const audit_rule DIMENSION_RULES[] = {
    {"versions", "versions of a member overlap",
     "SELECT " AUDIT_KEY "\n"
     "  FROM (SELECT {hk}, valid_to > lead(valid_from) OVER w AS _overlaps FROM {table}\n"
     "        WINDOW w AS (PARTITION BY {hk} ORDER BY valid_from)) s WHERE _overlaps"},
    {"versions", "a version has no length",
     "SELECT " AUDIT_KEY " FROM {table} WHERE (valid_from < valid_to) IS NOT TRUE"},
    {"versions", "a member has more than one current version",
     "SELECT " AUDIT_KEY " FROM {table} WHERE is_current GROUP BY {hk} HAVING count(*) > 1"},
    {"versions", "is_current disagrees with valid_to",
     "SELECT " AUDIT_KEY " FROM {table} WHERE is_current IS DISTINCT FROM (valid_to = {open_end})"},
    {"versions", "versions of a member differ in type 1 values",
     "SELECT " AUDIT_KEY " FROM {table} GROUP BY {hk}\n"
     "HAVING min({hd1}::text COLLATE \"C\") <> max({hd1}::text COLLATE \"C\")"},
};

/* A fact belongs to the last version that began by its time, or else to the member's first. */
static const char MISPOINTED[] =
    "SELECT " AUDIT_KEY
    " FROM {table} s\n"
    "  LEFT JOIN (SELECT {other_hk} AS _hk, {other_sk} AS _sk, lag(valid_from) OVER w AS _before,\n"
    "                    valid_from AS _from, lead(valid_from) OVER w AS _until\n"
    "               FROM {other} WINDOW w AS (PARTITION BY {other_hk} ORDER BY valid_from)) d\n"
    "    ON d._hk = s.{member} AND (d._before IS NULL OR {as_of} >= d._from)\n"
    "                          AND (d._until IS NULL OR {as_of} < d._until)\n"
    " WHERE s.{sk} IS DISTINCT FROM coalesce(d._sk, 0)";

/* `columns` of the audited table name a row of `other` by its `other_columns`. */
static bool audit_pointers(const audit *u, names columns, const target *other, names other_columns,
                           dv_error *err)
{
    names quoted = {0};
    for (size_t i = 0; i < other_columns.count; i++)
        names_add(u->a, &quoted, sql_quote(u->a, other_columns.items[i]));
    const bool far = !citus_traits(u->w->model)->joins_any_columns &&
                     other->kind != TARGET_DIMENSION &&
                     !text_equal(columns.items[0], u->target->hash_key);
    sql *q = sql_new(u->a, u->q);
    sql_bind_table(q, "other", other->schema, other->table);
    sql_bind_list(q, "pairs", columns, quoted);
    sql_bind_name(q, "first", columns.items[0]);
    sql_bind_literal(q, "pointer", columns.items[0]);
    const audit_rule rule = {"orphans",
                             arena_printf(u->a, "rows point at no row of %s", other->table),
                             far ? FAR_ORPHANS : ORPHANS};
    return audit_apply(u, q, rule, err);
}

static bool audit_pointer(const audit *u, const char *column, const target *other, dv_error *err)
{
    const char *key =
        other->kind == TARGET_DIMENSION ? mart_key_column(u->a, other->name) : other->hash_key;
    return audit_pointers(u, (names){&column, 1}, other, (names){&key, 1}, err);
}

static bool audit_ghost(const audit *u, dv_error *err)
{
    const bool dimension = u->target->kind == TARGET_DIMENSION;
    sql_bind_name(u->q, "sk", mart_key_column(u->a, u->target->name));
    sql_bind_template(u->q, "is_unknown", dimension ? "{sk} = 0" : "true");
    const audit_rule rule = {
        "ghosts", dimension ? "the unknown member is missing" : "the ghost row is missing",
        NO_GHOST};
    return audit_apply(u, u->q, rule, err);
}

static bool audit_satellite(const audit *u, dv_error *err)
{
    const target *t = u->target;
    names driving = {0};
    for (size_t i = 0; i < t->parent->driving_roles.count; i++)
        names_add(u->a, &driving, arena_printf(u->a, "hk_%s", t->parent->driving_roles.items[i]));
    sql_bind_list(u->q, "driving", driving, (names){0});
    sql_bind_table(u->q, "parent", t->parent->schema, t->parent->table);
    sql_bind_sql(u->q, "leads_set", t->multi_active ? "sub_sequence = 1" : "true");
    sql_bind_template(u->q, "versions", VERSIONS);
    return audit_pointer(u, t->hash_key, t->parent, err) &&
           audit_apply_all(u, SATELLITE_RULES, COUNT_OF(SATELLITE_RULES), err) &&
           (t->feeds[0]->driving_key == NOT_FOUND || audit_apply(u, u->q, ONE_TIE, err));
}

static bool audit_lookup(const audit *u, const fact_lookup *lookup, dv_error *err)
{
    const target *dimension = lookup->dimension;
    const char *pointer = mart_key_column(u->a, lookup->name);
    sql *q = sql_new(u->a, u->q);
    sql_bind_table(q, "other", dimension->schema, dimension->table);
    sql_bind_name(q, "other_hk", dimension->hash_key);
    sql_bind_name(q, "other_sk", mart_key_column(u->a, dimension->name));
    sql_bind_name(q, "member", arena_printf(u->a, "_hk_%s", lookup->name));
    sql_bind_name(q, "sk", pointer);
    sql_bind_name(q, "at", lookup->at ? lookup->at : "extract_dts");
    sql_bind_template(q, "as_of", "coalesce(s.{at}::timestamptz, s.extract_dts)");
    const audit_rule rule = {
        "lookups", arena_printf(u->a, "%s is not the version of the fact's time", pointer),
        MISPOINTED};
    return audit_pointer(u, pointer, dimension, err) && audit_apply(u, q, rule, err);
}

/* Behind its key and date, a pit has two columns for each satellite and a bridge for each hop. */
static bool audit_snapshot_pointers(const audit *u, dv_error *err)
{
    const target *t = u->target;
    const char **pair = target_tables(u->a, u->w->model, t, (names){0}).items[0].columns.items + 2;
    const char *version[] = {t->hash_key, "load_dts"};
    bool ok = audit_pointer(u, t->hash_key, t->parent, err);
    for (size_t i = 0; ok && i < t->satellite_count; i++, pair += 2)
        ok = audit_pointers(u, (names){pair, 2}, t->satellites[i], (names){version, 2}, err);
    for (size_t i = 0; ok && i < t->hop_count; i++, pair += 2) {
        const bridge_hop *hop = &t->hops[i];
        ok = audit_pointer(u, pair[0], hop->link, err) &&
             audit_pointer(u, pair[1], hop->link->roles[hop->to_role].hub, err);
    }
    return ok;
}

bool audit_rows(const audit *u, dv_error *err)
{
    const target *t = u->target;
    bool ok = t->kind > TARGET_DIMENSION || audit_ghost(u, err);
    for (size_t i = 0; ok && i < t->role_count; i++)
        ok = audit_pointer(u, arena_printf(u->a, "hk_%s", t->roles[i].name), t->roles[i].hub, err);
    for (size_t i = 0; ok && i < t->lookup_count; i++)
        ok = audit_lookup(u, &t->lookups[i], err);
    if (!ok)
        return false;
    switch (t->kind) {
    case TARGET_SATELLITE:
        return audit_satellite(u, err);
    case TARGET_DIMENSION:
        sql_bind_name(u->q, "hd1", t->payloads[PAYLOAD_OVERWRITTEN].name);
        return audit_apply_all(u, DIMENSION_RULES, COUNT_OF(DIMENSION_RULES), err);
    case TARGET_PIT:
    case TARGET_BRIDGE:
        return audit_snapshot_pointers(u, err) && audit_snapshots(u, err);
    default:
        return true;
    }
}
