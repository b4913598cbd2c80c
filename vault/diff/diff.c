#include "vault/diff/diff.h"

#include "common/db/citus.h"
#include "vault/guard/duplicate_keys.h"
#include "vault/load/bulk_insert.h"

/* From the staged rows to `delivered`. */

static const char KEYED_WITH_DELETES[] =
    "SELECT {key} AS _hk, {hashdiff} AS _hd, {order} AS _order, {line} AS _line{,values:@ AS %}"
    "{,logged_key:@ AS %}\n"
    "  FROM {rows} r";

static const char KEYED_WITHOUT_DELETES[] =
    "SELECT {key} AS _hk, {hashdiff} AS _hd, {order} AS _order, {line} AS _line{,values:@ AS %}\n"
    "  FROM {rows} r\n"
    " WHERE {key} <> {ghost} AND NOT ({is_delete})";

/* The first line wins, so that a replay stores the same spelling of a key. */
static const char FIRST_OF_EACH[] =
    "SELECT DISTINCT ON (_hk, _order) * FROM {keyed} v ORDER BY _hk, _order, _line";

static const char SETS[] =
    "SELECT _hk, _order, min(_line) AS _line, count(DISTINCT _hd) AS _size{,logged_key:min(%) AS %},\n"
    "       substr(sha256(string_agg(DISTINCT _hd, ''::bytea ORDER BY _hd)), 1, {hash_size}) AS _hd\n"
    "  FROM {keyed} v GROUP BY _hk, _order";

/* Rejected rows. A spare connection still sees those that stage two rejected when the batch was
 * last tried, and so leaves out all of stage two. */

static const char REJECTED_KEYS[] =
    "SELECT keys[{key_number}] AS _hk, bool_or(keys_sure) AS _sure FROM {ledger}.rejects\n"
    " WHERE batch_id = {batch_id} AND keys[{key_number}] IS NOT NULL\n"
    " GROUP BY 1";

static const char KEYS_REJECTED_IN_STAGE_ONE[] =
    "SELECT keys[{key_number}] AS _hk, bool_or(keys_sure) AS _sure FROM {ledger}.rejects\n"
    " WHERE batch_id = {batch_id} AND keys[{key_number}] IS NOT NULL AND NOT staged\n"
    " GROUP BY 1";

static const char WRONG_GUESS[] =
    "SELECT FROM {guesses} v WHERE NOT _sure AND _stored IS NULL LIMIT 1";

static const char NOT_REJECTED[] =
    "SELECT * FROM {keys} v\n"
    " WHERE NOT EXISTS (SELECT FROM {rejected_keys} x WHERE x._hk = v._hk)";

static const char NOT_SHRUNK[] =
    "SELECT * FROM {compared} v\n"
    " WHERE _hd IS NULL OR _stored_size IS NULL OR _size >= _stored_size";

/* Without order_by. */

static const char ALL_NEW[] =
    "SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again\n"
    "  FROM {delivered} v WHERE _hd IS NOT NULL";

static const char IN_KEY_ORDER[] = "SELECT * FROM {delivered} v ORDER BY _hk";

static const char DIFFERENT[] = "SELECT * FROM {compared} v WHERE _hd IS DISTINCT FROM _before";

/* Where every row is compared anyway, one pass also finds the absent keys. */
static const char DIFFERENT_OR_ABSENT[] =
    "SELECT coalesce(v._hk, c._hk) AS _hk, v._hd, v._order, v._line{,values:v.%}, c._hd AS _before\n"
    "  FROM {delivered} v FULL JOIN {current} c ON c._hk = v._hk\n"
    " WHERE v._hd IS DISTINCT FROM c._hd AND coalesce(v._hk, c._hk) <> {ghost}";

static const char SINGLE_CHANGES[] = "SELECT *, 0 AS _step, false AS _again FROM {found} v";

/* With order_by. */

static const char NEWEST_EVENTS[] =
    "SELECT DISTINCT ON (_hk) _hk, _order FROM {event_log} ORDER BY _hk DESC, _order DESC";

