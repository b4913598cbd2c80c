/* Slowly changing dimensions. A change's _hd is its type 2 hashdiff and then its type 1 hashdiff.
 *
 *   {changes} -> {timeline}: each member's moments; _bound where a version begins or ends
 *             -> {members}: its first moment, its first bound and its last type 1 values
 *             -> {touched}: stored versions that are closed, reopened, overwritten or replaced
 *             -> {opened}: new versions
 *
 * A stored version is replaced if it is inferred, or if it starts at the member's first moment, as
 * when a day's file is corrected. So no version is ever of zero length. */
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"

static const char CURRENT[] =
    "(SELECT {hk} AS _hk, {hd2} || {hd1} AS _hd FROM {table}\n"
    "  WHERE is_current AND NOT is_inferred)";

static const char SPELLINGS[] =
    "(SELECT {hk} AS _hk, {spelled} AS _spelled FROM {table} WHERE NOT is_inferred)";

static const char COUNTS[] =
    "SELECT count(*) FILTER (WHERE _before IS NULL), count(*) FILTER (WHERE _hd IS NULL),\n"
    "       count(*) FILTER (WHERE substr(_before, 1, {hash_size}) <> substr(_hd, 1, {hash_size})),\n"
    "       count(*) FILTER (WHERE substr(_before, {hash_size} + 1) <> substr(_hd, {hash_size} + 1)),\n"
    "       count(*) FILTER (WHERE _line IS NULL) FROM {changes} v";

static const char OLD[] =
    "SELECT {hk} AS _hk, {sk} AS _sk, {hd2} AS _type2, {hd1} AS _type1,\n"
    "       valid_from, valid_to, is_current, is_inferred\n"
    "  FROM {table} c WHERE {narrow} AND EXISTS (SELECT FROM {found} v WHERE v._hk = c.{hk})";

/* A key that goes or comes back does so at the extract date, but never after its next event. */
static const char EVENT_TIME[] =
    "min(CASE WHEN _again IS FALSE THEN {order_time} ELSE {extract_dts} END)\n"
    "    OVER (PARTITION BY v._hk ORDER BY _step DESC)";

/* A version that its own change dates may start after the delete does. It then lasts a microsecond,
 * or else the delete would erase it. Later events wait as well, and so keep their order. */
static const char AFTER_EDGE[] =
    "CASE WHEN b._open AND bool_or(v._hd IS NULL) OVER (PARTITION BY v._hk ORDER BY _step)\n"
    "     THEN b._last_edge + interval '1 microsecond' ELSE b._last_edge END";

/* Nothing happens before the member's last stored edge. */
static const char TIMELINE[] =
    "SELECT *, _type2 IS DISTINCT FROM\n"
    "          CASE WHEN row_number() OVER w = 1 THEN _prior ELSE lag(_type2) OVER w END AS _bound\n"
    "  FROM (SELECT DISTINCT ON (e._hk, e._at) e.*, substr(e._hd, 1, {hash_size}) AS _type2,\n"
    "               p._type2 AS _prior\n"
    "          FROM (SELECT v._hk, v._hd, v._step, v._line{,values:v.%},\n"
    "                       greatest({event_time}, {earliest}) AS _at\n"
    "                  FROM {changes} v\n"
    "                  LEFT JOIN (SELECT _hk, max(CASE WHEN is_current THEN valid_from\n"
    "                                                  ELSE valid_to END) AS _last_edge,\n"
    "                                    bool_or(is_current) AS _open\n"
    "                               FROM {old} WHERE NOT is_inferred GROUP BY _hk) b\n"
    "                    ON b._hk = v._hk) e\n"
    "          LEFT JOIN {old} p ON p._hk = e._hk AND NOT p.is_inferred\n"
    "                           AND p.valid_from < e._at AND p.valid_to >= e._at\n"
    "         ORDER BY e._hk, e._at, e._step DESC) m\n"
    "WINDOW w AS (PARTITION BY _hk ORDER BY _at)";

