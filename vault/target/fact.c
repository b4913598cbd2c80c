/* Facts: one row for each key, pointing at the version of each dimension that held at its time.
 *
 * A pointer follows from the fact's row and the dimension as it stands. So it is worked out again
 * whenever the dimension changes, and needs no before-image to be undone.
 *
 * A member is inferred if it has no version, and a fact with no_match = infer has ever had a row
 * that names it. That holds whichever source loads first.
 *
 * In the templates, {facts} is the rows at hand, arriving or stored, with _hk, _line, extract_dts
 * and the target's columns. {member} is the column with the hash key that a lookup asks for. */
#include "common/db/citus.h"
#include "common/types/hash_sql.h"
#include "vault/baseline/saved_target.h"
#include "vault/changes/change_log.h"
#include "vault/load/bulk_insert.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"
#include "vault/verify/states.h"

static const char CURRENT[] = "SELECT {hk} AS _hk, hashdiff AS _hd FROM {table}";
static const char SPELLINGS[] = "SELECT {hk} AS _hk, {spelling} AS _spelled FROM {table}";

/* Of several events of a key only the last is kept, set against what was stored. */
static const char LAST_EVENTS[] =
    "WITH last_events AS (\n"
    "    SELECT DISTINCT ON (_hk) _hk, _hd, _line{,values},\n"
    "           first_value(_before) OVER (PARTITION BY _hk ORDER BY _step) AS _before\n"
    "      FROM {changes} v ORDER BY _hk, _step DESC)\n"
    "SELECT * FROM last_events v WHERE _hd IS DISTINCT FROM _before";

static const char ARRIVING[] =
    "SELECT *, {extract_dts} AS extract_dts FROM {changes} v WHERE _hd IS NOT NULL";

static const char STORED[] =
    "SELECT *, {hk} AS _hk, 0::bigint AS _line FROM {stored_in} v WHERE {member} IS NOT NULL";

static const char STORED_FOR_MEMBERS[] =
    "SELECT *, {hk} AS _hk, 0::bigint AS _line FROM {stored_in} v\n"
    " WHERE {member} IS NOT NULL AND EXISTS (SELECT FROM {members} m WHERE m._hk = v.{member})";

/* An inferred member does not count, or it would matter which fact's source came first. */
static const char UNMATCHED[] =
    "SELECT r._line, {reason}::text AS reason\n"
    "  FROM {keyed} r JOIN {facts} v ON v._hk = r._hk AND v.{member} = r.{member}\n"
    " WHERE NOT EXISTS (SELECT FROM {dimension} c\n"
    "                    WHERE c.{dimension_hk} = v.{member} AND NOT c.is_inferred AND {narrow})";

/* For a batch that also feeds the dimension. */
static const char ARRIVING_MEMBERS[] =
    "SELECT DISTINCT {dimension_key} AS _hk FROM {rows} r WHERE NOT ({is_delete})";

static const char WITHOUT_ARRIVING_MEMBER[] =
    "SELECT * FROM {facts} v\n"
    " WHERE NOT EXISTS (SELECT FROM {arriving_members} m WHERE m._hk = v.{member})";

static const char MISSING[] =
    "SELECT DISTINCT ON (v.{member}) v.{member} AS _hk, v._line{,member_key:@ AS %}\n"
    "  FROM {facts} v\n"
    " WHERE NOT EXISTS (SELECT FROM {dimension} c WHERE c.{dimension_hk} = v.{member} AND {narrow})\n"
    " ORDER BY v.{member}, v._line, v._hk";

/* The ranges of a member cover all time and do not overlap, so a fact meets at most one. */
static const char RANGES[] =
    "SELECT {dimension_hk} AS _hk, {dimension_sk} AS _sk,\n"
    "       CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,\n"
    "       lead(valid_from, 1, 'infinity') OVER w AS _until,\n"
    "       lead(valid_from, 16) OVER w IS NULL AS _is_recent\n"
    "  FROM {dimension} c WHERE {narrow}\n"
    "WINDOW w AS (PARTITION BY {dimension_hk} ORDER BY valid_from)";

#define IN_ITS_RANGE "d._hk = v.{member} AND {as_of} >= d._from AND {as_of} < d._until"