/* A key that a full extract once lacked comes back with the event that it had. */
static const char NEW_EVENTS[] =
    "WITH new_events AS (\n"
    "    SELECT *, (_order = _newest) IS TRUE AS _again FROM {dated} v\n"
    "     WHERE _newest IS NULL OR _order > _newest\n"
    "        OR {is_full} AND _order = _newest AND _stored IS NULL)\n"
    "SELECT *, CASE WHEN row_number() OVER w = 1 THEN _stored ELSE lag(_hd) OVER w END AS _before,\n"
    "       row_number() OVER w = 1 OR lead(_order) OVER w IS NULL AS _edge\n"
    "  FROM new_events v\n"
    "WINDOW w AS (PARTITION BY _hk ORDER BY _order)";

static const char EVENT_CHANGES[] =
    "SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step\n"
    "  FROM {found} v WHERE _hd IS DISTINCT FROM _before";

/* Old events that differ from what the key had at their time. An empty hashdiff in the log is from
 * a baseline that no longer knows it. */
static const char CONTRADICTIONS[] =
    "WITH contradicted AS (\n"
    "    SELECT v._hk, v._order FROM {dated} v\n"
    "      LEFT JOIN LATERAL (SELECT _hd FROM {event_log} h\n"
    "                          WHERE h._hk = v._hk AND h._order <= v._order\n"
    "                          ORDER BY h._order DESC LIMIT 1) h ON true\n"
    "     WHERE v._order <= v._newest AND v._hd IS DISTINCT FROM h._hd\n"
    "       AND (v._hd IS NULL OR h._hd IS DISTINCT FROM ''))\n"
    "SELECT r._line, {reason}::text AS reason\n"
    "  FROM {keyed} r JOIN contradicted v ON v._hk = r._hk AND v._order = r._order";

static const char EVENTS_TO_LOG[] =
    "SELECT _hk, _order, _hd, _business_key FROM {found} v\n"
    " WHERE NOT _again AND (_edge OR _hd IS DISTINCT FROM _before)";

/* The keys that a full extract lacks, each as (_hk, _before). Change detection lists them in $1. */

static const char LISTED_KEYS[] =
    "SELECT substr(keys, n, {hash_size}) AS _hk\n"
    "  FROM (SELECT $1::bytea) k(keys),\n"
    "       generate_series(1, length($1::bytea), {hash_size}) n";

static const char LISTED_AND_LIVE[] =
    "SELECT _hk, _before FROM {listed} v WHERE _before IS NOT NULL";

static const char UNDELIVERED[] =
    "SELECT _hk, _hd AS _before FROM {current} v\n"
    " WHERE _hd IS NOT NULL AND _hk <> {ghost}\n"
    "   AND NOT EXISTS (SELECT FROM {all_keyed} r WHERE r._hk = v._hk)";

static const char COUNTS[] =
    "SELECT count(*) FILTER (WHERE _before IS NULL),\n"
    "       count(*) FILTER (WHERE _before <> _hd),\n"
    "       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)\n"
    "  FROM {changes} v";

static bool has_events(const task *t)
{
    return t->diff.is_historic && t->job->source->order_by;
}

bool diff_logs_every_key(const target *t)
{
    return t->kind == TARGET_FACT;
}

static const char *business_key(const task *t)
{
    const source_key *key = &t->job->source->keys[t->diff.key];
    names parts = {0};
    for (size_t i = 0; i < key->part_count; i++)
        names_add(t->a, &parts, row_values_key_part(t, t->diff.key, key->parts[i].column, true));
    return arena_printf(t->a, "CASE WHEN %s THEN ARRAY[%s]::text[] END",
                        diff_logs_every_key(t->target) ? "true"
                                                       : row_values_is_delete(t->a, t->job->source),
                        names_join(t->a, parts, ", "));
}

sql *diff_bindings(const task *t)
{
    sql *q = sql_new(t->a, t->q);
    value_list logged = {0};
    if (has_events(t))
        row_values_add(t->a, &logged, "_business_key", business_key(t));
    sql_bind_list(q, "logged_key", logged.columns, logged.expressions);
    sql_bind_list(q, "values", t->diff.values, (names){0});
    return q;
}

