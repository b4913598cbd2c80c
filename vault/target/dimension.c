/* Slowly changing dimensions. A change to a type 2 column closes the member's version and opens a
 * new one. A change to a type 1 column overwrites it in all of the member's versions. So that one
 * diff finds both, its _hd is the type 2 hashdiff followed by the type 1 hashdiff.
 *
 * Say that city is of type 2 and name of type 1, and a batch has two events for one member:
 *
 *   stored              events              afterwards
 *   7  Ann  Graz  1st-  3rd  Anna  Graz     7  Anna  Graz  1st-5th   overwritten and closed
 *                       5th  Anna  Lyon     8  Anna  Lyon  5th-      opened
 *
 * The diff plans that in four scratch tables, and apply carries it out:
 *
 *   {old}       the stored versions of the members that change                    version 7
 *   {timeline}  each member's moments, _at; _bound where a version begins or ends 3rd, 5th (bound)
 *   {members}   its first moment, its first bound and its last type 1 values      3rd, 5th, Anna
 *   {touched}   stored versions to close, reopen, overwrite or replace            7, until the 5th
 *
 * A stored version is replaced if it is inferred, or if it starts at the member's first moment, as
 * when a day's file is corrected. So no version is ever of zero length.
 *
 * A version that an undo took out gets its surrogate key back when it is loaded again.
 * {former_keys} keeps such keys; see surrogate_keys.h. */
#include "vault/baseline/saved_target.h"
#include "vault/changes/change_log.h"
#include "vault/load/bulk_insert.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"
#include "vault/verify/states.h"

static const char CURRENT[] =
    "SELECT {hk} AS _hk, {hd2} || {hd1} AS _hd FROM {table}\n"
    " WHERE is_current AND NOT is_inferred";

/* The same for lookups through the index, which each of a member's events makes. This one stops at
 * the newest version, where the other would read them all. */
static const char CURRENT_OF_NEWEST[] =
    "SELECT DISTINCT ON ({hk}) {hk} AS _hk,\n"
    "       CASE WHEN is_current AND NOT is_inferred THEN {hd2} || {hd1} END AS _hd\n"
    "  FROM {table} ORDER BY {hk} DESC, valid_from DESC";

static const char SPELLINGS[] =
    "SELECT {hk} AS _hk, {spelling} AS _spelled FROM {table} WHERE NOT is_inferred";

static const char COUNTS[] =
    "SELECT count(*) FILTER (WHERE _before IS NULL), count(*) FILTER (WHERE _hd IS NULL),\n"
    "       count(*) FILTER (WHERE substr(_before, 1, {hash_size}) <> substr(_hd, 1, {hash_size})),\n"
    "       count(*) FILTER (WHERE substr(_before, {hash_size} + 1) <> substr(_hd, {hash_size} + 1)),\n"
    "       count(*) FILTER (WHERE _line IS NULL) FROM {changes} v";

static const char OLD[] =
    "SELECT {hk} AS _hk, {sk} AS _sk, {hd2} AS _type2, {hd1} AS _type1,\n"
    "       valid_from, valid_to, is_current, is_inferred\n"
    "  FROM {table} c WHERE {narrow} AND EXISTS (SELECT FROM {found} v WHERE v._hk = c.{hk})";

/* When a version of the member last began or ended. No change is dated before that. */
static const char LAST_BOUNDS[] =
    "SELECT _hk, max(CASE WHEN is_current THEN valid_from ELSE valid_to END) AS _last_bound,\n"
    "       bool_or(is_current) AS _open\n"
    "  FROM {old} WHERE NOT is_inferred GROUP BY _hk";

static const char MOMENTS_BY_EXTRACT[] =
    "SELECT v._hk, v._hd, v._step, v._line{,values:v.%},\n"
    "       greatest({extract_dts}, b._last_bound) AS _at\n"
    "  FROM {changes} v LEFT JOIN {last_bounds} b ON b._hk = v._hk";

