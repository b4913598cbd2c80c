/* Satellites: plain, multi-active and effectivity. Rows are only ever added.
 *
 * With a driving key, the thing that has versions is the driving key, and its value is the link
 * that it is tied to. An inner table keeps that history, and each change in it closes the old tie
 * and opens the new one in the satellite. */
#include "vault/target/satellite.h"

#include "vault/target/target_ops.h"

static const char CURRENT[] =
    "(SELECT DISTINCT ON ({hk}) {hk} AS _hk, CASE WHEN NOT is_deleted THEN hashdiff END AS _hd\n"
    "        {,sequence:% AS _size}\n"
    "   FROM {table} ORDER BY {hk} DESC, load_dts DESC{,sequence:% DESC})";

static const char CURRENT_TIES[] =
    "(SELECT DISTINCT ON (_hk) _hk, _hd FROM {ties} ORDER BY _hk DESC, load_dts DESC)";

/* A delete ends a tie only if it names the one in force, or names none. */
static const char EFFECTIVE[] =
    "(SELECT v.* FROM (SELECT *, first_value(_hd) OVER (PARTITION BY _hk, _run\n"
    "                                                   ORDER BY _hd IS NULL) AS _in_force\n"
    "                    FROM (SELECT *, count(_hd) OVER (PARTITION BY _hk ORDER BY _order) AS _run\n"
    "                            FROM {all_keyed} v) v) v\n"
    "   {join_current}\n"
    "  WHERE v._hd IS NOT NULL OR v._tie IS NULL OR v._tie = coalesce(v._in_force, c._hd))";

static const char COLUMNS[] = "{hk}{,timed}, hashdiff, is_deleted{,sequence}{,stored}";

static const char VERSIONS[] =
    "SELECT _hk{,timed:@}, coalesce(_hd, {ghost}), _hd IS NULL{,stored} FROM {changes} v";

static const char SET_MEMBERS[] =
    "SELECT v._hk{,timed:@}, coalesce(v._hd, {ghost}), v._hd IS NULL,\n"
    "       coalesce(r._rank, 1)::integer{,stored:r.%}\n"
    "  FROM {changes} v\n"
    "  LEFT JOIN (SELECT DISTINCT ON (_hk, _order, _hd) *,\n"
    "                    dense_rank() OVER (PARTITION BY _hk, _order ORDER BY _hd) AS _rank\n"
    "               FROM {keyed} r ORDER BY _hk, _order, _hd, _line) r\n"
    "    ON r._hk = v._hk AND r._order = v._order AND (r._hd IS NULL) = (v._hd IS NULL)";

static const char TIE_ENDS[] =
    "SELECT {tie}{,timed:@}, {ghost}, {ended}{,stored} FROM {changes} v WHERE {tie} IS NOT NULL";

static bool is_driven(const target *t)
{
    return t->feeds[0]->driving_key != NOT_FOUND;
}

/* The time of an event is kept beside the payload, where it causes no version. */
static names with_order(arena *a, const target *t, names stored)
{
    return names_union(a, stored, t->feeds[0]->source->order_columns);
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
    if (is_driven(t)) {
        table *ties = table_auxiliary(a, out, m, t, "ties", TABLE_HISTORY);
        table_column(a, ties, "_hk", "bytea", NULL);
        table_column(a, ties, "load_dts", time, NULL);
        table_column(a, ties, "_hd", "bytea", NULL);
        table_column(a, ties, "batch_id", "bigint", NULL);
        names_add(a, &ties->key, "_hk");
        names_add(a, &ties->key, "load_dts");
    }
    diff_shape_event_log(a, m, t, out);
}

/* The link that a row names; NULL if it gives only the driving key, as many deletes do. */
static const char *named_tie(const task *t)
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

/* An extract of a dated section may have the time of its events under another name. */
static void add_values(const task *t, value_list *values, names stored)
{
    const source *s = t->job->source;
    for (size_t i = 0; i < stored.count; i++) {
        const char *column = stored.items[i];
        const size_t place = names_find(t->feed->source->order_columns, column);
        const bool renamed = place != NOT_FOUND && !names_have(t->job->layout->header, column);
        row_values_add(t->a, values, column,
                       row_values_typed(t->a, s, renamed ? s->order_columns.items[place] : column));
    }
}

static bool diff(task *t, dv_error *err)
{
    const target *own = t->target;
    diff_spec spec = {
        .key = t->feed->key, .current = CURRENT, .historic = true, .sets = own->multi_active};
    const names stored = with_order(t->a, own, t->stored);
    add_values(t, &spec.values, stored);
    names sequence = {0};
    if (own->multi_active)
        names_add(t->a, &sequence, "sub_sequence");
    sql_bind_list(t->q, "sequence", sequence, (names){0});
    sql_bind_list(t->q, "stored", stored, (names){0});

    if (own->payload_count > 0 || is_driven(own)) {
        spec.hashdiff = "{staged_hashdiff}";
        sql_bind_name(t->q, "staged_hashdiff",
                      is_driven(own) ? t->job->source->keys[t->feed->key].name
                                     : own->payloads[0].name);
    }
    if (is_driven(own)) {
        sql_bind_sql(t->q, "ties", t->tables.items[1].quoted);
        spec.key = t->feed->driving_key;
        spec.current = CURRENT_TIES;
        if (t->job->source->delete_column) {
            row_values_add(t->a, &spec.values, "_tie", named_tie(t));
            spec.sifted = EFFECTIVE;
        }
    }
    return diff_rows(t, &spec, err) && diff_count(t, err);
}

static const char *tie_ends(const task *t, const char *tie, const char *ended, dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "tie", tie);
    sql_bind_sql(q, "ended", ended);
    return sql_render(q, TIE_ENDS, err);
}

static bool apply(task *t, dv_error *err)
{
    /* Events of one key follow each other by a microsecond. */
    value_list timed = {0};
    if (t->job->source->order_by)
        row_values_add(t->a, &timed, "load_dts",
                       sql_render(t->q, "{load_dts} + _step * interval '1 microsecond'", err));
    sql_bind_list(t->q, "timed", timed.columns, timed.expressions);
    const unsigned stamps = STAMP_BATCH | (timed.columns.count > 0 ? 0 : STAMP_LOAD_DTS);
    insertion rows = {.into = &t->tables.items[0],
                      .stamps = stamps | STAMP_EXTRACT_DTS | STAMP_SOURCE,
                      .columns = COLUMNS,
                      .select = t->target->multi_active ? SET_MEMBERS : VERSIONS,
                      .about = t->changed,
                      .committed = true};
    if (is_driven(t->target)) {
        const insertion ties = {.into = &t->tables.items[1],
                                .columns = "_hk{,timed}, _hd",
                                .select = "SELECT _hk{,timed:@}, _hd FROM {changes} v",
                                .stamps = stamps,
                                .about = t->changed,
                                .committed = true};
        if (bulk_insert(t, t->q, ties, err) < 0)
            return false;
        sql_bind_sql(t->q, "opened", tie_ends(t, "_hd", "false", err));
        sql_bind_sql(t->q, "closed", tie_ends(t, "_before", "true", err));
        rows.select = "{opened}\nUNION ALL {closed}";
        t->change.inserted += t->change.updated;
        t->change.deleted += t->change.updated;
        t->change.updated = 0;
    }
    t->change.written = bulk_insert(t, t->q, rows, err);
    if (t->direct)
        t->change.inserted = t->change.written;
    return t->change.written >= 0 && diff_apply_event_log(t, err);
}

const target_ops SATELLITE = {
    .shape = shape, .views = satellite_views, .diff = diff, .apply = apply};