static const relation *keep(const task *t, const char *name, query_spec select, dv_error *err)
{
    return task_scratch(t, name, select, t->distribution_column, DB_NO_ARGS, err);
}

bool diff_reject(task *t, query_spec select, dv_error *err)
{
    const relation *rejections = task_scratch(t, "rejections", select, NULL, DB_NO_ARGS, err);
    if (!rejections)
        return false;
    if (rejections->rows > 0)
        names_add(t->a, &t->diff.rejections, rejections->reference);
    return true;
}

static bool has_unique_keys(const task *t, const diff_spec *spec)
{
    return t->job->key_summaries[spec->key].unique && !spec->repeats_keys;
}

static const char *null_if_delete(const task *t, const char *value)
{
    return arena_printf(t->a, "CASE WHEN NOT (%s) THEN %s END",
                        row_values_is_delete(t->a, t->job->source), value);
}

/* A delete keeps its key, its place in the order of events and dvload's own columns. */
static bool survives_delete(const task *t, const char *column)
{
    return *column == '_' || names_have(t->target->key_columns, column) ||
           names_have(t->job->source->order_columns, column) ||
           names_have(t->feed->source->order_columns, column);
}

static const relation *define_all_keyed(const task *t, const diff_spec *spec, dv_error *err)
{
    const source *s = t->job->source;
    const bool has_deletes = spec->is_historic && s->delete_column;
    names expressions = {0};
    for (size_t i = 0; i < spec->values.columns.count; i++) {
        const char *value = spec->values.expressions.items[i];
        if (has_deletes && !survives_delete(t, spec->values.columns.items[i]))
            value = null_if_delete(t, value);
        names_add(t->a, &expressions, value);
    }
    const char *hashdiff = spec->hashdiff ? spec->hashdiff : sql_render(t->q, "{ghost}", err);
    if (!hashdiff)
        return NULL;
    sql *q = diff_bindings(t);
    sql_bind_name(q, "key", s->keys[spec->key].name);
    sql_bind_sql(q, "hashdiff", has_deletes ? null_if_delete(t, hashdiff) : hashdiff);
    sql_bind_sql(q, "order", has_events(t) ? row_values_order(t->a, s) : "0");
    sql_bind_sql(q, "is_delete", row_values_is_delete(t->a, s));
    sql_bind_list(q, "values", spec->values.columns, expressions);
    const char *template = spec->is_historic ? KEYED_WITH_DELETES : KEYED_WITHOUT_DELETES;
    return relation_define(t->a, "keyed", QUERY(q, template, t->job->rows), err);
}

/* On a cluster the rows move once, to where their key lives, and every join is then local. */
static bool must_move_rows(const task *t, const diff_spec *spec)
{
    const source *s = t->job->source;
    const bool are_in_place = t->distribution_column && !spec->repeats_keys &&
                              text_equal(s->keys[spec->key].name, citus_stage_column(s));
    return !citus_traits(t->job->w->model)->joins_any_columns && !are_in_place;
}

static bool find_keyed(task *t, const diff_spec *spec, dv_error *err)
{
    diff_result *d = &t->diff;
    const relation *all = spec->all_keyed ? spec->all_keyed : define_all_keyed(t, spec, err);
    if (all && must_move_rows(t, spec))
        all = keep(t, "keyed", QUERY(t->q, "SELECT * FROM {keyed} v", all), err);
    if (!all)
        return false;
    d->all_keyed = relation_alias(t->a, "all_keyed", all);
    d->keyed = relation_alias(t->a, "keyed", spec->filter ? spec->filter(t, err) : all);
    return d->keyed != NULL;
}