static const char MEMBERS[] =
    "SELECT DISTINCT ON (_hk) _hk, min(_at) OVER w AS _start,\n"
    "       min(_at) FILTER (WHERE _bound) OVER w AS _first_bound,\n"
    "       substr(_hd, {hash_size} + 1) AS _type1{,type1}\n"
    "  FROM {timeline} WINDOW w AS (PARTITION BY _hk) ORDER BY _hk, _hd IS NULL, _at DESC";

static const char TOUCHED[] =
    "SELECT * FROM (SELECT m.*, o._sk, o.valid_from, o.valid_to, o.is_inferred,\n"
    "                      o.is_inferred OR o.valid_from >= m._start AS _replaced,\n"
    "                      (m._type1 <> o._type1) IS TRUE AS _overwritten,\n"
    "                      CASE WHEN o.valid_to < m._start THEN o.valid_to\n"
    "                           ELSE coalesce(m._first_bound, {open_end}) END AS _until\n"
    "                 FROM {old} o JOIN {members} m ON m._hk = o._hk) v\n"
    " WHERE CASE WHEN is_inferred THEN _type1 IS NOT NULL\n"
    "            ELSE _replaced OR _overwritten OR _until <> valid_to END";

/* The key that this version had before an undo. */
static const char FORMER_KEY[] =
    "(SELECT max(k._sk) FROM {keys} k WHERE k._hk = v._hk AND k.valid_from = v._at)";

/* An inferred member hands its key on, unless that belongs to a version yet to be replayed. */
static const char OPENED[] =
    "(SELECT v._hk, v._line, v._at, v._until, v._type2, m._type1{,versioned:v.%}{,type1:m.%},\n"
    "        CASE WHEN NOT r.is_inferred THEN r._sk\n"
    "             ELSE coalesce({former_key}, CASE WHEN {unpromised} THEN r._sk END) END AS _sk\n"
    "   FROM (SELECT *, coalesce(lead(_at) OVER w, {open_end}) AS _until,\n"
    "                row_number() OVER w = 1 AS _first\n"
    "           FROM {timeline} WHERE _bound WINDOW w AS (PARTITION BY _hk ORDER BY _at)) v\n"
    "   JOIN {members} m ON m._hk = v._hk\n"
    "   LEFT JOIN {touched} r ON r._hk = v._hk AND r._replaced\n"
    "                        AND (r.valid_from = v._at OR r.is_inferred AND v._first)\n"
    "  WHERE v._hd IS NOT NULL)";

static const char UNPROMISED[] =
    "r._sk IS NOT NULL AND (SELECT k.valid_from > {ghost_dts} FROM {keys} k WHERE k._sk = r._sk)\n"
    "                      IS NOT TRUE";

static const char FIRST_VERSIONS[] =
    "(SELECT *, {former_key} AS _sk\n"
    "   FROM (SELECT _hk, _line, {extract_dts} AS _at, {open_end} AS _until,\n"
    "                substr(_hd, 1, {hash_size}) AS _type2, substr(_hd, {hash_size} + 1) AS _type1\n"
    "                {,values} FROM {changes} v) v)";

/* Keys are counted out in the order of the file's lines, so that a rebuild gives the same ones. */
static const char NEXT_KEY[] =
    "coalesce(_sk, {last_key} + count(*) FILTER (WHERE _sk IS NULL)\n"
    "                           OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING))";

static const char IS_TOUCHED[] =
    "{narrow} AND EXISTS (SELECT FROM {touched} v WHERE v._sk = c.{sk})";

static const char DROP_REPLACED[] =
    "DELETE FROM {table} c USING {touched} v\n"
    " WHERE v._sk = c.{sk} AND v._replaced AND {narrow}";

static const char REWRITE[] =
    "UPDATE {table} c\n"
    "   SET valid_to = v._until, is_current = v._until = {open_end}, batch_id = {batch_id},\n"
    "       {hd1} = coalesce(v._type1, c.{hd1})\n"
    "       {,type1:% = CASE WHEN v._overwritten THEN v.% ELSE c.% END}\n"
    "  FROM {touched} v WHERE v._sk = c.{sk} AND NOT v._replaced AND {narrow}";

