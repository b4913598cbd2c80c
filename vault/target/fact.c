/* Facts: one row for each key, pointing at the version of each dimension that held at its time.
 *
 * A pointer is a function of the fact's row and of the dimension as it stands. So it is worked out
 * again whenever the dimension shifts, and needs no image to be undone.
 *
 * A member is inferred if it has no version, and a fact with no_match = infer has ever had a row
 * that names it. That holds whichever source loads first. */
#include "common/types/hash_sql.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"

static const char CURRENT[] = "(SELECT {hk} AS _hk, hashdiff AS _hd FROM {table})";
static const char SPELLINGS[] = "(SELECT {hk} AS _hk, {spelled} AS _spelled FROM {table})";

/* Of several events of a key only the last is kept, set against what was stored. */
static const char LAST_EVENTS[] =
    "SELECT * FROM (SELECT DISTINCT ON (_hk) _hk, _hd, _line{,values},\n"
    "                      first_value(_before) OVER (PARTITION BY _hk ORDER BY _step) AS _before\n"
    "                 FROM {changes} v ORDER BY _hk, _step DESC) v\n"
    " WHERE _hd IS DISTINCT FROM _before";

static const char ARRIVING[] =
    "(SELECT *, {extract_dts} AS extract_dts FROM {changes} v WHERE _hd IS NOT NULL)";

/* An inferred member does not count, or it would matter which fact's source came first. */
static const char UNMATCHED[] =
    "SELECT r._line, {reason}::text AS reason\n"
    "  FROM {keyed} r JOIN {facts} v ON v._hk = r._hk AND v.{member} = r.{member}\n"
    " WHERE NOT EXISTS (SELECT FROM {dimension} c\n"
    "                    WHERE c.{dimension_hk} = v.{member} AND NOT c.is_inferred AND {narrow})\n"
    "   AND {is_not_arriving}";

static const char IS_NOT_ARRIVING[] =
    "NOT EXISTS (SELECT FROM {arriving_members} m WHERE m._hk = v.{member})";

static const char MISSING[] =
    "SELECT DISTINCT ON (v.{member}) v.{member} AS _hk, v._line{,member_key:@ AS %}\n"
    "  FROM {facts} v\n"
    " WHERE NOT EXISTS (SELECT FROM {dimension} c WHERE c.{dimension_hk} = v.{member} AND {narrow})\n"
    " ORDER BY v.{member}, v._line, v._hk";

/* The ranges of a member cover all time and do not overlap, so a fact meets at most one. */
static const char JOIN_VERSION[] =
    "LEFT JOIN (SELECT {dimension_hk} AS _hk, {dimension_sk} AS _sk,\n"
    "                  CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,\n"
    "                  lead(valid_from, 1, 'infinity') OVER w AS _until\n"
    "             FROM {dimension} c WHERE {narrow}\n"
    "           WINDOW w AS (PARTITION BY {dimension_hk} ORDER BY valid_from)) {alias}\n"
    "  ON {alias}._hk = v.{member} AND {as_of} >= {alias}._from AND {as_of} < {alias}._until";

static const char IS_REPLACED[] =
    "{narrow} AND EXISTS (SELECT FROM {changes} v WHERE v._hk = c.{hk} AND v._before IS NOT NULL)";

static const char STORED[] =
    "(SELECT *, {hk} AS _hk, 0::bigint AS _line FROM {stored_in} v\n"
    "  WHERE {member} IS NOT NULL AND {may_have_moved})";

static const char MOVED[] =
    "SELECT v._hk, coalesce({alias}._sk, 0) AS _sk\n"
    "  FROM {facts} v {join_version}\n"
    " WHERE v.{pointer} <> coalesce({alias}._sk, 0)";

static const char REPOINT[] =
    "UPDATE {table} c SET {pointer} = v._sk FROM {moved} v WHERE v._hk = c.{hk} AND {narrow}";

static const char *member_column(arena *a, const fact_lookup *lookup)
{
    return arena_printf(a, "_hk_%s", lookup->name);
}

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
        table_column(a, own, member_column(a, &t->lookups[i]), "bytea", NULL);
    names_add(a, &own->key, t->hash_key);
    table_before_images(a, out, m, t);
    diff_shape_event_log(a, m, t, out);
}

