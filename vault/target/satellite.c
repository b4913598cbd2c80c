/* Satellites: plain, multi-active and effectivity. Rows are only ever added.
 *
 * With a driving key, the thing that has versions is the driving key, and its value is its
 * relationship: the hash key of the link. So the diff's _hk is the driving key, and its _hd the
 * link. An auxiliary table keeps that history, and each change in it closes the old relationship
 * and opens the new one in the satellite. */
#include "vault/baseline/saved_target.h"
#include "vault/diff/diff.h"
#include "vault/load/bulk_insert.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"
#include "vault/verify/states.h"

static const char CURRENT[] =
    "SELECT DISTINCT ON ({hk}) {hk} AS _hk, CASE WHEN NOT is_deleted THEN hashdiff END AS _hd\n"
    "  FROM {table} ORDER BY {hk} DESC, load_dts DESC";

static const char CURRENT_SETS[] =
    "SELECT DISTINCT ON ({hk}) {hk} AS _hk, CASE WHEN NOT is_deleted THEN hashdiff END AS _hd,\n"
    "       sub_sequence AS _size\n"
    "  FROM {table} ORDER BY {hk} DESC, load_dts DESC, sub_sequence DESC";

static const char CURRENT_RELATIONSHIPS[] =
    "SELECT DISTINCT ON (_hk) _hk, _hd FROM {relationships} ORDER BY _hk DESC, load_dts DESC";

static const char ALL_NEW[] = "SELECT *, false AS _is_old FROM {all_keyed} v";
static const char OLD_AND_NEW[] =
    "SELECT *, (_order <= _newest) IS TRUE AS _is_old FROM {logged} v";

/* _in_force is the relationship of the key's last row so far that is no delete. An old event that
 * is sent again says nothing of what is in force when the new ones begin. */
static const char IN_FORCE[] =
    "WITH runs AS (\n"
    "    SELECT *, count(_hd) OVER (PARTITION BY _hk, _is_old ORDER BY _order) AS _run FROM {aged} v)\n"
    "SELECT *, first_value(_hd) OVER (PARTITION BY _hk, _is_old, _run ORDER BY _hd IS NULL) AS _in_force\n"
    "  FROM runs v";

/* A delete ends a relationship only if it names the one in force, or names none. */
static const char EFFECTIVE[] =
    "SELECT _hk, _hd, _order, _line{,values}{,logged_key} FROM {beside_current} v\n"
    " WHERE _hd IS NOT NULL OR _named IS NULL OR _named = coalesce(_in_force, _stored)";

/* In these, {timed} is the column load_dts if the source has order_by, and is otherwise empty. */

static const char NEW_VERSIONS[] =
    "SELECT _hk{,timed:@}, coalesce(_hd, {ghost}), _hd IS NULL{,stored} FROM {changes} v";

static const char SET_MEMBERS[] =
    "SELECT DISTINCT ON (_hk, _order, _hd) *,\n"
    "       dense_rank() OVER (PARTITION BY _hk, _order ORDER BY _hd) AS _rank\n"
    "  FROM {keyed} r ORDER BY _hk, _order, _hd, _line";

static const char NEW_SETS[] =
    "SELECT v._hk{,timed:@}, coalesce(v._hd, {ghost}), v._hd IS NULL,\n"
    "       coalesce(r._rank, 1)::integer{,stored:r.%}\n"
    "  FROM {changes} v LEFT JOIN {members} r\n"
    "    ON r._hk = v._hk AND r._order = v._order AND (r._hd IS NULL) = (v._hd IS NULL)";

static const char NEW_RELATIONSHIPS[] = "SELECT _hk{,timed:@}, _hd FROM {changes} v";

static const char OPENED_AND_CLOSED[] =
    "SELECT _hd{,timed:@}, {ghost}, false{,stored} FROM {changes} v WHERE _hd IS NOT NULL\n"
    "UNION ALL\n"
    "SELECT _before{,timed:@}, {ghost}, true{,stored} FROM {changes} v WHERE _before IS NOT NULL";

static bool is_driven(const target *t)
{
    return t->feeds[0]->driving_key != NOT_FOUND;
}

/* The time of an event is kept beside the payload, where it causes no version. */
static names with_order(arena *a, const target *t, names stored)
{
    return names_union(a, stored, t->feeds[0]->source->order_columns);
}