static const char POINTED_BY_JOIN[] =
    "SELECT v.*, coalesce(d._sk, 0) AS {new_pointer}\n"
    "  FROM {facts} v LEFT JOIN {ranges} d\n"
    "    ON " IN_ITS_RANGE;

/* The join compares a fact with each range of its member, which is fastest while those are few. So
 * it gets only the first and the recent ones, and the index finds a version in between. */
static const char POINTED_BY_JOIN_OR_PROBE[] =
    "SELECT v.*, coalesce(d._sk, (SELECT c.{dimension_sk} FROM {dimension} c\n"
    "                              WHERE c.{dimension_hk} = v.{member} AND c.valid_from <= {as_of}\n"
    "                              ORDER BY c.valid_from DESC LIMIT 1), 0) AS {new_pointer}\n"
    "  FROM {facts} v LEFT JOIN {ranges} d\n"
    "    ON " IN_ITS_RANGE
    "\n"
    "   AND (d._is_recent OR d._from = '-infinity')";

static const char NEW_FACTS[] = "SELECT _hk, _hd{,values}{,pointers:_pointer#} FROM {facts} v";

static const char NEWEST_TIME[] =
    "SELECT least(max(greatest({times:@})), {open_end}) FROM {facts} v\n"
    "HAVING count(*) > 0";

/* A row that this batch itself wrote needs none, since an undo simply deletes it. */
static const char KEEP_BEFORE_IMAGES[] =
    "INSERT INTO {before_images} (_changed_by, {all_columns})\n"
    "SELECT {batch_id}, {all_columns:c.%} FROM {table} c\n"
    " WHERE {narrow}\n"
    "   AND EXISTS (SELECT FROM {changes} v WHERE v._hk = c.{hk} AND v._before IS NOT NULL)\n"
    "   AND c.batch_id <> {batch_id}";

static const char LOSES_ITS_KEY[] =
    "{narrow}\n"
    "   AND EXISTS (SELECT FROM {changes} v WHERE v._hk = c.{hk} AND v._before IS NOT NULL\n"
    "                  AND (v._hd IS NULL OR ROW({own_key:v.%})::text <> ROW({own_key:c.%})::text))";

static const char DROP_REPLACED[] =
    "DELETE FROM {table} c\n"
    " WHERE {narrow}\n"
    "   AND EXISTS (SELECT FROM {changes} v WHERE v._hk = c.{hk} AND v._before IS NOT NULL)";

static const char MOVED[] =
    "SELECT _hk, {new_pointer} AS _sk FROM {facts} v WHERE {pointer} <> {new_pointer}";

static const char REPOINT[] =
    "UPDATE {table} c SET {pointer} = v._sk FROM {moved} v WHERE v._hk = c.{hk} AND {narrow}";

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    table *own = table_own(a, out, t, TABLE_MUTABLE);
    table_source_columns(a, own, t->feeds[0]->source, t->key_columns);
    table_column(a, own, "extract_dts", value_sql_type(TYPE_TIMESTAMP), NULL);
    table_column(a, own, "batch_id", "bigint", NULL);
    table_column(a, own, t->hash_key, "bytea", NULL);
    table_column(a, own, "hashdiff", "bytea", NULL);
    own->fixed_count = own->columns.count;
    for (size_t i = 0; i < t->lookup_count; i++)
        table_column(a, own, mart_key_column(a, t->lookups[i].name), "bigint", NULL);
    table_source_columns(a, own, t->feeds[0]->source, stored);
    for (size_t i = 0; i < t->lookup_count; i++)
        table_column(a, own, target_member_column(a, &t->lookups[i]), "bytea", NULL);
    names_add(a, &own->key, t->hash_key);
    table_before_images(a, out, m, t);
    diff_shape_event_log(a, m, t, out);
}

/* SQL for the time at which the row `v` looks its member up. */
static const char *lookup_time(arena *a, const fact_lookup *lookup)
{
    if (!lookup->at)
        return "v.extract_dts";
    return arena_printf(a, "coalesce(v.%s::timestamptz, v.extract_dts)", sql_quote(a, lookup->at));
}