static const char SHIFT[] =
    "SELECT (SELECT min(_start) FROM {members}),\n"
    "       EXISTS (SELECT FROM {touched} v WHERE _replaced\n"
    "                  AND (SELECT true FROM {table} c WHERE c.{sk} = v._sk) IS NULL)";

static const char INFERRED[] =
    "SELECT {next_key}, _hk, {ghost_dts}, {open_end}, true, true{,key}\n"
    "  FROM (SELECT *, (SELECT k._sk FROM {keys} k WHERE k._hk = v._hk\n"
    "                    ORDER BY k.valid_from, k._sk DESC LIMIT 1) AS _sk\n"
    "          FROM {missing} v) v";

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
    names_add(a, &own->key, own->columns.items[0]);
    names_add(a, &own->second_key, t->hash_key);
    names_add(a, &own->second_key, "valid_from");
    table_before_images(a, out, m, t);

    table *keys = table_auxiliary(a, out, m, t, "keys", TABLE_KEYS);
    table_column(a, keys, "_sk", "bigint", NULL);
    table_column(a, keys, "_hk", "bytea", NULL);
    table_column(a, keys, "valid_from", time, NULL);
    names_add(a, &keys->key, "_sk");
    names_add(a, &keys->second_key, "_hk");
    names_add(a, &keys->second_key, "valid_from");
    names_add(a, &keys->second_key, "_sk");
    diff_shape_event_log(a, m, t, out);
}

static void bind_names(task *t)
{
    const target *own = t->target;
    sql_bind_name(t->q, "sk", mart_key_column(t->a, own->name));
    sql_bind_name(t->q, "hd2", own->payloads[PAYLOAD_VERSIONED].name);
    sql_bind_name(t->q, "hd1", own->payloads[PAYLOAD_OVERWRITTEN].name);
    sql_bind_sql(t->q, "keys", t->tables.items[2].quoted);
    sql_bind_template(t->q, "former_key", t->state.last_key > 0 ? FORMER_KEY : "NULL::bigint");
    sql_bind_template(t->q, "unpromised", UNPROMISED);
    sql_bind_template(t->q, "next_key", NEXT_KEY);
    sql_bind_number(t->q, "last_key", t->state.last_key);
}

static bool plan_versions(task *t, dv_error *err)
{
    const source *s = t->job->source;
    const value_type order = s->order_by ? model_type(s, s->order_by) : TYPE_TEXT;
    const bool dated = order == TYPE_DATE || order == TYPE_TIMESTAMP;
    sql_bind_sql(t->q, "order_time", diff_order_time(s));
    sql_bind_template(t->q, "event_time", dated ? EVENT_TIME : "{extract_dts}");
    sql_bind_template(t->q, "earliest", dated ? AFTER_EDGE : "b._last_edge");
    task_bind_narrow(t, t->q, "c.{hk}", "SELECT _hk FROM {found}", t->changed);
    const db_rows *counts = task_query(t, t->q, COUNTS, err);
    if (!counts || task_scratch(t, t->q, "old", OLD, NULL, DB_NO_ARGS, err) < 0 ||
        task_scratch(t, t->q, "timeline", TIMELINE, NULL, DB_NO_ARGS, err) < 0 ||
        task_scratch(t, t->q, "members", MEMBERS, NULL, DB_NO_ARGS, err) < 0)
        return false;
    t->change.inserted = db_integer(counts, 0, 0);
    t->change.deleted = db_integer(counts, 0, 1);
    t->change.updated = db_integer(counts, 0, 2);
    t->change.overwritten = db_integer(counts, 0, 3);
    t->absent = db_integer(counts, 0, 4);
    t->noted = task_scratch(t, t->q, "touched", TOUCHED, NULL, DB_NO_ARGS, err);
    return t->noted >= 0;
}