/* A key that is absent, or comes back, has no event to date that. It takes the extract date, or the
 * time of its next event if that is earlier.
 *
 * A delete may be dated before the open version began. That version then lasts a microsecond, or
 * the delete would erase it. The events after the delete move too, and so keep their order. */
static const char MOMENTS_BY_EVENT[] =
    "SELECT v._hk, v._hd, v._step, v._line{,values:v.%},\n"
    "       greatest(\n"
    "           min(CASE WHEN _again IS FALSE THEN {order_time} ELSE {extract_dts} END)\n"
    "               OVER (PARTITION BY v._hk ORDER BY _step DESC),\n"
    "           CASE WHEN b._open AND bool_or(v._hd IS NULL) OVER (PARTITION BY v._hk ORDER BY _step)\n"
    "                THEN b._last_bound + interval '1 microsecond' ELSE b._last_bound END) AS _at\n"
    "  FROM {changes} v LEFT JOIN {last_bounds} b ON b._hk = v._hk";

/* A moment is set against the one before it. Only a member's first needs the stored version that
 * held just before, so the others join on NULL, and do not each meet all its versions. */
static const char TIMELINE[] =
    "WITH last_of_each_moment AS (\n"
    "    SELECT DISTINCT ON (_hk, _at) *, substr(_hd, 1, {hash_size}) AS _type2\n"
    "      FROM {moments} e ORDER BY _hk, _at, _step DESC),\n"
    "in_turn AS (\n"
    "    SELECT *, lag(_type2) OVER w AS _prior,\n"
    "           CASE WHEN row_number() OVER w = 1 THEN _hk END AS _first_of\n"
    "      FROM last_of_each_moment m WINDOW w AS (PARTITION BY _hk ORDER BY _at))\n"
    "SELECT m._hk, m._hd, m._line, m._at, m._type2{,values:m.%},\n"
    "       m._type2 IS DISTINCT FROM coalesce(m._prior, p._type2) AS _bound\n"
    "  FROM in_turn m\n"
    "  LEFT JOIN {old} p ON p._hk = m._first_of AND NOT p.is_inferred\n"
    "                   AND p.valid_from < m._at AND p.valid_to >= m._at";

static const char MEMBERS[] =
    "SELECT DISTINCT ON (_hk) _hk, min(_at) OVER w AS _start,\n"
    "       min(_at) FILTER (WHERE _bound) OVER w AS _first_bound,\n"
    "       substr(_hd, {hash_size} + 1) AS _type1{,type1}\n"
    "  FROM {timeline} WINDOW w AS (PARTITION BY _hk) ORDER BY _hk, _hd IS NULL, _at DESC";

static const char TOUCHED[] =
    "WITH outcomes AS (\n"
    "    SELECT m.*, o._sk, o.valid_from, o.valid_to, o.is_inferred,\n"
    "           o.is_inferred OR o.valid_from >= m._start AS _replaced,\n"
    "           (m._type1 <> o._type1) IS TRUE AS _overwritten,\n"
    "           CASE WHEN o.valid_to < m._start THEN o.valid_to\n"
    "                ELSE coalesce(m._first_bound, {open_end}) END AS _until\n"
    "      FROM {old} o JOIN {members} m ON m._hk = o._hk)\n"
    "SELECT * FROM outcomes v\n"
    " WHERE CASE WHEN is_inferred THEN _type1 IS NOT NULL\n"
    "            ELSE _replaced OR _overwritten OR _until <> valid_to END";

/* The versions to open: {starts}, then {recalled} with their former keys, then {opened}. */

static const char STARTS[] =
    "SELECT *, coalesce(lead(_at) OVER w, {open_end}) AS _until, row_number() OVER w = 1 AS _first\n"
    "  FROM {timeline} WHERE _bound WINDOW w AS (PARTITION BY _hk ORDER BY _at)";