static void shape_relationships(arena *a, const model *m, const target *t, tables *out)
{
    table *history = table_auxiliary(a, out, m, t, RELATIONSHIPS_SUFFIX, TABLE_HISTORY);
    table_column(a, history, "_hk", "bytea", NULL);
    table_column(a, history, "load_dts", value_sql_type(TYPE_TIMESTAMP), NULL);
    table_column(a, history, "_hd", "bytea", NULL);
    table_column(a, history, "batch_id", "bigint", NULL);
    names_add(a, &history->key, "_hk");
    names_add(a, &history->key, "load_dts");
}

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    const char *time = value_sql_type(TYPE_TIMESTAMP);
    table *own = table_own(a, out, t, TABLE_HISTORY);
    table_column(a, own, t->hash_key, "bytea", "{ghost}");
    table_column(a, own, "load_dts", time, "{ghost_dts}");
    table_column(a, own, "hashdiff", "bytea", "{ghost}");
    table_column(a, own, "is_deleted", "boolean", "false");
    table_column(a, own, "extract_dts", time, "{ghost_dts}");
    table_column(a, own, "record_source", value_sql_type(TYPE_TEXT), "'dvload'");
    table_column(a, own, "batch_id", "bigint", "0");
    names_add(a, &own->key, t->hash_key);
    names_add(a, &own->key, "load_dts");
    if (t->multi_active) {
        table_column(a, own, "sub_sequence", "integer", "1");
        names_add(a, &own->key, "sub_sequence");
    }
    own->fixed_count = own->columns.count;
    table_source_columns(a, own, t->feeds[0]->source, with_order(a, t, stored));
    if (is_driven(t))
        shape_relationships(a, m, t, out);
    diff_shape_event_log(a, m, t, out);
}

/* SQL for the link that a row names; NULL if it gives only the driving key, as many deletes do. */
static const char *named_relationship(const task *t)
{
    const source_key *link = &t->job->source->keys[t->feed->key];
    const source_key *driving = &t->job->source->keys[t->feed->driving_key];
    names driving_columns = {0};
    names given = {0};
    for (size_t i = 0; i < driving->part_count; i++)
        names_add(t->a, &driving_columns, driving->parts[i].column);
    names_add(t->a, &given, "false");
    for (size_t i = 0; i < link->part_count; i++)
        if (!names_have(driving_columns, link->parts[i].column))
            names_add(t->a, &given,
                      arena_printf(t->a, "%s <> ''", sql_quote(t->a, link->parts[i].column)));
    return arena_printf(t->a, "CASE WHEN %s THEN %s END", names_join(t->a, given, " OR "),
                        sql_quote(t->a, link->name));
}

static const relation *mark_old_events(const task *t, const sql *q, dv_error *err)
{
    if (!t->job->source->order_by)
        return relation_define(t->a, "aged", QUERY(q, ALL_NEW, t->diff.all_keyed), err);
    const relation *logged = diff_add_newest(t, "logged", t->diff.all_keyed, err);
    return logged ? relation_define(t->a, "aged", QUERY(q, OLD_AND_NEW, logged), err) : NULL;
}

static const relation *drop_stray_deletes(const task *t, dv_error *err)
{
    const sql *q = diff_bindings(t);
    const relation *rows = mark_old_events(t, q, err);
    if (rows)
        rows = relation_define(t->a, "in_force", QUERY(q, IN_FORCE, rows), err);
    if (!rows)
        return NULL;
    rows = task_lookup(t, "beside_current", rows, t->diff.current, "c._hd AS _stored", err);
    return rows ? relation_define(t->a, "effective", QUERY(q, EFFECTIVE, rows), err) : NULL;
}

/* An extract of a dated section may have the time of its events under another name. */
static value_list staged_values(const task *t)
{
    const source *s = t->job->source;
    const names stored = with_order(t->a, t->target, t->stored);
    value_list values = {0};
    for (size_t i = 0; i < stored.count; i++) {
        const char *column = stored.items[i];
        const size_t place = names_find(t->feed->source->order_columns, column);
        const bool renamed = place != NOT_FOUND && !names_have(t->job->layout->columns, column);
        row_values_add(t->a, &values, column,
                       row_values_typed(t->a, s, renamed ? s->order_columns.items[place] : column));
    }
    return values;
}