static void bind_lookup(arena *a, sql *q, const fact_lookup *lookup)
{
    const target *dimension = lookup->dimension;
    sql_bind_table(q, "dimension", dimension->schema, dimension->table);
    sql_bind_name(q, "dimension_hk", dimension->hash_key);
    sql_bind_name(q, "dimension_sk", mart_key_column(a, dimension->name));
    sql_bind_name(q, "member", target_member_column(a, lookup));
    sql_bind_name(q, "pointer", mart_key_column(a, lookup->name));
    sql_bind_sql(q, "as_of", lookup_time(a, lookup));
}

/* One lookup of a fact, over some of its rows. */
typedef struct {
    task *fact;
    task *dimension;
    const fact_lookup *lookup;
    size_t number; /* from 1 */
    sql *q;
    const relation *facts;
} lookup_pass;

static lookup_pass start_pass(task *t, size_t index)
{
    const fact_lookup *lookup = &t->target->lookups[index];
    sql *q = sql_new(t->a, t->q);
    bind_lookup(t->a, q, lookup);
    sql_bind_sql(q, "new_pointer", arena_printf(t->a, "_pointer%zu", index + 1));
    return (lookup_pass){.fact = t,
                         .dimension = task_of(t->job, lookup->dimension),
                         .lookup = lookup,
                         .number = index + 1,
                         .q = q};
}

/* `rows` is roughly the number of `facts`. */
static bool pass_over(lookup_pass *p, const relation *facts, int64_t rows, dv_error *err)
{
    p->facts = facts;
    return task_bind_narrow(p->dimension, p->q,
                            "c.{dimension_hk} = ANY (ARRAY(SELECT {member} FROM {facts} v))", facts,
                            rows, err);
}

/* The rows of the fact, or of its before-images, that name a member which has changed. */
static bool pass_over_stored(lookup_pass *p, const table *rows, dimension_shift shift,
                             dv_error *err)
{
    const task *t = p->fact;
    sql_bind_sql(p->q, "stored_in", rows->quoted);
    const query_spec select = QUERY(p->q, shift.members ? STORED_FOR_MEMBERS : STORED,
                                    relation_alias(t->a, "members", shift.members));
    const relation *facts = relation_define(t->a, "facts", select, err);
    if (!facts)
        return false;
    return pass_over(p, facts, t->state.written + t->change.written, err);
}

/* {facts} again: `rows`, which are the pass's facts, with the column _pointer<number>. */
static const relation *add_pointer(const lookup_pass *p, const relation *rows, dv_error *err)
{
    arena *a = p->fact->a;
    const relation *ranges = relation_define(a, arena_printf(a, "ranges%zu", p->number),
                                             QUERY(p->q, RANGES, p->facts), err);
    if (!ranges)
        return NULL;
    const bool probes = citus_traits(p->fact->job->w->model)->probes_indexes;
    const query_spec select = QUERY(p->q, probes ? POINTED_BY_JOIN_OR_PROBE : POINTED_BY_JOIN, rows,
                                    relation_alias(a, "ranges", ranges));
    return relation_alias(
        a, "facts", relation_define(a, arena_printf(a, "pointed%zu", p->number), select, err));
}

static const relation *without_arriving_member(const lookup_pass *p, dv_error *err)
{
    const task *t = p->fact;
    const source *s = t->job->source;
    sql_bind_name(p->q, "dimension_key", s->keys[p->dimension->feed->key].name);
    sql_bind_sql(p->q, "is_delete", row_values_is_delete(t->a, s));
    const relation *members = task_scratch(
        t, "arriving_members", QUERY(p->q, ARRIVING_MEMBERS, t->job->rows), NULL, DB_NO_ARGS, err);
    if (!members)
        return NULL;
    const query_spec select = QUERY(p->q, WITHOUT_ARRIVING_MEMBER, p->facts, members);
    return relation_alias(t->a, "facts", relation_define(t->a, "other_facts", select, err));
}

static bool reject_unmatched(task *t, size_t index, const relation *arriving, dv_error *err)
{
    lookup_pass p = start_pass(t, index);
    if (!pass_over(&p, arriving, t->diff.count, err))
        return false;
    const relation *facts = p.dimension->feed ? without_arriving_member(&p, err) : arriving;
    if (!facts)
        return false;
    sql_bind_literal(p.q, "reason",
                     arena_printf(t->a, "has a value in %s that is no member of %s",
                                  names_join(t->a, p.lookup->columns, ", "),
                                  p.lookup->dimension->table));
    return diff_reject(t, QUERY(p.q, UNMATCHED, t->diff.keyed, facts), err);
}

