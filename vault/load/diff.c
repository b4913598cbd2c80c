#include "vault/load/diff.h"

#include "common/db/citus.h"
#include "vault/guard/duplicate_keys.h"

static const char KEYED[] =
    "(SELECT {key} AS _hk, {hashdiff} AS _hd, {order} AS _order, {line} AS _line{,values:@ AS %}\n"
    "   FROM {rows} r WHERE {counts})";

/* The first line wins, so that a replay stores the same spelling of a key. */
static const char FIRST_OF_EACH[] =
    "(SELECT DISTINCT ON (_hk, _order) * FROM {keyed} v ORDER BY _hk, _order, _line)";

static const char SETS[] =
    "(SELECT _hk, _order, min(_line) AS _line, count(DISTINCT _hd) AS _size,\n"
    "        substr(sha256(string_agg(DISTINCT _hd, ''::bytea ORDER BY _hd)), 1, {hash_size}) AS _hd\n"
    "   FROM {keyed} v GROUP BY _hk, _order)";

static const char PROBE[] =
    "LEFT JOIN LATERAL (SELECT * FROM {relation} x WHERE x._hk = v._hk LIMIT 1) {alias} ON true";
static const char SCAN[] = "LEFT JOIN {relation} {alias} ON {alias}._hk = v._hk";

static const char ALL_NEW[] =
    "(SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again\n"
    "   FROM {delivered} v WHERE _hd IS NOT NULL)";

static const char CHANGES[] =
    "SELECT v.*, c._hd AS _before\n"
    "  FROM {in_order} v {join_current}\n"
    " WHERE v._hd IS DISTINCT FROM c._hd AND {whole}";

/* Where every row is compared anyway, one pass also finds the absent keys. */
static const char CHANGES_AND_ABSENT[] =
    "SELECT coalesce(v._hk, c._hk) AS _hk, v._hd, v._order, v._line{,values:v.%}, c._hd AS _before\n"
    "  FROM {delivered} v FULL JOIN {current} c ON c._hk = v._hk\n"
    " WHERE v._hd IS DISTINCT FROM c._hd AND coalesce(v._hk, c._hk) <> {ghost}";

static const char NEWEST_EVENTS[] =
    "(SELECT DISTINCT ON (_hk) _hk, _order FROM {trail} ORDER BY _hk DESC, _order DESC)";

/* A key that a full extract once lacked comes back with the event that it had. */
static const char NEW_EVENTS[] =
    "SELECT v.*, CASE WHEN row_number() OVER w = 1 THEN _stored ELSE lag(_hd) OVER w END AS _before,\n"
    "       row_number() OVER w = 1 OR lead(_order) OVER w IS NULL AS _edge\n"
    "  FROM (SELECT v.*, c._hd AS _stored, (v._order = n._order) IS TRUE AS _again\n"
    "          FROM {delivered} v {join_current} {join_newest}\n"
    "         WHERE (n._order IS NULL OR v._order > n._order\n"
    "                OR {full} AND v._order = n._order AND c._hd IS NULL) AND {whole}) v\n"
    "WINDOW w AS (PARTITION BY _hk ORDER BY _order)";

static const char EVENT_CHANGES[] =
    "(SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step\n"
    "   FROM {events} v WHERE _hd IS DISTINCT FROM _before)";

static const char CONTRADICTIONS[] =
    "SELECT r._line, {reason}::text AS reason\n"
    "  FROM {keyed} r\n"
    "  JOIN (SELECT v._hk, v._order FROM {delivered} v {join_newest}\n"
    "          LEFT JOIN LATERAL (SELECT _hd FROM {trail} h\n"
    "                              WHERE h._hk = v._hk AND h._order <= v._order\n"
    "                              ORDER BY h._order DESC LIMIT 1) h ON true\n"
    "         WHERE v._order <= n._order AND v._hd IS DISTINCT FROM h._hd AND {intact}) old\n"
    "    ON old._hk = r._hk AND old._order = r._order";

/* Where a key changed, and how far its events have come. */
static const char TRAIL[] =
    "SELECT _hk, _order, _hd FROM {events} v\n"
    " WHERE NOT _again AND (_edge OR _hd IS DISTINCT FROM _before)";

static const char REFUSED_KEYS[] =
    "SELECT keys[{key_number}] AS _hk, bool_or(keys_sure) AS _sure FROM {ledger}.rejects\n"
    " WHERE batch_id = {batch_id} AND keys[{key_number}] IS NOT NULL AND {still_refused}\n"
    " GROUP BY 1";

static const char WRONG_GUESS[] =
    "SELECT FROM {refused} v {join_current} WHERE NOT v._sure AND c._hd IS NULL LIMIT 1";