static void diff_by_driving_key(const task *t, diff_spec *spec)
{
    const source *s = t->job->source;
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "relationships", task_auxiliary_table(t, RELATIONSHIPS_SUFFIX)->quoted);
    spec->q = q;
    spec->key = t->feed->driving_key;
    spec->hashdiff = sql_quote(t->a, s->keys[t->feed->key].name);
    spec->current = CURRENT_RELATIONSHIPS;
    if (s->delete_column) {
        row_values_add(t->a, &spec->values, "_named", named_relationship(t));
        spec->filter = drop_stray_deletes;
    }
}

static bool diff(task *t, dv_error *err)
{
    const target *own = t->target;
    diff_spec spec = {.q = t->q,
                      .key = t->feed->key,
                      .values = staged_values(t),
                      .current = own->multi_active ? CURRENT_SETS : CURRENT,
                      .is_historic = true,
                      .has_sets = own->multi_active};
    if (is_driven(own))
        diff_by_driving_key(t, &spec);
    else if (own->payload_count > 0)
        spec.hashdiff = sql_quote(t->a, own->payloads[0].name);
    if (!diff_rows(t, &spec, err))
        return false;
    return diff_count(t, err);
}

/* Binds {timed}. The events of one key follow each other by a microsecond. */
static bool bind_timed(const task *t, sql *q, dv_error *err)
{
    value_list timed = {0};
    if (t->job->source->order_by) {
        const char *time = sql_render(q, "{load_dts} + _step * interval '1 microsecond'", err);
        if (!time)
            return false;
        row_values_add(t->a, &timed, "load_dts", time);
    }
    sql_bind_list(q, "timed", timed.columns, timed.expressions);
    return true;
}

static unsigned time_stamp(const task *t)
{
    return t->job->source->order_by ? 0 : STAMP_LOAD_DTS;
}

/* To the satellite, a driving key that moves is one delete and one insert. */
static bool apply_relationships(task *t, const sql *q, dv_error *err)
{
    const insertion relationships = {.into = task_auxiliary_table(t, RELATIONSHIPS_SUFFIX),
                                     .columns = "_hk{,timed}, _hd",
                                     .select = QUERY(q, NEW_RELATIONSHIPS, t->diff.changes),
                                     .stamps = time_stamp(t) | STAMP_BATCH,
                                     .expected_rows = t->diff.count,
                                     .reads_committed = true};
    t->change.inserted += t->change.updated;
    t->change.deleted += t->change.updated;
    t->change.updated = 0;
    return bulk_insert(t, relationships, err) >= 0;
}

static bool apply(task *t, dv_error *err)
{
    const diff_result *d = &t->diff;
    sql *q = sql_new(t->a, t->q);
    sql_bind_list(q, "stored", with_order(t->a, t->target, t->stored), (names){0});
    if (!bind_timed(t, q, err))
        return false;
    insertion rows = {.into = task_own_table(t),
                      .columns = "{hk}{,timed}, hashdiff, is_deleted{,stored}",
                      .select = QUERY(q, NEW_VERSIONS, d->changes),
                      .stamps = time_stamp(t) | STAMP_EXTRACT_DTS | STAMP_SOURCE | STAMP_BATCH,
                      .expected_rows = d->count,
                      .reads_committed = true};
    if (is_driven(t->target)) {
        if (!apply_relationships(t, q, err))
            return false;
        rows.select = QUERY(q, OPENED_AND_CLOSED, d->changes);
    } else if (t->target->multi_active) {
        const relation *members =
            relation_define(t->a, "members", QUERY(q, SET_MEMBERS, d->keyed), err);
        if (!members)
            return false;
        rows.columns = "{hk}{,timed}, hashdiff, is_deleted, sub_sequence{,stored}";
        rows.select = QUERY(q, NEW_SETS, d->changes, members);
    }
    t->change.written = bulk_insert(t, rows, err);
    if (t->change.written < 0)
        return false;
    if (d->is_direct)
        t->change.inserted = t->change.written;
    return diff_apply_event_log(t, err);
}

/* Change sets: the versions that the batch wrote, and the one before each. */

#define STATES_OF_VERSIONS                                                                         \
    "followed AS (\n"                                                                              \
    "    SELECT *, lead(batch_id) OVER (PARTITION BY {hk} ORDER BY load_dts) AS _next\n"           \
    "      FROM versions s)\n"                                                                     \
    "SELECT s.{hk}, {key}, s._values, s.batch_id <> {batch_id}, false, false, NULL, NULL\n"        \
    "  FROM followed s JOIN {parent} p ON p.{hk} = s.{hk} {joins}\n"                               \
    " WHERE {batch_id} IN (s.batch_id, s._next) ORDER BY {order:@}, s.{hk}, s.load_dts"