static const char STARTS_IN_EMPTY[] =
    "SELECT _hk, _line, {extract_dts} AS _at, {open_end} AS _until,\n"
    "       substr(_hd, 1, {hash_size}) AS _type2, substr(_hd, {hash_size} + 1) AS _type1{,values}\n"
    "  FROM {changes} v";

static const char RECALLED[] =
    "SELECT *, (SELECT max(k._sk) FROM {former_keys} k\n"
    "            WHERE k._hk = v._hk AND k.valid_from = v._at) AS _former\n"
    "  FROM {starts} v";

static const char NOTHING_TO_RECALL[] = "SELECT *, NULL::bigint AS _former FROM {starts} v";

/* A version takes the key of the one that it replaces. But if that one is an inferred member, its
 * key may be the former key of a real version that is yet to be replayed, and is then left to it.
 */
static const char OPENED[] =
    "SELECT v._hk, v._line, v._at, v._until, v._type2, m._type1{,versioned:v.%}{,type1:m.%},\n"
    "       CASE WHEN NOT r.is_inferred THEN r._sk\n"
    "            ELSE coalesce(v._former,\n"
    "                          CASE WHEN r._sk IS NOT NULL\n"
    "                                AND (SELECT k.valid_from > {ghost_dts} FROM {former_keys} k\n"
    "                                      WHERE k._sk = r._sk) IS NOT TRUE THEN r._sk END)\n"
    "        END AS _sk\n"
    "  FROM {recalled} v JOIN {members} m ON m._hk = v._hk\n"
    "  LEFT JOIN {touched} r ON r._hk = v._hk AND r._replaced\n"
    "                       AND (r.valid_from = v._at OR r.is_inferred AND v._first)\n"
    " WHERE v._hd IS NOT NULL";

static const char OPENED_IN_EMPTY[] = "SELECT *, _former AS _sk FROM {recalled} v";

/* A row's _sk, or else the next new key. Keys are counted out in the order of the file's lines, so
 * that a rebuild gives the same ones. */
#define SURROGATE_KEY                                                                              \
    "coalesce(_sk, {last_key} + count(*) FILTER (WHERE _sk IS NULL)\n"                             \
    "                                  OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING))"

static const char NEW_VERSIONS[] =
    "SELECT " SURROGATE_KEY
    ",\n"
    "       _hk, _at, _until, _until = {open_end}, false, _type2, _type1{,values}\n"
    "  FROM {opened} v";

static const char INFERRED[] =
    "WITH recalled AS (\n"
    "    SELECT *, (SELECT k._sk FROM {former_keys} k WHERE k._hk = v._hk\n"
    "                ORDER BY k.valid_from, k._sk DESC LIMIT 1) AS _sk\n"
    "      FROM {missing} v)\n"
    "SELECT " SURROGATE_KEY
    ",\n"
    "       _hk, {ghost_dts}, {open_end}, true, true{,key}\n"
    "  FROM recalled v";

/* A row that this batch itself wrote needs none, since an undo simply deletes it. */
static const char KEEP_BEFORE_IMAGES[] =
    "INSERT INTO {before_images} (_changed_by, {all_columns})\n"
    "SELECT {batch_id}, {all_columns:c.%} FROM {table} c\n"
    " WHERE {narrow} AND EXISTS (SELECT FROM {touched} v WHERE v._sk = c.{sk})\n"
    "   AND c.batch_id <> {batch_id}";

static const char REWRITE[] =
    "UPDATE {table} c\n"
    "   SET valid_to = v._until, is_current = v._until = {open_end}, batch_id = {batch_id},\n"
    "       {hd1} = coalesce(v._type1, c.{hd1})\n"
    "       {,type1:% = CASE WHEN v._overwritten THEN v.% ELSE c.% END}\n"
    "  FROM {touched} v WHERE v._sk = c.{sk} AND NOT v._replaced AND {narrow}";