/* With order_by, the diff's `changes` become a scratch table of LAST_EVENTS. Its `own` is the
 * arriving {facts}. */
static bool diff(task *t, dv_error *err)
{
    const target *own = t->target;
    diff_result *d = &t->diff;
    diff_spec spec = mart_spec(t);
    spec.hashdiff = sql_quote(t->a, own->payloads[0].name);
    spec.current = CURRENT;
    spec.spellings = SPELLINGS;
    for (size_t i = 0; i < own->lookup_count; i++)
        if (!row_values_add_hash_key(t, &spec.values, target_member_column(t->a, &own->lookups[i]),
                                     t->feed->refs[i], err))
            return false;
    if (!diff_rows(t, &spec, err))
        return false;
    if (t->job->source->order_by) {
        d->changes = task_scratch(t, "changes", QUERY(diff_bindings(t), LAST_EVENTS, d->changes),
                                  t->distribution_column, DB_NO_ARGS, err);
        if (!d->changes)
            return false;
    }
    const relation *arriving =
        relation_define(t->a, "facts", QUERY(t->q, ARRIVING, d->changes), err);
    if (!arriving)
        return false;
    d->own = arriving;
    for (size_t i = 0; own->no_match == NO_MATCH_REJECT && i < own->lookup_count; i++)
        if (!reject_unmatched(t, i, arriving, err))
            return false;
    return diff_count(t, err);
}

/* SQL for each column of the dimension's key, from the row `v`. */
static names member_key(const lookup_pass *p)
{
    const task *t = p->fact;
    const names columns = p->lookup->columns;
    names key = {0};
    for (size_t i = 0; i < columns.count; i++) {
        const char *value = arena_printf(t->a, "v.%s", sql_quote(t->a, columns.items[i]));
        const bool is_text = model_type(t->target->feeds[0]->source, columns.items[i]) == TYPE_TEXT;
        names_add(t->a, &key, is_text ? hash_sql_tidy(t->a, t->job->w->model->hash, value) : value);
    }
    return key;
}

static bool infer_members(const lookup_pass *p, dv_error *err)
{
    sql_bind_list(p->q, "member_key", p->lookup->dimension->key_columns, member_key(p));
    const relation *missing =
        task_scratch(p->fact, "missing", QUERY(p->q, MISSING, p->facts), NULL, DB_NO_ARGS, err);
    if (!missing)
        return false;
    if (missing->rows == 0)
        return true;
    if (!dimension_infer(p->dimension, missing, err))
        return false;
    /* Other facts may have rows that name these members, and so far point at the unknown one. */
    const dimension_shift shift = {.members = missing, .earliest = INT64_MAX, .new_members = true};
    return fact_repoint(p->dimension, shift, err);
}

/* Whether one key may be written in two ways, as "a" and "A" or 1.5 and 1.50. */
static bool may_respell(const task *t)
{
    const names key = t->target->key_columns;
    for (size_t i = 0; i < key.count; i++)
        if (model_type(t->job->source, key.items[i]) == TYPE_DECIMAL)
            return true;
    return t->target->key_case == KEY_CASE_FOLD;
}

static bool drop_replaced(const task *t, dv_error *err)
{
    const int64_t rows = t->change.updated + t->change.deleted;
    if (rows == 0)
        return true;
    /* A DELETE reads only tables. */
    const relation *changes =
        t->job->source->order_by ? t->diff.changes : relation_alias(t->a, "changes", t->diff.found);
    sql *q = sql_new(t->a, t->q);
    mart_bind_before_images(t, q);
    if (!task_bind_narrow(
            t, q, "c.{hk} = ANY (ARRAY(SELECT _hk FROM {changes} v WHERE _before IS NOT NULL))",
            changes, rows, err) ||
        !task_query(t, QUERY(q, KEEP_BEFORE_IMAGES, changes), err))
        return false;
    sql_bind_list(q, "own_key", t->target->key_columns, (names){0});
    if ((t->change.deleted > 0 || may_respell(t)) &&
        !change_log_note_leaving(t, QUERY(q, LOSES_ITS_KEY, changes), err))
        return false;
    return task_query(t, QUERY(q, DROP_REPLACED, changes), err) != NULL;
}