static bool diff(task *t, dv_error *err)
{
    diff_spec spec = mart_spec(t);
    spec.hashdiff = "{hd2} || {hd1}";
    spec.current = CURRENT;
    spec.spellings = SPELLINGS;
    const names type1 =
        layout_payload(t->job->layout, &t->target->payloads[PAYLOAD_OVERWRITTEN])->columns;
    bind_names(t);
    sql_bind_list(t->q, "type1", type1, (names){0});
    sql_bind_list(t->q, "versioned", names_without(t->a, spec.values.columns, type1), (names){0});
    if (!diff_rows(t, &spec, err))
        return false;
    sql_bind_template(t->q, "opened", t->direct ? FIRST_VERSIONS : OPENED);
    return t->direct || t->changed == 0 || plan_versions(t, err);
}

static int64_t insert_versions(task *t, const sql *q, insertion what, dv_error *err)
{
    const int64_t rows = bulk_insert(t, q, what, err);
    const db_rows *last =
        rows >= 0 ? task_query(t, t->q, "SELECT max({sk}) FROM {table}", err) : NULL;
    if (!last)
        return -1;
    if (db_integer(last, 0, 0) > t->state.last_key) {
        t->state.last_key = db_integer(last, 0, 0);
        t->state_changed = true;
    }
    t->change.written += rows;
    t->state.written += rows;
    return rows;
}

static bool rewrite_versions(task *t, dv_error *err)
{
    task_bind_narrow(t, t->q, "c.{sk}", "SELECT _sk FROM {touched}", t->noted);
    if (!mart_keep_images(t, t->q, IS_TOUCHED, err))
        return false;
    const db_rows *rewritten = task_query(t, t->q, REWRITE, err);
    if (!rewritten)
        return false;
    t->change.written += rewritten->affected;
    return rewritten->affected == t->noted || task_query(t, t->q, DROP_REPLACED, err);
}

static bool apply(task *t, dv_error *err)
{
    if (t->changed == 0)
        return true;
    const insertion opened = {
        .into = &t->tables.items[0],
        .columns =
            "{sk}, {hk}, valid_from, valid_to, is_current, is_inferred, {hd2}, {hd1}{,values}",
        .stamps = STAMP_BATCH,
        .in_order = true,
        .select =
            "SELECT {next_key}, _hk, _at, _until, _until = {open_end}, false,\n"
            "       _type2, _type1{,values}\n"
            "  FROM {opened} v",
        .about = t->changed,
        .committed = true};
    if ((t->noted > 0 && !rewrite_versions(t, err)) || insert_versions(t, t->q, opened, err) < 0 ||
        !diff_apply_event_log(t, err))
        return false;
    if (t->direct) {
        t->change.inserted = t->change.written;
        return fact_repoint(t, (dimension_shift){.earliest = INT64_MAX, .new_members = true}, err);
    }
    const db_rows *shift = task_query(t, t->q, SHIFT, err);
    return shift && (!db_text(shift, 0, 0) ||
                     fact_repoint(t,
                                  (dimension_shift){.members = sql_render(t->q, "{members}", err),
                                                    .earliest = db_instant(shift, 0, 0),
                                                    .new_members = t->change.inserted > 0,
                                                    .lost_versions = db_boolean(shift, 0, 1)},
                                  err));
}

bool dimension_infer(task *dimension, const char *missing, int64_t rows, dv_error *err)
{
    bind_names(dimension);
    sql *q = sql_new(dimension->a, dimension->q);
    sql_bind_sql(q, "missing", missing);
    sql_bind_list(q, "key", dimension->target->key_columns, (names){0});
    const insertion members = {
        .into = &dimension->tables.items[0],
        .columns = "{sk}, {hk}, valid_from, valid_to, is_current, is_inferred{,key}",
        .stamps = STAMP_BATCH,
        .in_order = true,
        .select = INFERRED,
        .about = rows};
    dimension->step = "apply";
    dimension->change.inferred += rows;
    return insert_versions(dimension, q, members, err) >= 0;
}

const target_ops DIMENSION = {.shape = shape, .diff = diff, .apply = apply};