static const char IS_REPLACED[] =
    "{narrow} AND EXISTS (SELECT FROM {touched} v WHERE v._sk = c.{sk} AND v._replaced)";

static const char DROP_REPLACED[] =
    "DELETE FROM {table} c USING {touched} v\n"
    " WHERE v._sk = c.{sk} AND v._replaced AND {narrow}";

/* For the facts: the earliest moment that changed, and whether a surrogate key is gone. */
static const char SHIFT[] =
    "SELECT (SELECT min(_start) FROM {members}),\n"
    "       EXISTS (SELECT FROM {touched} v WHERE _replaced\n"
    "                  AND (SELECT true FROM {table} c WHERE c.{sk} = v._sk) IS NULL)";

/* Members that have lost their only version, and were once inferred for a fact whose before-image
 * is pruned. */
static const char ONCE_INFERRED[] =
    "SELECT DISTINCT ON ({hk}) {hk} AS _hk, 0::bigint AS _line{,key} FROM {before_images} b\n"
    " WHERE is_inferred AND batch_id IN (SELECT batch_id FROM {ledger}.batches WHERE pruned)\n"
    "   AND EXISTS (SELECT FROM {members} m WHERE m._hk = b.{hk})\n"
    "   AND NOT EXISTS (SELECT FROM {table} c WHERE c.{hk} = b.{hk})";

/* The scratch tables that apply reads. A direct diff, and one that found nothing, makes none. */
typedef struct {
    const relation *timeline;
    const relation *members;
    const relation *touched;
} dimension_diff;

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    const char *time = value_sql_type(TYPE_TIMESTAMP);
    table *own = table_own(a, out, t, TABLE_MUTABLE);
    own->distribution_column = NULL;
    own->has_spare_room = true;
    table_column(a, own, mart_key_column(a, t->name), "bigint", "0");
    table_source_columns(a, own, t->feeds[0]->source, t->key_columns);
    table_column(a, own, "valid_from", time, "{ghost_dts}");
    table_column(a, own, "valid_to", time, "{open_end}");
    table_column(a, own, "is_current", "boolean", "true");
    table_column(a, own, "is_inferred", "boolean", "false");
    table_column(a, own, "batch_id", "bigint", "0");
    table_column(a, own, t->hash_key, "bytea", "{ghost}");
    table_column(a, own, t->payloads[PAYLOAD_VERSIONED].name, "bytea", NULL);
    table_column(a, own, t->payloads[PAYLOAD_OVERWRITTEN].name, "bytea", NULL);
    own->fixed_count = own->columns.count;
    table_source_columns(a, own, t->feeds[0]->source, stored);
    names_add(a, &own->key, mart_key_column(a, t->name));
    names_add(a, &own->second_key, t->hash_key);
    names_add(a, &own->second_key, "valid_from");
    table_before_images(a, out, m, t);

    table *keys = table_auxiliary(a, out, m, t, FORMER_KEYS_SUFFIX, TABLE_KEYS);
    table_column(a, keys, "_sk", "bigint", NULL);
    table_column(a, keys, "_hk", "bytea", NULL);
    table_column(a, keys, "valid_from", time, NULL);
    names_add(a, &keys->key, "_sk");
    names_add(a, &keys->second_key, "_hk");
    names_add(a, &keys->second_key, "valid_from");
    names_add(a, &keys->second_key, "_sk");
    diff_shape_event_log(a, m, t, out);
}

static void bind_columns(arena *a, sql *q, const target *t)
{
    sql_bind_name(q, "sk", mart_key_column(a, t->name));
    sql_bind_name(q, "hd2", t->payloads[PAYLOAD_VERSIONED].name);
    sql_bind_name(q, "hd1", t->payloads[PAYLOAD_OVERWRITTEN].name);
}