static bool note_newest_time(task *t, const relation *arriving, dv_error *err)
{
    names times = {0};
    for (size_t i = 0; i < t->target->lookup_count; i++)
        names_add_new(t->a, &times, lookup_time(t->a, &t->target->lookups[i]));
    if (times.count == 0)
        return true;
    sql *q = sql_new(t->a, t->q);
    sql_bind_list(q, "times", times, times);
    const db_rows *newest = task_query(t, QUERY(q, NEWEST_TIME, arriving), err);
    if (!newest)
        return false;
    if (newest->count > 0 && db_instant(newest, 0, 0) > t->state.newest_fact) {
        t->state.newest_fact = db_instant(newest, 0, 0);
        t->state_changed = true;
    }
    return true;
}

static bool insert_facts(task *t, const relation *arriving, dv_error *err)
{
    const relation *pointed = arriving;
    names pointers = {0};
    bool dimensions_are_committed = true;
    for (size_t i = 0; i < t->target->lookup_count; i++) {
        lookup_pass p = start_pass(t, i);
        if (!pass_over(&p, arriving, t->diff.count, err))
            return false;
        if (t->target->no_match == NO_MATCH_INFER && !infer_members(&p, err))
            return false;
        pointed = add_pointer(&p, pointed, err);
        if (!pointed)
            return false;
        dimensions_are_committed &= !p.dimension->feed && p.dimension->change.inferred == 0;
        names_add(t->a, &pointers, mart_key_column(t->a, p.lookup->name));
    }
    if (!drop_replaced(t, err))
        return false;
    sql *q = diff_bindings(t);
    sql_bind_list(q, "pointers", pointers, (names){0});
    const insertion rows = {.into = task_own_table(t),
                            .columns = "{hk}, hashdiff{,values}{,pointers}",
                            .select = QUERY(q, NEW_FACTS, pointed),
                            .stamps = STAMP_EXTRACT_DTS | STAMP_BATCH,
                            .expected_rows = t->diff.count,
                            .reads_committed = dimensions_are_committed};
    t->change.written = bulk_insert(t, rows, err);
    return t->change.written >= 0;
}

static bool apply(task *t, dv_error *err)
{
    const relation *arriving = t->diff.own;
    if (t->diff.count == 0)
        return true;
    if (!insert_facts(t, arriving, err))
        return false;
    if (t->diff.is_direct)
        t->change.inserted = t->change.written;
    if (t->target->no_match != NO_MATCH_INFER && !t->state.unmatched) {
        t->state.unmatched = true;
        t->state_changed = true;
    }
    if (!note_newest_time(t, arriving, err))
        return false;
    return diff_apply_event_log(t, err);
}

/* A member that has lost its only version is inferred, as it would have been had it never come. */
static bool infer_lost(task *t, size_t index, dimension_shift shift, dv_error *err)
{
    if (t->target->no_match != NO_MATCH_INFER)
        return true;
    const table *const places[] = {task_own_table(t),
                                   task_auxiliary_table(t, BEFORE_IMAGES_SUFFIX)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        lookup_pass p = start_pass(t, index);
        if (!pass_over_stored(&p, places[i], shift, err) || !infer_members(&p, err))
            return false;
    }
    return true;
}

/* On most days a dimension changes after the time of every stored fact, and none can have moved. */
static bool repoint(task *t, size_t index, dimension_shift shift, dv_error *err)
{
    const bool may_move = shift.lost_versions || shift.earliest <= t->state.newest_fact ||
                          (shift.new_members && t->state.unmatched);
    if (!may_move)
        return true;
    lookup_pass p = start_pass(t, index);
    if (!pass_over_stored(&p, task_own_table(t), shift, err))
        return false;
    const relation *pointed = add_pointer(&p, p.facts, err);
    if (!pointed)
        return false;
    const relation *moved = task_scratch(t, "moved", QUERY(p.q, MOVED, pointed),
                                         t->distribution_column, DB_NO_ARGS, err);
    if (!moved)
        return false;
    if (moved->rows == 0)
        return true;
    if (!task_bind_narrow(t, p.q, "c.{hk} = ANY (ARRAY(SELECT _hk FROM {moved}))", moved,
                          moved->rows, err))
        return false;
    if (!task_query(t, QUERY(p.q, REPOINT, moved), err))
        return false;
    return change_log_note_hashes(t, QUERY(p.q, "SELECT _hk FROM {moved} v", moved), err);
}