/* Bindings for one lookup over about `rows` rows of {facts}. */
static sql *bind_lookup(const task *t, size_t index, int64_t rows)
{
    const fact_lookup *lookup = &t->target->lookups[index];
    const target *dimension = lookup->dimension;
    names key = {0};
    for (size_t i = 0; i < lookup->columns.count; i++) {
        const char *value = arena_printf(t->a, "v.%s", sql_quote(t->a, lookup->columns.items[i]));
        const bool is_text =
            model_type(t->target->feeds[0]->source, lookup->columns.items[i]) == TYPE_TEXT;
        names_add(t->a, &key, is_text ? hash_sql_tidy(t->a, t->job->w->model->hash, value) : value);
    }
    sql *q = sql_new(t->a, t->q);
    sql_bind_table(q, "dimension", dimension->schema, dimension->table);
    sql_bind_name(q, "dimension_hk", dimension->hash_key);
    sql_bind_name(q, "dimension_sk", mart_key_column(t->a, dimension->name));
    sql_bind_name(q, "member", member_column(t->a, lookup));
    sql_bind_list(q, "member_key", dimension->key_columns, key);
    sql_bind_name(q, "pointer", mart_key_column(t->a, lookup->name));
    sql_bind_sql(q, "alias", arena_printf(t->a, "l%zu", index + 1));
    sql_bind_sql(q, "as_of",
                 lookup->at ? arena_printf(t->a, "coalesce(v.%s::timestamptz, v.extract_dts)",
                                           sql_quote(t->a, lookup->at))
                            : "v.extract_dts");
    sql_bind_template(q, "join_version", JOIN_VERSION);
    task_bind_narrow(job_task(t->job, dimension), q, "c.{dimension_hk}",
                     "SELECT {member} FROM {facts} v", rows);
    return q;
}

static bool refuse_unmatched(task *t, size_t index, dv_error *err)
{
    const fact_lookup *lookup = &t->target->lookups[index];
    const task *dimension = job_task(t->job, lookup->dimension);
    sql *q = bind_lookup(t, index, t->changed);
    sql_bind_literal(q, "reason",
                     arena_printf(t->a, "has a %s that is no member of %s",
                                  names_join(t->a, lookup->columns, ", "),
                                  lookup->dimension->table));
    sql_bind_template(q, "is_not_arriving", dimension->feed ? IS_NOT_ARRIVING : "true");
    if (dimension->feed) {
        sql_bind_name(q, "own_member", t->job->source->keys[dimension->feed->key].name);
        if (task_scratch(t, q, "arriving_members",
                         "SELECT DISTINCT {own_member} AS _hk FROM {rows} r WHERE NOT ({deleted})",
                         NULL, DB_NO_ARGS, err) < 0)
            return false;
    }
    return diff_refuse(t, q, UNMATCHED, err);
}

static bool diff(task *t, dv_error *err)
{
    const target *own = t->target;
    diff_spec spec = mart_spec(t);
    spec.hashdiff = "{staged_hashdiff}";
    spec.current = CURRENT;
    spec.spellings = SPELLINGS;
    sql_bind_name(t->q, "staged_hashdiff", own->payloads[0].name);
    for (size_t i = 0; i < own->lookup_count; i++)
        row_values_add(t->a, &spec.values, member_column(t->a, &own->lookups[i]),
                       row_values_hash_key(t, t->feed->refs[i]));
    if (!diff_rows(t, &spec, err))
        return false;
    if (t->job->source->order_by &&
        task_scratch(t, t->q, "changes", LAST_EVENTS, t->spread, DB_NO_ARGS, err) < 0)
        return false;
    sql_bind_template(t->q, "facts", ARRIVING);
    for (size_t i = 0; own->no_match == NO_MATCH_REJECT && i < own->lookup_count; i++)
        if (!refuse_unmatched(t, i, err))
            return false;
    return diff_count(t, err);
}

/* Bindings for one lookup over the rows of the fact, or of its images, that name a shifted member.
 */
static sql *bind_stored(const task *t, size_t index, const table *rows, dimension_shift shift)
{
    sql *q = bind_lookup(t, index, t->state.written + t->change.written);
    sql_bind_sql(q, "stored_in", rows->quoted);
    sql_bind_sql(q, "shifted", shift.members);
    sql_bind_template(q, "may_have_moved",
                      shift.members ? "EXISTS (SELECT FROM {shifted} m WHERE m._hk = v.{member})"
                                    : "true");
    sql_bind_template(q, "facts", STORED);
    return q;
}

/* Other facts may have rows that wait for the new members at the unknown one. */
static bool infer_members(task *t, sql *q, task *dimension, dv_error *err)
{
    const int64_t missing = task_scratch(t, q, "missing", MISSING, NULL, DB_NO_ARGS, err);
    if (missing <= 0)
        return missing == 0;
    const dimension_shift shift = {
        .members = sql_render(q, "{missing}", err), .earliest = INT64_MAX, .new_members = true};
    return dimension_infer(dimension, shift.members, missing, err) &&
           fact_repoint(dimension, shift, err);
}