static sql *bind_dimension(const task *t)
{
    sql *q = diff_bindings(t);
    bind_columns(t->a, q, t->target);
    sql_bind_sql(q, "former_keys", task_auxiliary_table(t, FORMER_KEYS_SUFFIX)->quoted);
    sql_bind_number(q, "last_key", t->state.last_key);
    return q;
}

/* After diff_rows: also splits {values} into {type1} and {versioned}. */
static sql *bind_changes(const task *t)
{
    const names type1 =
        layout_payload(t->job->layout, &t->target->payloads[PAYLOAD_OVERWRITTEN])->columns;
    sql *q = bind_dimension(t);
    sql_bind_list(q, "type1", type1, (names){0});
    sql_bind_list(q, "versioned", names_without(t->a, t->diff.values, type1), (names){0});
    return q;
}

/* A dimension is not distributed, and so neither are its scratch tables. */
static const relation *keep(const task *t, const char *name, query_spec select, dv_error *err)
{
    return task_scratch(t, name, select, NULL, DB_NO_ARGS, err);
}

static bool count_changes(task *t, dv_error *err)
{
    const db_rows *counts = task_query(t, QUERY(t->q, COUNTS, t->diff.changes), err);
    if (!counts)
        return false;
    t->change.inserted = db_integer(counts, 0, 0);
    t->change.deleted = db_integer(counts, 0, 1);
    t->change.updated = db_integer(counts, 0, 2);
    t->change.overwritten = db_integer(counts, 0, 3);
    t->diff.absent = db_integer(counts, 0, 4);
    return true;
}

static const relation *find_timeline(const task *t, sql *q, const relation *old, dv_error *err)
{
    const relation *bounds = relation_define(t->a, "last_bounds", QUERY(q, LAST_BOUNDS, old), err);
    if (!bounds)
        return NULL;
    const char *order_time = row_values_order_time(t->job->source);
    sql_bind_sql(q, "order_time", order_time);
    const char *template = order_time ? MOMENTS_BY_EVENT : MOMENTS_BY_EXTRACT;
    const relation *moments =
        relation_define(t->a, "moments", QUERY(q, template, t->diff.changes, bounds), err);
    return moments ? keep(t, "timeline", QUERY(q, TIMELINE, moments, old), err) : NULL;
}

static bool plan_versions(const task *t, dimension_diff *plan, dv_error *err)
{
    sql *q = bind_changes(t);
    if (!task_bind_narrow(t, q, "c.{hk} = ANY (ARRAY(SELECT _hk FROM {found}))", t->diff.found,
                          t->diff.count, err))
        return false;
    const relation *old = keep(t, "old", QUERY(q, OLD, t->diff.found), err);
    if (!old)
        return false;
    plan->timeline = find_timeline(t, q, old, err);
    if (!plan->timeline)
        return false;
    plan->members = keep(t, "members", QUERY(q, MEMBERS, plan->timeline), err);
    if (!plan->members)
        return false;
    plan->touched = keep(t, "touched", QUERY(q, TOUCHED, old, plan->members), err);
    return plan->touched != NULL;
}

static bool diff(task *t, dv_error *err)
{
    diff_spec spec = mart_spec(t);
    spec.q = bind_dimension(t);
    spec.hashdiff = sql_render(spec.q, "{hd2} || {hd1}", err);
    const bool probes_for_events = t->job->source->order_by && task_probes(t, t->job->row_count);
    spec.current = probes_for_events ? CURRENT_OF_NEWEST : CURRENT;
    spec.spellings = SPELLINGS;
    if (!spec.hashdiff || !diff_rows(t, &spec, err))
        return false;
    if (t->diff.is_direct || t->diff.count == 0)
        return true;
    dimension_diff *plan = ARENA_NEW(t->a, dimension_diff, 1);
    t->diff.own = plan;
    if (!count_changes(t, err))
        return false;
    return plan_versions(t, plan, err);
}