static const char CUT_KEYS[] =
    "SELECT substr(keys, n, {hash_size}) AS _hk\n"
    "  FROM (SELECT $1::bytea) k(keys),\n"
    "       generate_series(1, length($1::bytea), {hash_size}) n";

static const char ABSENT_FROM_CUT[] =
    "INSERT INTO {found} (_hk, _before)\n"
    "SELECT v._hk, c._hd FROM {cut_keys} v {join_current}\n"
    " WHERE c._hd IS NOT NULL AND {not_refused}";

#define UNDELIVERED                                                                                \
    "SELECT v._hk, v._hd FROM {current} v\n"                                                       \
    " WHERE v._hd IS NOT NULL AND v._hk <> {ghost} AND {not_refused}\n"                            \
    "   AND NOT EXISTS (SELECT FROM {all_keyed} r WHERE r._hk = v._hk)"

static const char ABSENT[] = "INSERT INTO {found} (_hk, _before)\n" UNDELIVERED;
static const char COUNT_ABSENT[] = "SELECT count(*) FROM (" UNDELIVERED ") v";

static const char COUNTS[] =
    "SELECT count(*) FILTER (WHERE _before IS NULL),\n"
    "       count(*) FILTER (WHERE _before <> _hd),\n"
    "       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)\n"
    "  FROM {changes} v";

static const char *order_column(const target *t)
{
    return t->feeds[0]->source->order_by;
}

/* Several columns make one array of numbers, in which a date or time is its seconds since 1970 and
 * then its microseconds. Before PostgreSQL 14, extract is too coarse to give both at once. */
static const char *order_value(arena *a, const source *s)
{
    if (s->order_columns.count == 1)
        return row_values_typed(a, s, s->order_by);
    names numbers = {0};
    for (size_t i = 0; i < s->order_columns.count; i++) {
        const value_type type = model_type(s, s->order_columns.items[i]);
        const char *value = row_values_typed(a, s, s->order_columns.items[i]);
        if (type == TYPE_DATE)
            value = arena_printf(a, "extract(epoch FROM %s)::bigint, 0", value);
        else if (type == TYPE_TIMESTAMP)
            value = arena_printf(a,
                                 "extract(epoch FROM date_trunc('second', %s))::bigint, "
                                 "mod(extract(microseconds FROM %s)::bigint, 1000000)",
                                 value, value);
        names_add(a, &numbers, value);
    }
    return arena_printf(a, "ARRAY[%s]::numeric[]", names_join(a, numbers, ", "));
}

const char *diff_order_time(const source *s)
{
    if (s->order_columns.count == 1)
        return "_order::timestamptz";
    return "to_timestamp(_order[1]::float8) + _order[2]::integer * interval '1 microsecond'";
}

static const char *order_sql_type(const source *s)
{
    return s->order_columns.count == 1 ? value_sql_type(model_type(s, s->order_by)) : "numeric[]";
}

void diff_shape_event_log(arena *a, const model *m, const target *t, tables *list)
{
    if (!order_column(t))
        return;
    table *trail = table_auxiliary(a, list, m, t, "trail", TABLE_HISTORY);
    table_column(a, trail, "_hk", "bytea", NULL);
    table_column(a, trail, "_order", order_sql_type(t->feeds[0]->source), NULL);
    table_column(a, trail, "_hd", "bytea", NULL);
    table_column(a, trail, "batch_id", "bigint", NULL);
    names_add(a, &trail->key, "_hk");
    names_add(a, &trail->key, "_order");
}

bool diff_apply_event_log(task *t, dv_error *err)
{
    if (!order_column(t->target) || t->changed == 0)
        return true;
    const insertion trail = {.into = &t->tables.items[t->tables.count - 1],
                             .columns = "_hk, _order, _hd",
                             .stamps = STAMP_BATCH,
                             .select = TRAIL,
                             .about = t->changed,
                             .committed = true};
    return bulk_insert(t, t->q, trail, err) >= 0;
}

/* A failure to render leaves the name unbound, which fails the statement that uses it. */
void diff_bind_join(task *t, const char *name, const char *relation, const char *alias,
                    dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_template(q, "relation", relation);
    sql_bind_sql(q, "alias", alias);
    sql_bind_sql(t->q, name, sql_render(q, task_probes(t, t->job->row_count) ? PROBE : SCAN, err));
}

bool diff_refuse(task *t, const sql *q, const char *select, dv_error *err)
{
    sql *own = sql_new(t->a, q);
    const int64_t rows = task_scratch(t, own, "refusals", select, NULL, DB_NO_ARGS, err);
    if (rows > 0)
        names_add(t->a, &t->refusals, sql_render(own, "{refusals}", err));
    return rows >= 0;
}