static const char STATES[] =
    "WITH versions AS (\n"
    "    SELECT {hk}, load_dts, batch_id, CASE WHEN NOT is_deleted THEN {values} END AS _values\n"
    "      FROM {table} s\n"
    "     WHERE {hk} IN (SELECT {hk} FROM {table} WHERE batch_id = {batch_id})),\n" STATES_OF_VERSIONS;

static const char STATES_OF_SETS[] =
    "WITH versions AS (\n"
    "    SELECT {hk}, load_dts, batch_id,\n"
    "           CASE WHEN NOT is_deleted\n"
    "                THEN json_build_object('rows', json_agg({values} ORDER BY sub_sequence))\n"
    "            END AS _values\n"
    "      FROM {table} s WHERE {hk} IN (SELECT {hk} FROM {table} WHERE batch_id = {batch_id})\n"
    "     GROUP BY {hk}, load_dts, batch_id, is_deleted),\n" STATES_OF_VERSIONS;

static const char *states(const states_query *s)
{
    const target *parent = s->target->parent;
    states_bind_business_key(s, parent);
    sql_bind_table(s->q, "parent", parent->schema, parent->table);
    return s->target->multi_active ? STATES_OF_SETS : STATES;
}

/* Verify. A set of rows is represented by its first. */

#define AUDITED_VERSIONS                                                                           \
    "WITH versions AS (\n"                                                                         \
    "    SELECT {hk}, is_deleted, lag(is_deleted) OVER w AS _was_deleted,\n"                       \
    "           hashdiff = lag(hashdiff) OVER w AS _same\n"                                        \
    "      FROM {table} WHERE {sequence} = 1 WINDOW w AS (PARTITION BY {hk} ORDER BY load_dts))\n"

static const audit_rule RULES[] = {
    {"versions", "a row equals the one before it",
     AUDITED_VERSIONS "SELECT " AUDIT_KEY
                      " FROM versions s WHERE _same AND is_deleted = _was_deleted"},
    {"versions", "a key's first row is a delete",
     AUDITED_VERSIONS "SELECT " AUDIT_KEY
                      " FROM versions s WHERE is_deleted AND _was_deleted IS NULL"},
};

static const audit_rule ONE_RELATIONSHIP = {
    "ties", "a driving key has two open relationships at once",
    "SELECT " AUDIT_KEY
    "\n"
    "  FROM (SELECT {hk}, is_deleted,\n"
    "               sum(CASE WHEN is_deleted THEN -1 ELSE 1 END)\n"
    "               OVER (PARTITION BY {driving:p.%} ORDER BY s.load_dts) AS _open\n"
    "          FROM {table} s JOIN {parent} p USING ({hk})) s\n"
    " WHERE _open > 1 AND NOT is_deleted"};

static bool audit_satellite(const audit *u, dv_error *err)
{
    const target *t = u->target;
    sql_bind_sql(u->q, "sequence", t->multi_active ? "sub_sequence" : "1");
    if (!audit_ghost_row(u, err) || !audit_pointer(u, t->hash_key, t->parent, err) ||
        !audit_apply_all(u, RULES, COUNT_OF(RULES), err))
        return false;
    if (!is_driven(t))
        return true;
    names driving = {0};
    for (size_t i = 0; i < t->parent->driving_roles.count; i++)
        names_add(u->a, &driving, target_role_column(u->a, t->parent->driving_roles.items[i]));
    sql_bind_list(u->q, "driving", driving, (names){0});
    sql_bind_table(u->q, "parent", t->parent->schema, t->parent->table);
    return audit_apply(u, u->q, ONE_RELATIONSHIP, err);
}

const target_ops SATELLITE = {.section = "satellite",
                              .auxiliary_suffixes = {EVENT_LOG_SUFFIX, RELATIONSHIPS_SUFFIX},
                              .has_parent_key = true,
                              .adds_versions = true,
                              .may_be_multi_active = true,
                              .shape = shape,
                              .views = satellite_views,
                              .diff = diff,
                              .apply = apply,
                              .states = states,
                              .list_saved = saved_satellite,
                              .audit = audit_satellite};