static bool insert_versions(task *t, insertion what, dv_error *err)
{
    const int64_t rows = bulk_insert(t, what, err);
    if (rows < 0)
        return false;
    const db_rows *last =
        task_query(t, PLAIN_QUERY(what.select.q, "SELECT max({sk}) FROM {table}"), err);
    if (!last)
        return false;
    if (db_integer(last, 0, 0) > t->state.last_key) {
        t->state.last_key = db_integer(last, 0, 0);
        t->state_changed = true;
    }
    t->change.written += rows;
    t->state.written += rows;
    return true;
}

static bool rewrite_versions(task *t, const relation *touched, dv_error *err)
{
    sql *q = bind_changes(t);
    mart_bind_before_images(t, q);
    if (!task_bind_narrow(t, q, "c.{sk} = ANY (ARRAY(SELECT _sk FROM {touched}))", touched,
                          touched->rows, err) ||
        !task_query(t, QUERY(q, KEEP_BEFORE_IMAGES, touched), err))
        return false;
    const db_rows *rewritten = task_query(t, QUERY(q, REWRITE, touched), err);
    if (!rewritten)
        return false;
    t->change.written += rewritten->affected;
    if (rewritten->affected == touched->rows)
        return true;
    if (!change_log_note_leaving(t, QUERY(q, IS_REPLACED, touched), err))
        return false;
    return task_query(t, QUERY(q, DROP_REPLACED, touched), err) != NULL;
}

/* `plan` is NULL after a direct diff. */
static const relation *define_opened(const task *t, const sql *q, const dimension_diff *plan,
                                     dv_error *err)
{
    const relation *starts = relation_define(
        t->a, "starts",
        plan ? QUERY(q, STARTS, plan->timeline) : QUERY(q, STARTS_IN_EMPTY, t->diff.changes), err);
    if (!starts)
        return NULL;
    const char *recall = t->state.last_key > 0 ? RECALLED : NOTHING_TO_RECALL;
    const relation *recalled = relation_define(t->a, "recalled", QUERY(q, recall, starts), err);
    if (!recalled)
        return NULL;
    return relation_define(t->a, "opened",
                           plan ? QUERY(q, OPENED, recalled, plan->members, plan->touched)
                                : QUERY(q, OPENED_IN_EMPTY, recalled),
                           err);
}

static bool open_versions(task *t, const dimension_diff *plan, dv_error *err)
{
    const sql *q = bind_changes(t);
    const relation *opened = define_opened(t, q, plan, err);
    if (!opened)
        return false;
    const insertion versions = {
        .into = task_own_table(t),
        .columns =
            "{sk}, {hk}, valid_from, valid_to, is_current, is_inferred, {hd2}, {hd1}{,values}",
        .select = QUERY(q, NEW_VERSIONS, opened),
        .stamps = STAMP_BATCH,
        .expected_rows = t->diff.count,
        .reads_committed = true,
        .is_in_order = true};
    return insert_versions(t, versions, err);
}

static bool infer_again(task *t, const relation *members, dv_error *err)
{
    sql *q = bind_dimension(t);
    mart_bind_before_images(t, q);
    sql_bind_list(q, "key", t->target->key_columns, (names){0});
    const relation *missing = keep(t, "missing", QUERY(q, ONCE_INFERRED, members), err);
    if (!missing || missing->rows == 0)
        return missing != NULL;
    if (!dimension_infer(t, missing, err))
        return false;
    const dimension_shift shift = {.members = missing, .earliest = INT64_MAX, .new_members = true};
    return fact_repoint(t, shift, err);
}

static bool repoint_facts(task *t, const dimension_diff *plan, dv_error *err)
{
    const db_rows *found =
        task_query(t, QUERY(bind_dimension(t), SHIFT, plan->members, plan->touched), err);
    if (!found)
        return false;
    if (!db_text(found, 0, 0))
        return true;
    const dimension_shift shift = {.members = plan->members,
                                   .earliest = db_instant(found, 0, 0),
                                   .new_members = t->change.inserted > 0,
                                   .lost_versions = db_boolean(found, 0, 1)};
    if (!fact_repoint(t, shift, err))
        return false;
    return shift.lost_versions ? infer_again(t, plan->members, err) : true;
}