/* SQL for whether a staged row is a delete; NULL without delete_when. */
static const char *is_delete(arena *a, const source *s)
{
    if (!s->delete_column)
        return NULL;
    const value_type type = model_type(s, s->delete_column);
    const char *column = row_values_typed(a, s, s->delete_column);
    if (type == TYPE_TEXT)
        return arena_printf(a, "btrim(%s) IS NOT DISTINCT FROM %s", column,
                            sql_quote_literal(a, s->delete_value));
    return arena_printf(a, "%s IS NOT DISTINCT FROM %s::%s", column,
                        sql_quote_literal(a, s->delete_canonical), value_sql_type(type));
}

/* A delete keeps its key and its place in the order of events, and no other value. */
static void bind_values(task *t, const diff_spec *spec)
{
    const source *s = t->job->source;
    const char *deleted = is_delete(t->a, s);
    const bool blanks = deleted && spec->historic;
    names expressions = {0};
    for (size_t i = 0; i < spec->values.columns.count; i++) {
        const char *column = spec->values.columns.items[i];
        const char *value = spec->values.expressions.items[i];
        const bool kept = !blanks || *column == '_' || names_have(s->order_columns, column) ||
                          names_have(t->feed->source->order_columns, column) ||
                          names_have(spec->spelled, column);
        names_add(t->a, &expressions,
                  kept ? value
                       : arena_printf(t->a, "CASE WHEN NOT (%s) THEN %s END", deleted, value));
    }
    sql_bind_list(t->q, "values", spec->values.columns, expressions);
    sql_bind_sql(t->q, "deleted", deleted ? deleted : "false");
    sql_bind_template(t->q, "payload", spec->hashdiff ? spec->hashdiff : "{ghost}");
    sql_bind_template(t->q, "hashdiff",
                      blanks ? "CASE WHEN NOT ({deleted}) THEN {payload} END" : "{payload}");
    sql_bind_template(t->q, "counts",
                      spec->historic ? "true" : "{key} <> {ghost} AND NOT ({deleted})");
}

static bool bind_keyed(task *t, const diff_spec *spec, bool ordered, dv_error *err)
{
    const job *j = t->job;
    const char *key = j->source->keys[spec->key].name;
    sql_bind_name(t->q, "key", key);
    sql_bind_sql(t->q, "order", ordered ? order_value(t->a, j->source) : "0");
    bind_values(t, spec);
    sql_bind_template(t->q, "all_keyed", spec->keyed ? spec->keyed : KEYED);
    sql_bind_template(t->q, "current", spec->current);
    diff_bind_join(t, "join_current", spec->current, "c", err);

    /* On a cluster the rows move once, to where their key lives, and every join is then local. */
    const bool in_place =
        t->spread && !spec->repeats && text_equal(key, citus_stage_column(j->source));
    if (!citus_traits(j->w->model)->joins_any_columns && !in_place &&
        task_scratch(t, t->q, "all_keyed", "SELECT * FROM {all_keyed} v", t->spread, DB_NO_ARGS,
                     err) < 0)
        return false;
    sql_bind_template(t->q, "keyed", spec->sifted ? spec->sifted : "{all_keyed}");
    return true;
}

/* A refused row may be the only sign of its key, or one of a set. */
static bool bind_refused(task *t, const diff_spec *spec, dv_error *err)
{
    const job *j = t->job;
    const bool protects = j->has_rejects && spec->historic;
    sql_bind_template(t->q, "not_refused",
                      protects ? "NOT EXISTS (SELECT FROM {refused} x WHERE x._hk = v._hk)"
                               : "true");
    sql_bind_template(t->q, "intact", spec->sets ? "{not_refused}" : "true");
    sql_bind_template(t->q, "whole",
                      spec->sets && j->deletes_wait
                          ? "{intact} AND (v._hd IS NULL OR c._hd IS NULL OR v._size >= c._size)"
                          : "{intact}");
    if (!protects)
        return true;
    /* A spare connection still sees what stage two refused when the batch was last tried. */
    sql_bind_sql(t->q, "still_refused", j->shared ? "NOT staged" : "true");
    sql_bind_number(t->q, "key_number", (int64_t)spec->key + 1);
    if (task_scratch(t, t->q, "refused", REFUSED_KEYS, t->spread, DB_NO_ARGS, err) < 0)
        return false;
    const db_rows *wrong = task_query(t, t->q, WRONG_GUESS, err);
    t->unsure = wrong && wrong->count > 0 && t->state.live > 0;
    return wrong != NULL;
}