static bool drop_replaced(task *t, dv_error *err)
{
    const int64_t rows = t->change.updated + t->change.deleted;
    sql *q = sql_new(t->a, t->q);
    task_bind_narrow(t, q, "c.{hk}", "SELECT _hk FROM {changes} v WHERE _before IS NOT NULL", rows);
    sql_bind_template(q, "is_replaced", IS_REPLACED);
    return rows == 0 || (mart_keep_images(t, q, IS_REPLACED, err) &&
                         task_query(t, q, "DELETE FROM {table} c WHERE {is_replaced}", err));
}

static bool note_newest(task *t, names times, dv_error *err)
{
    if (times.count == 0)
        return true;
    sql *q = sql_new(t->a, t->q);
    sql_bind_list(q, "times", times, times);
    const db_rows *newest =
        task_query(t, q,
                   "SELECT least(max(greatest({times:@})), {open_end}) FROM {facts} v\n"
                   "HAVING count(*) > 0",
                   err);
    if (newest && newest->count > 0 && db_instant(newest, 0, 0) > t->state.newest_fact) {
        t->state.newest_fact = db_instant(newest, 0, 0);
        t->state_changed = true;
    }
    return newest != NULL;
}

static bool apply(task *t, dv_error *err)
{
    if (t->changed == 0)
        return true;
    insertion rows = {.into = &t->tables.items[0],
                      .columns = "{hk}, hashdiff{,values}{,pointers}",
                      .stamps = STAMP_EXTRACT_DTS | STAMP_BATCH,
                      .select =
                          "SELECT v._hk, v._hd{,values:v.%}\n"
                          "       {,pointers:coalesce(l#._sk, 0)}\n"
                          "  FROM {facts} v {joins}",
                      .about = t->changed,
                      .committed = true};
    names pointers = {0};
    names joins = {0};
    names times = {0};
    for (size_t i = 0; i < t->target->lookup_count; i++) {
        task *dimension = job_task(t->job, t->target->lookups[i].dimension);
        sql *q = bind_lookup(t, i, t->changed);
        const char *join = sql_render(q, JOIN_VERSION, err);
        if (!join ||
            (t->target->no_match == NO_MATCH_INFER && !infer_members(t, q, dimension, err)))
            return false;
        rows.committed &= !dimension->feed && dimension->change.inferred == 0;
        names_add(t->a, &pointers, mart_key_column(t->a, t->target->lookups[i].name));
        names_add(t->a, &joins, join);
        names_add_new(t->a, &times, sql_render(q, "{as_of}", err));
    }
    sql_bind_list(t->q, "pointers", pointers, (names){0});
    sql_bind_sql(t->q, "joins", names_join(t->a, joins, "\n"));
    if (!drop_replaced(t, err) || (t->change.written = bulk_insert(t, t->q, rows, err)) < 0)
        return false;
    if (t->direct)
        t->change.inserted = t->change.written;
    if (t->target->no_match != NO_MATCH_INFER && !t->state.unmatched)
        t->state.unmatched = t->state_changed = true;
    return note_newest(t, times, err) && diff_apply_event_log(t, err);
}

/* A member that has lost its only version is inferred, as it would have been had it never come. */
static bool infer_lost(task *t, size_t index, dimension_shift shift, dv_error *err)
{
    if (t->target->no_match != NO_MATCH_INFER)
        return true;
    task *dimension = job_task(t->job, t->target->lookups[index].dimension);
    const table *rows = &t->tables.items[0];
    const table *former_rows = &t->tables.items[1];
    return infer_members(t, bind_stored(t, index, rows, shift), dimension, err) &&
           infer_members(t, bind_stored(t, index, former_rows, shift), dimension, err);
}

/* On most days a dimension changes after the time of every stored fact, and none can have moved. */
static bool repoint(task *t, size_t index, dimension_shift shift, dv_error *err)
{
    const bool may_move = shift.lost_versions || shift.earliest <= t->state.newest_fact ||
                          (shift.new_members && t->state.unmatched);
    if (!may_move)
        return true;
    sql *q = bind_stored(t, index, &t->tables.items[0], shift);
    const int64_t moved = task_scratch(t, q, "moved", MOVED, t->spread, DB_NO_ARGS, err);
    task_bind_narrow(t, q, "c.{hk}", "SELECT _hk FROM {moved}", moved);
    return moved == 0 || (moved > 0 && task_query(t, q, REPOINT, err));
}

typedef bool lookup_step(task *t, size_t index, dimension_shift shift, dv_error *err);

/* For each lookup of the dimension by a fact that has rows, be they only those of this batch. */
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

/* An undo puts the inferred members back from the dimension's images. */
bool fact_repoint(task *dimension, dimension_shift shift, dv_error *err)
{
    if (shift.lost_versions && dimension->job->batch &&
        !each_lookup(dimension, shift, infer_lost, err))
        return false;
    return each_lookup(dimension, shift, repoint, err);
}

const target_ops FACT = {.shape = shape, .diff = diff, .apply = apply};