static bool check_keys(task *t, const diff_spec *spec, dv_error *err)
{
    const bool is_unique = has_unique_keys(t, spec);
    if (spec->spellings) {
        sql *q = sql_new(t->a, spec->q);
        sql_bind_sql(q, "spelling", duplicate_keys_spelling(t));
        t->diff.spellings =
            relation_define(t->a, "spellings", PLAIN_QUERY(q, spec->spellings), err);
        if (!t->diff.spellings ||
            !duplicate_keys_check_case(t, is_unique, spec->has_lower_case, err))
            return false;
    }
    const bool may_differ = spec->hashdiff || (spec->is_historic && t->job->source->delete_column);
    if (is_unique || !may_differ || spec->has_sets)
        return true;
    return duplicate_keys_check_payloads(t, err);
}

static bool find_rejected_keys(task *t, const diff_spec *spec, dv_error *err)
{
    diff_result *d = &t->diff;
    if (!t->job->has_rejects || !spec->is_historic)
        return true;
    sql *q = sql_new(t->a, t->q);
    sql_bind_number(q, "key_number", (int64_t)spec->key + 1);
    const char *template =
        t->job->uses_spare_connections ? KEYS_REJECTED_IN_STAGE_ONE : REJECTED_KEYS;
    d->rejected_keys = keep(t, "rejected_keys", PLAIN_QUERY(q, template), err);
    if (!d->rejected_keys)
        return false;
    const relation *guesses =
        task_lookup(t, "guesses", d->rejected_keys, d->current, "c._hd AS _stored", err);
    if (!guesses)
        return false;
    const db_rows *wrong = task_query(t, QUERY(q, WRONG_GUESS, guesses), err);
    if (!wrong)
        return false;
    d->is_unsure = wrong->count > 0 && t->state.live > 0;
    return true;
}

/* The rows of `keys` whose key has no rejected row, under the same placeholder. */
static const relation *without_rejected(const task *t, const relation *keys, dv_error *err)
{
    if (!keys || !t->diff.rejected_keys)
        return keys;
    const query_spec select =
        QUERY(t->q, NOT_REJECTED, relation_alias(t->a, "keys", keys), t->diff.rejected_keys);
    return relation_alias(t->a, keys->name, relation_define(t->a, "not_rejected", select, err));
}

static const relation *define_delivered(const task *t, const diff_spec *spec, dv_error *err)
{
    const relation *keyed = t->diff.keyed;
    /* A set that has lost a row to the rejects is not the key's version. */
    if (spec->has_sets)
        return without_rejected(
            t, relation_define(t->a, "delivered", QUERY(diff_bindings(t), SETS, keyed), err), err);
    if (has_unique_keys(t, spec))
        return relation_alias(t->a, "delivered", keyed);
    return relation_define(t->a, "delivered", QUERY(t->q, FIRST_OF_EACH, keyed), err);
}

/* {compared}: the delivered rows, each with its key's current hashdiff in `column`. While deletes
 * wait, a set that has shrunk is left out, since a rejected row may be the one that it lacks. */
static const relation *compare(const task *t, const diff_spec *spec, const relation *delivered,
                               const char *column, dv_error *err)
{
    const char *columns = arena_printf(t->a, "c._hd AS %s", column);
    if (!spec->has_sets || !t->job->deletes_wait)
        return task_lookup(t, "compared", delivered, t->diff.current, columns, err);
    columns = arena_printf(t->a, "%s, CASE WHEN c._hd IS NOT NULL THEN c._size END AS _stored_size",
                           columns);
    const relation *all = task_lookup(t, "compared", delivered, t->diff.current, columns, err);
    if (!all)
        return NULL;
    return relation_alias(t->a, "compared",
                          relation_define(t->a, "not_shrunk", QUERY(t->q, NOT_SHRUNK, all), err));
}

static bool finds_absent(const task *t)
{
    return t->diff.is_historic && t->job->source->full && !t->job->deletes_wait &&
           t->state.live > 0;
}

static const relation *define_undelivered(const task *t, dv_error *err)
{
    const query_spec select = QUERY(t->q, UNDELIVERED, t->diff.current, t->diff.all_keyed);
    return without_rejected(t, relation_define(t->a, "absent", select, err), err);
}