static bool apply(task *t, dv_error *err)
{
    const dimension_diff *plan = t->diff.own;
    if (t->diff.count == 0)
        return true;
    if (plan && plan->touched->rows > 0 && !rewrite_versions(t, plan->touched, err))
        return false;
    if (!open_versions(t, plan, err) || !diff_apply_event_log(t, err))
        return false;
    if (plan)
        return repoint_facts(t, plan, err);
    t->change.inserted = t->change.written;
    return fact_repoint(t, (dimension_shift){.earliest = INT64_MAX, .new_members = true}, err);
}

bool dimension_infer(task *dimension, const relation *missing, dv_error *err)
{
    sql *q = bind_dimension(dimension);
    sql_bind_list(q, "key", dimension->target->key_columns, (names){0});
    const insertion members = {
        .into = task_own_table(dimension),
        .columns = "{sk}, {hk}, valid_from, valid_to, is_current, is_inferred{,key}",
        .select = QUERY(q, INFERRED, missing),
        .stamps = STAMP_BATCH,
        .expected_rows = missing->rows,
        .is_in_order = true};
    dimension->step = "apply";
    dimension->change.inferred += missing->rows;
    if (!insert_versions(dimension, members, err))
        return false;
    return change_log_note_hashes(dimension, QUERY(q, "SELECT _hk FROM {missing} v", missing), err);
}

/* Change sets. A closed version that kept its range (_past) only had its type 1 values overwritten.
 * Filling in an inferred member is an insert, so that row is no earlier state. */
static const char STATES[] =
    "WITH " STATES_BOTH_SIDES
    ",\n"
    "versions AS (\n"
    "    SELECT *, bool_or(_earlier AND NOT is_current)\n"
    "              OVER (PARTITION BY {hk}, valid_from, valid_to) AS _past\n"
    "      FROM both_sides s WHERE NOT (_earlier AND is_inferred))\n"
    "SELECT {hk}, {key}, {values}, _earlier, _earlier OR NOT is_current,\n"
    "       is_inferred OR valid_from > lag(CASE WHEN _earlier THEN valid_from\n"
    "                                            ELSE valid_to END) OVER w,\n"
    "       {hd2}, {hd1}\n"
    "  FROM versions s\n"
    " WHERE NOT _past WINDOW w AS (PARTITION BY {hk} ORDER BY _earlier DESC, valid_from)\n"
    " ORDER BY {order:first_value(@) OVER w}, {hk}, _earlier DESC, valid_from";

static const char *states(const states_query *s)
{
    states_bind_both_sides(s);
    bind_columns(s->a, s->q, s->target);
    return STATES;
}

/* Verify. The type 1 hashdiffs stand for the values, which are checked against them. */
static const audit_rule RULES[] = {
    {"ghosts", "the unknown member is missing",
     "SELECT 'batch 0' FROM {table} WHERE {hk} = {ghost} AND batch_id = 0 AND {sk} = 0\n"
     "HAVING count(*) = 0"},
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

static bool audit_dimension(const audit *u, dv_error *err)
{
    bind_columns(u->a, u->q, u->target);
    return audit_apply_all(u, RULES, COUNT_OF(RULES), err);
}

const target_ops DIMENSION = {.section = "dimension",
                              .auxiliary_suffixes = {EVENT_LOG_SUFFIX, BEFORE_IMAGES_SUFFIX},
                              .has_surrogate_key = true,
                              .has_type1 = true,
                              .shape = shape,
                              .diff = diff,
                              .apply = apply,
                              .before_undo = surrogate_keys_add,
                              .states = states,
                              .list_saved = saved_dimension,
                              .audit = audit_dimension};