static bool diff_events(task *t, dv_error *err)
{
    const job *j = t->job;
    sql_bind_sql(t->q, "trail", table_auxiliary_name(t->a, j->w->model, t->target, "trail"));
    sql_bind_sql(t->q, "full", j->source->full ? "true" : "false");
    diff_bind_join(t, "join_newest", NEWEST_EVENTS, "n", err);
    t->changed = task_scratch(t, t->q, "found", NEW_EVENTS, t->spread, DB_NO_ARGS, err);
    sql_bind_template(t->q, "events", "{found}");
    sql_bind_template(t->q, "changes", EVENT_CHANGES);
    sql_bind_literal(t->q, "reason",
                     arena_printf(t->a,
                                  "is no newer by \"%s\" than what %s has for its key, and "
                                  "differs from what it had at that point",
                                  names_join(t->a, j->source->order_columns, ", "),
                                  t->target->table));
    return t->changed >= 0 && diff_refuse(t, t->q, CONTRADICTIONS, err);
}

static bool finds_absent(const task *t, const diff_spec *spec)
{
    return spec->historic && t->job->source->full && !t->job->deletes_wait && t->state.live > 0;
}

static bool add_absent(task *t, const diff_spec *spec, dv_error *err)
{
    const job *j = t->job;
    if (!finds_absent(t, spec))
        return true;
    if (j->cut) {
        const span keys = j->cut->absent[spec->key];
        if (keys.length == 0)
            return true;
        if (task_scratch(t, t->q, "cut_keys", CUT_KEYS, t->spread,
                         DB_ARGS(db_bytes_text(t->a, keys)), err) < 0)
            return false;
    }
    const db_rows *added = task_query(t, t->q, j->cut ? ABSENT_FROM_CUT : ABSENT, err);
    t->changed += added ? added->affected : 0;
    return added != NULL;
}

bool diff_rows(task *t, const diff_spec *spec, dv_error *err)
{
    const job *j = t->job;
    t->historic = spec->historic;
    t->key = spec->key;
    const bool ordered = spec->historic && j->source->order_by;
    const bool unique = j->census[spec->key].unique && !spec->repeats;
    const bool may_clash = spec->hashdiff || (spec->historic && j->source->delete_column);
    if (!bind_keyed(t, spec, ordered, err) || !duplicate_keys_check_case(t, spec, unique, err) ||
        (!unique && may_clash && !spec->sets && !duplicate_keys_check_payloads(t, spec, err)) ||
        !bind_refused(t, spec, err))
        return false;
    sql_bind_template(t->q, "delivered", spec->sets ? SETS : unique ? "{keyed}" : FIRST_OF_EACH);

    if (ordered)
        return diff_events(t, err) && add_absent(t, spec, err);
    t->direct = t->state.written == 0 && unique && !spec->sets && !spec->sifted;
    if (t->direct) {
        sql_bind_template(t->q, "changes", ALL_NEW);
        t->changed = j->row_count;
        return true;
    }
    /* In key order, each lookup finds the index page that the last one read. */
    sql_bind_template(t->q, "in_order",
                      task_probes(t, j->row_count) && citus_traits(j->w->model)->probes_indexes
                          ? "(SELECT * FROM {delivered} v ORDER BY _hk)"
                          : "{delivered}");
    /* Citus cannot see that a full join leaves each row with its key, and would move them. */
    const bool one_pass = finds_absent(t, spec) && citus_traits(j->w->model)->joins_any_columns &&
                          !j->cut && !j->has_rejects && !spec->sets && !spec->sifted;
    t->changed = task_scratch(t, t->q, "found", one_pass ? CHANGES_AND_ABSENT : CHANGES, t->spread,
                              DB_NO_ARGS, err);
    sql_bind_template(t->q, "changes", "(SELECT *, 0 AS _step, false AS _again FROM {found} v)");
    return t->changed >= 0 && (one_pass || add_absent(t, spec, err));
}

bool diff_count(task *t, dv_error *err)
{
    if (t->direct || t->changed == 0)
        return true;
    const db_rows *counts = task_query(t, t->q, COUNTS, err);
    if (!counts)
        return false;
    t->change.inserted = db_integer(counts, 0, 0);
    t->change.updated = db_integer(counts, 0, 1);
    t->change.deleted = db_integer(counts, 0, 2);
    t->absent = db_integer(counts, 0, 3);
    return true;
}

int64_t diff_count_absent(const task *t, dv_error *err)
{
    const db_rows *count = sql_query(t->conn, t->q, COUNT_ABSENT, DB_NO_ARGS, err);
    return count ? db_integer(count, 0, 0) : -1;
}