static const relation *define_listed(const task *t, span hash_keys, dv_error *err)
{
    const int64_t count = (int64_t)(hash_keys.length / hash_size(t->job->w->model->hash));
    const relation *keys =
        task_scratch_counted(t, "absent_keys", PLAIN_QUERY(t->q, LISTED_KEYS),
                             DB_ARGS(db_bytes_text(t->a, hash_keys)), count, err);
    if (!keys)
        return NULL;
    const relation *listed =
        task_lookup(t, "listed", keys, t->diff.current, "c._hd AS _before", err);
    if (!listed)
        return NULL;
    const query_spec select = QUERY(t->q, LISTED_AND_LIVE, listed);
    return without_rejected(t, relation_define(t->a, "absent", select, err), err);
}

static bool add_absent(task *t, dv_error *err)
{
    diff_result *d = &t->diff;
    const changed_rows *detected = t->job->changed_rows;
    if (!finds_absent(t) || (detected && detected->absent[d->key].length == 0))
        return true;
    const relation *absent =
        detected ? define_listed(t, detected->absent[d->key], err) : define_undelivered(t, err);
    if (!absent)
        return false;
    /* The CTEs go inside the INSERT, where Citus inlines them. */
    const char *select = query_render(t->a, QUERY(t->q, "SELECT * FROM {absent} v", absent), err);
    if (!select)
        return false;
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "select", select);
    const db_rows *added =
        task_query(t, QUERY(q, "INSERT INTO {found} (_hk, _before)\n{select}", d->found), err);
    if (!added)
        return false;
    d->count += added->affected;
    return true;
}

/* Fills `found`, and defines `changes` over it by a template. */
static bool keep_found(task *t, query_spec select, const char *changes, dv_error *err)
{
    diff_result *d = &t->diff;
    d->found = keep(t, "found", select, err);
    if (!d->found)
        return false;
    d->count = d->found->rows;
    d->changes = relation_define(t->a, "changes", QUERY(t->q, changes, d->found), err);
    return d->changes != NULL;
}

const relation *diff_add_newest(const task *t, const char *name, const relation *events,
                                dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "event_log",
                 table_auxiliary_name(t->a, t->job->w->model, t->target, EVENT_LOG_SUFFIX));
    const relation *newest = relation_define(t->a, arena_printf(t->a, "newest_for_%s", name),
                                             PLAIN_QUERY(q, NEWEST_EVENTS), err);
    return newest ? task_lookup(t, name, events, newest, "c._order AS _newest", err) : NULL;
}

static bool diff_events(task *t, const diff_spec *spec, dv_error *err)
{
    const source *s = t->job->source;
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "event_log",
                 table_auxiliary_name(t->a, t->job->w->model, t->target, EVENT_LOG_SUFFIX));
    sql_bind_sql(q, "is_full", s->full ? "true" : "false");
    sql_bind_literal(q, "reason",
                     arena_printf(t->a,
                                  "is no newer by \"%s\" than what %s has for its key, and "
                                  "differs from what it had at that point",
                                  names_join(t->a, s->order_columns, ", "), t->target->table));
    const relation *compared = compare(t, spec, t->diff.delivered, "_stored", err);
    if (!compared)
        return false;
    const relation *dated = diff_add_newest(t, "dated", compared, err);
    if (!dated || !keep_found(t, QUERY(q, NEW_EVENTS, dated), EVENT_CHANGES, err))
        return false;
    dated = diff_add_newest(t, "dated", t->diff.delivered, err);
    if (!dated || !diff_reject(t, QUERY(q, CONTRADICTIONS, dated, t->diff.keyed), err))
        return false;
    return add_absent(t, err);
}

static bool diff_into_empty(task *t, dv_error *err)
{
    diff_result *d = &t->diff;
    d->is_direct = true;
    d->count = t->job->row_count;
    d->changes = relation_define(t->a, "changes", QUERY(t->q, ALL_NEW, d->delivered), err);
    return d->changes != NULL;
}

/* Citus cannot see that a full join leaves each row with its key, and would move them. */
static bool one_pass_will_do(const task *t, const diff_spec *spec)
{
    const job *j = t->job;
    return finds_absent(t) && citus_traits(j->w->model)->joins_any_columns && !j->changed_rows &&
           !j->has_rejects && !spec->has_sets && !spec->filter;
}