typedef bool lookup_step(task *t, size_t index, dimension_shift shift, dv_error *err);

/* For each lookup of the dimension by a fact that has rows, even if only from this batch. */
static bool each_lookup(task *dimension, dimension_shift shift, lookup_step *step, dv_error *err)
{
    const job *j = dimension->job;
    for (task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        if (t->state.written + t->change.written == 0)
            continue;
        for (size_t i = 0; i < t->target->lookup_count; i++) {
            if (t->target->lookups[i].dimension != dimension->target)
                continue;
            t->step = dimension->step;
            if (!step(t, i, shift, err))
                return false;
        }
    }
    return true;
}

bool fact_repoint(task *dimension, dimension_shift shift, dv_error *err)
{
    /* An undo has no need to infer: it has put such members back from the before-images. */
    const bool infers = shift.lost_versions && dimension->job->batch;
    if (infers && !each_lookup(dimension, shift, infer_lost, err))
        return false;
    return each_lookup(dimension, shift, repoint, err);
}

/* Change sets. A key's rows may spell it differently, and must still come together. */
static const char STATES[] =
    "WITH " STATES_BOTH_SIDES
    "\n"
    "SELECT {hk}, {key}, {values}, _earlier, _earlier, false, NULL, NULL\n"
    "  FROM both_sides s WINDOW w AS (PARTITION BY {hk} ORDER BY _earlier DESC)\n"
    " ORDER BY {order:first_value(@) OVER w}, {hk}, _earlier DESC";

static const char *states(const states_query *s)
{
    states_bind_both_sides(s);
    return STATES;
}

/* Verify. A fact belongs to the last version that began by its time, or else to the first. This
 * checks the version that it points at, and so need not search among the others. */
static const char MISPOINTED[] =
    "SELECT " AUDIT_KEY
    " FROM {table} v\n"
    "  LEFT JOIN (SELECT {dimension_hk} AS _hk, {dimension_sk} AS _sk,\n"
    "                    CASE WHEN row_number() OVER w > 1 THEN valid_from END AS _from,\n"
    "                    lead(valid_from) OVER w AS _until\n"
    "               FROM {dimension} WINDOW w AS (PARTITION BY {dimension_hk} ORDER BY valid_from)) d\n"
    "    ON d._sk = v.{pointer}\n"
    "  LEFT JOIN (SELECT DISTINCT {dimension_hk} AS _hk FROM {dimension}) m ON m._hk = v.{member}\n"
    " WHERE CASE WHEN m._hk IS NULL THEN v.{pointer} IS DISTINCT FROM 0\n"
    "            ELSE d._hk IS DISTINCT FROM m._hk OR {as_of} < d._from OR {as_of} >= d._until END";

static bool audit_fact(const audit *u, dv_error *err)
{
    for (size_t i = 0; i < u->target->lookup_count; i++) {
        const fact_lookup *lookup = &u->target->lookups[i];
        const char *pointer = mart_key_column(u->a, lookup->name);
        sql *q = sql_new(u->a, u->q);
        bind_lookup(u->a, q, lookup);
        const audit_rule rule = {
            "lookups", arena_printf(u->a, "%s is not the version of the fact's time", pointer),
            MISPOINTED};
        if (!audit_pointer(u, pointer, lookup->dimension, err) || !audit_apply(u, q, rule, err))
            return false;
    }
    return true;
}

const target_ops FACT = {.section = "fact",
                         .auxiliary_suffixes = {EVENT_LOG_SUFFIX, BEFORE_IMAGES_SUFFIX},
                         .joins_dimensions = true,
                         .shape = shape,
                         .diff = diff,
                         .apply = apply,
                         .states = states,
                         .list_saved = saved_fact,
                         .audit = audit_fact};