static bool diff_states(task *t, const diff_spec *spec, dv_error *err)
{
    const relation *delivered = t->diff.delivered;
    if (one_pass_will_do(t, spec))
        return keep_found(t,
                          QUERY(diff_bindings(t), DIFFERENT_OR_ABSENT, delivered, t->diff.current),
                          SINGLE_CHANGES, err);
    /* In key order, each probe finds the index page that the last one read. */
    if (task_probes(t, t->job->row_count) && citus_traits(t->job->w->model)->probes_indexes)
        delivered = relation_define(t->a, "in_order", QUERY(t->q, IN_KEY_ORDER, delivered), err);
    if (!delivered)
        return false;
    const relation *compared = compare(t, spec, delivered, "_before", err);
    if (!compared || !keep_found(t, QUERY(t->q, DIFFERENT, compared), SINGLE_CHANGES, err))
        return false;
    return add_absent(t, err);
}

bool diff_rows(task *t, const diff_spec *spec, dv_error *err)
{
    diff_result *d = &t->diff;
    d->is_historic = spec->is_historic;
    d->key = spec->key;
    d->values = spec->values.columns;
    d->current = relation_define(t->a, "current", PLAIN_QUERY(spec->q, spec->current), err);
    if (!d->current || !find_keyed(t, spec, err))
        return false;
    if (!check_keys(t, spec, err) || !find_rejected_keys(t, spec, err))
        return false;
    d->delivered = define_delivered(t, spec, err);
    if (!d->delivered)
        return false;

    if (has_events(t))
        return diff_events(t, spec, err);
    if (t->state.written == 0 && has_unique_keys(t, spec) && !spec->has_sets && !spec->filter)
        return diff_into_empty(t, err);
    return diff_states(t, spec, err);
}

bool diff_count(task *t, dv_error *err)
{
    if (t->diff.is_direct || t->diff.count == 0)
        return true;
    const db_rows *counts = task_query(t, QUERY(t->q, COUNTS, t->diff.changes), err);
    if (!counts)
        return false;
    t->change.inserted = db_integer(counts, 0, 0);
    t->change.updated = db_integer(counts, 0, 1);
    t->change.deleted = db_integer(counts, 0, 2);
    t->diff.absent = db_integer(counts, 0, 3);
    return true;
}

int64_t diff_count_absent(const task *t, dv_error *err)
{
    const relation *absent = define_undelivered(t, err);
    if (!absent)
        return -1;
    const char *text =
        query_render(t->a, QUERY(t->q, "SELECT count(*) FROM {absent} v", absent), err);
    if (!text)
        return -1;
    const db_rows *count = db_query(t->conn, t->a, text, DB_NO_ARGS, err);
    return count ? db_integer(count, 0, 0) : -1;
}

void diff_shape_event_log(arena *a, const model *m, const target *t, tables *list)
{
    const source *s = t->feeds[0]->source;
    if (!s->order_by)
        return;
    table *log = table_auxiliary(a, list, m, t, EVENT_LOG_SUFFIX, TABLE_HISTORY);
    table_column(a, log, "_hk", "bytea", NULL);
    table_column(a, log, "_order", row_values_order_type(s), NULL);
    table_column(a, log, "_hd", "bytea", NULL);
    table_column(a, log, "batch_id", "bigint", NULL);
    table_column(a, log, "_business_key", "text[]", NULL);
    names_add(a, &log->key, "_hk");
    names_add(a, &log->key, "_order");
}

bool diff_apply_event_log(task *t, dv_error *err)
{
    const table *log = task_auxiliary_table(t, EVENT_LOG_SUFFIX);
    if (!log)
        return true;
    const insertion events = {.into = log,
                              .columns = "_hk, _order, _hd, _business_key",
                              .select = QUERY(t->q, EVENTS_TO_LOG, t->diff.found),
                              .stamps = STAMP_BATCH,
                              .expected_rows = t->diff.count,
                              .reads_committed = true};
    return bulk_insert(t, events, err) >= 0;
}
