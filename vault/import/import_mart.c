/* Dimensions and facts. With city of type 2 and name of type 1, a member's rows become:
 *
 *   given                    stored
 *   Ann   Graz  1st-3rd      Anna  Graz  1st-5th   one version, unless the query gives both a key
 *   Anna  Graz  3rd-5th
 *   Anna  Lyon  7th-         Anna  Lyon  7th-      deleted from the 5th to the 7th
 *
 * A fact's rows point at the unknown member until import.c has all pointers worked out. */
#include "common/db/citus.h"
#include "vault/import/import_batches.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"

static const char NEIGHBOURS[] =
    "SELECT *, lead(valid_from) OVER w AS _next, lead({hd2}) OVER w AS _next_hashdiff\n"
    "  FROM {rows} WINDOW w AS (PARTITION BY {hk} ORDER BY valid_from, valid_to)";

#define NEIGHBOURS_WHERE                                                                           \
    "SELECT {example} || ', valid_to = ' || valid_to || '; the next begins at ' || _next\n"        \
    "  FROM ({neighbours}) r WHERE "

static const char OVERLAPS[] = NEIGHBOURS_WHERE "valid_to > _next";

static const char INCLUSIVE_ENDS[] =
    NEIGHBOURS_WHERE "_next - valid_to IN ('1 microsecond', '1 millisecond', '1 second')";

/* A member may be missing for a day. But if values only ever change across a gap, and several gaps
 * are a day long, then the old valid_to is a version's last day. Summer time bends a day. */
static const char INCLUSIVE_DATES[] =
    "WITH changes AS (SELECT * FROM ({neighbours}) n WHERE {hd2} <> _next_hashdiff)\n"
    "SELECT {example} || ', valid_to = ' || valid_to || '; the next begins at ' || _next\n"
    "  FROM (SELECT *, count(*) OVER () AS _gaps FROM changes\n"
    "         WHERE _next - valid_to BETWEEN '23 hours' AND '25 hours') r\n"
    " WHERE _gaps > 1 AND NOT EXISTS (SELECT FROM changes WHERE valid_to = _next)";

static const char SHARED_KEYS[] =
    "SELECT {sk} || ': ' || min({example}) || ' and ' || max({example}) FROM {rows}\n"
    " WHERE {sk} IN (SELECT {sk} FROM {rows} GROUP BY 1 HAVING count(*) > 1) GROUP BY {sk}";

static const char LATEST[] =
    "SELECT DISTINCT ON ({hk}) {hk}, {hd1}{,type1} FROM {rows} ORDER BY {hk}, valid_from DESC";

static const char OVERWRITTEN[] =
    "SELECT count(*) FROM {rows} r JOIN ({latest}) l USING ({hk}) WHERE r.{hd1} <> l.{hd1}";

static const char INSERT_VERSIONS[] =
    "WITH marked AS (\n"
    "    SELECT *, ({sk} IS NULL AND {hd2} = lag({hd2}) OVER w\n"
    "               AND valid_from = lag(valid_to) OVER w) IS NOT TRUE AS _starts\n"
    "      FROM {rows} WINDOW w AS (PARTITION BY {hk} ORDER BY valid_from)),\n"
    "runs AS (\n"
    "    SELECT *, count(*) FILTER (WHERE _starts) OVER (PARTITION BY {hk} ORDER BY valid_from) AS _run\n"
    "      FROM marked),\n"
    "versions AS (SELECT *, max(valid_to) OVER (PARTITION BY {hk}, _run) AS _until FROM runs)\n"
    "INSERT INTO {table} ({sk}, {hk}, valid_from, valid_to, is_current, is_inferred, batch_id,\n"
    "                     {hd2}, {hd1}{,versioned}{,type1})\n"
    "SELECT coalesce({sk}, row_number() OVER (ORDER BY valid_from, _row)), {hk}, valid_from, _until,\n"
    "       _until = {open_end}, false, {batch_id}, {hd2}, l.{hd1}{,versioned:@}{,type1:l.%}\n"
    "  FROM versions v JOIN ({latest}) l USING ({hk}) WHERE _starts";

/* Keys that undone versions once had could be given ones now. */
static const char FORGET_KEYS[] = "DELETE FROM {former_keys}";

static const char DIMENSION_COUNTS[] =
    "SELECT batch_id, count(*) FILTER (WHERE NOT _follows), count(*) FILTER (WHERE _follows),\n"
    "       count(*) FILTER (WHERE NOT _follows) - count(*) FILTER (WHERE is_current), 0, count(*)\n"
    "  FROM (SELECT batch_id, is_current,\n"
    "               (valid_from = lag(valid_to) OVER (PARTITION BY {hk} ORDER BY valid_from))\n"
    "               IS TRUE AS _follows\n"
    "          FROM {table} WHERE batch_id <> 0) v GROUP BY 1";

static const char UNMATCHED[] =
    "SELECT concat_ws(', ', {example}{,named_member:@}) FROM {rows} r\n"
    " WHERE NOT EXISTS (SELECT FROM {members} d\n"
    "                    WHERE d.{dimension_hk} = r.{member} AND NOT d.is_inferred)";

static const char INFER[] =
    "INSERT INTO {dimension} ({dimension_sk}, {dimension_hk}, valid_from, valid_to, is_current,\n"
    "                         is_inferred, batch_id{,member_key})\n"
    "SELECT {last_key} + row_number() OVER (ORDER BY _row),\n"
    "       {member}, {ghost_dts}, {open_end}, true, true, {batch_id}{,member_key:@}\n"
    "  FROM (SELECT DISTINCT ON ({member}) * FROM {rows} r\n"
    "         WHERE NOT EXISTS (SELECT FROM {members} d WHERE d.{dimension_hk} = r.{member})\n"
    "         ORDER BY {member}, _row) r";

static const char LAST_KEY[] = "SELECT last_key FROM {ledger}.targets WHERE target = $1";
static const char SET_LAST_KEY[] = "UPDATE {ledger}.targets SET last_key = $2 WHERE target = $1";

static const char INFERRED_COUNTS[] =
    "SELECT batch_id, 0, 0, 0, count(*), count(*) FROM {dimension}\n"
    " WHERE batch_id = ANY ({batch_ids}) GROUP BY 1";

static const char INSERT_FACTS[] =
    "INSERT INTO {table} ({hk}, hashdiff, extract_dts, batch_id{,values})\n"
    "SELECT {hk}, hashdiff, extract_dts, {batch_id}{,values:@} FROM {rows} ORDER BY {hk};\n"
    "UPDATE {ledger}.targets\n"
    "   SET newest_fact = (SELECT least(max(greatest(extract_dts{,times:%::timestamptz})), {open_end})\n"
    "                        FROM {rows}),\n"
    "       unmatched = true\n"
    " WHERE target = {name}";

static const char FACT_COUNTS[] =
    "SELECT batch_id, count(*), 0, 0, 0, count(*) FROM {table} GROUP BY 1";

/* In two statements, because a cluster would send one to a worker, which has no ledger. */
static bool save_last_key(const import_job *j, const target *dimension, dv_error *err)
{
    sql *q = sql_new(j->a, j->q);
    sql_bind_table(q, "table", dimension->schema, dimension->table);
    sql_bind_name(q, "sk", mart_key_column(j->a, dimension->name));
    const db_rows *last =
        sql_query(j->w->conn, q, "SELECT max({sk}) FROM {table}", DB_NO_ARGS, err);
    if (!last)
        return false;
    return warehouse_run(j->w, SET_LAST_KEY, DB_ARGS(dimension->table, db_text(last, 0, 0)), err);
}

static sql *bind_dimension(const import_job *j)
{
    arena *a = j->a;
    const target *t = j->target;
    const value_list values = import_keys_and_values(j);
    names type1 = {0};
    value_list versioned = {0};
    for (size_t i = 0; i < values.columns.count; i++) {
        const char *column = values.columns.items[i];
        if (names_have(j->layouts.items[0].slots[PAYLOAD_OVERWRITTEN], column))
            names_add(a, &type1, column);
        else
            row_values_add(a, &versioned, column, values.expressions.items[i]);
    }
    sql *q = sql_new(a, j->q);
    sql_bind_name(q, "sk", mart_key_column(a, t->name));
    sql_bind_name(q, "hd2", t->payloads[PAYLOAD_VERSIONED].name);
    sql_bind_name(q, "hd1", t->payloads[PAYLOAD_OVERWRITTEN].name);
    sql_bind_list(q, "type1", type1, (names){0});
    sql_bind_list(q, "versioned", versioned.columns, versioned.expressions);
    sql_bind_sql(q, "former_keys", table_auxiliary_name(a, j->w->model, t, FORMER_KEYS_SUFFIX));
    sql_bind_template(q, "neighbours", NEIGHBOURS);
    sql_bind_template(q, "latest", LATEST);
    sql_bind_template(q, "events", "TABLE {rows}");
    sql_bind_template(q, "event_key", "{hk}");
    sql_bind_template(q, "event_digest", "{hd2} || {hd1}");
    sql_bind_sql(q, "event_time", "valid_from");
    return q;
}

static bool check_dimension(import_job *j, dv_error *err)
{
    static const struct {
        import_rule rule;
        const char *select;
    } CHECKS[] = {
        {{"versions that overlap the next one", "End each version where the next one begins."},
         OVERLAPS},
        {{"versions that end a tick before the next one",
          "A gap is a delete, and valid_to is the first moment at which a version no longer holds. "
          "Add that tick to it."},
         INCLUSIVE_ENDS},
        {{"versions that end a day before the next one",
          "A gap is a delete, and valid_to is the first day on which a version no longer holds. "
          "Select \"valid_to + interval '1 day' AS valid_to\"."},
         INCLUSIVE_DATES},
        {{"surrogate keys that several versions have",
          "Give each version a key of its own, or leave that column out."},
         SHARED_KEYS}};
    const sql *q = bind_dimension(j);
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++)
        if (!import_faults_search(&j->faults, j->w->conn, q, CHECKS[i].rule, CHECKS[i].select, err))
            return false;
    return import_events_check(j, q, err);
}

static bool write_dimension(import_job *j, dv_error *err)
{
    db *conn = j->w->conn;
    const sql *q = bind_dimension(j);
    const db_rows *overwritten = sql_query(conn, q, OVERWRITTEN, DB_NO_ARGS, err);
    if (!overwritten)
        return false;
    j->out->overwritten = db_integer(overwritten, 0, 0);
    if (!sql_run(conn, q, INSERT_VERSIONS, DB_NO_ARGS, err) ||
        !sql_run(conn, q, FORGET_KEYS, DB_NO_ARGS, err))
        return false;
    if (!save_last_key(j, j->target, err) || !import_events_write(j, q, err))
        return false;
    return import_batches_count(j, q, j->target, DIMENSION_COUNTS, err);
}

static sql *bind_lookup(const import_job *j, const fact_lookup *lookup)
{
    arena *a = j->a;
    const target *dimension = lookup->dimension;
    names key = {0};
    names named = {0};
    for (size_t i = 0; i < lookup->columns.count; i++) {
        const char *column = lookup->columns.items[i];
        names_add(a, &key, import_keys_tidy(j, column));
        names_add(a, &named,
                  arena_printf(a, "%s || ' = ' || %s", sql_quote_literal(a, column),
                               sql_quote(a, column)));
    }
    sql *q = sql_new(a, j->q);
    sql_bind_list(q, "named_member", lookup->columns, named);
    sql_bind_table(q, "dimension", dimension->schema, dimension->table);
    sql_bind_sql(
        q, "members",
        citus_whole(a, j->w->model, sql_quote_table(a, dimension->schema, dimension->table)));
    sql_bind_name(q, "dimension_hk", dimension->hash_key);
    sql_bind_name(q, "dimension_sk", mart_key_column(a, dimension->name));
    sql_bind_name(q, "member", target_member_column(a, lookup));
    sql_bind_list(q, "member_key", dimension->key_columns, key);
    return q;
}

static sql *bind_fact(const import_job *j)
{
    arena *a = j->a;
    const target *t = j->target;
    value_list values = import_keys_and_values(j);
    names times = {0};
    for (const fact_lookup *lookup = t->lookups; lookup < t->lookups + t->lookup_count; lookup++) {
        const char *member = target_member_column(a, lookup);
        row_values_add(a, &values, member, sql_quote(a, member));
        row_values_add(a, &values, mart_key_column(a, lookup->name), "0");
        if (lookup->at)
            names_add(a, &times, lookup->at);
    }
    sql *q = sql_new(a, j->q);
    sql_bind_list(q, "values", values.columns, values.expressions);
    sql_bind_list(q, "times", times, (names){0});
    sql_bind_template(q, "events", "TABLE {rows}");
    sql_bind_template(q, "event_key", "{hk}");
    sql_bind_sql(q, "event_digest", "hashdiff");
    sql_bind_sql(q, "event_time", "extract_dts");
    return q;
}

static bool check_fact(import_job *j, dv_error *err)
{
    const target *t = j->target;
    for (size_t i = 0; t->no_match == NO_MATCH_REJECT && i < t->lookup_count; i++) {
        const char *dimension = t->lookups[i].dimension->table;
        const import_rule rule = {
            arena_printf(j->a, "rows that name no member of %s", dimension),
            arena_printf(
                j->a,
                "Import %s first if you have not. Otherwise leave those rows out, or choose another \"no_match\".",
                dimension)};
        if (!import_faults_search(&j->faults, j->w->conn, bind_lookup(j, &t->lookups[i]), rule,
                                  UNMATCHED, err))
            return false;
    }
    if (!import_keys_check_unique(j, err))
        return false;
    return import_events_check(j, bind_fact(j), err);
}

/* For all lookups of one dimension, so that it is counted once. */
static bool infer_members(import_job *j, const target *dimension, dv_error *err)
{
    const target *t = j->target;
    sql *q = NULL;
    int64_t inferred = 0;
    for (const fact_lookup *lookup = t->lookups; lookup < t->lookups + t->lookup_count; lookup++) {
        if (lookup->dimension != dimension)
            continue;
        const db_rows *last = warehouse_query(j->w, j->a, LAST_KEY, DB_ARGS(dimension->table), err);
        if (!last)
            return false;
        q = bind_lookup(j, lookup);
        sql_bind_number(q, "last_key", db_integer(last, 0, 0));
        const db_rows *added = sql_query(j->w->conn, q, INFER, DB_NO_ARGS, err);
        if (!added)
            return false;
        if (added->affected > 0 && !save_last_key(j, dimension, err))
            return false;
        inferred += added->affected;
    }
    return inferred > 0 ? import_batches_count(j, q, dimension, INFERRED_COUNTS, err) : true;
}

static bool write_fact(import_job *j, dv_error *err)
{
    const model *m = j->w->model;
    for (size_t i = 0; j->target->no_match == NO_MATCH_INFER && i < m->target_count; i++)
        if (!infer_members(j, &m->targets[i], err))
            return false;
    const sql *q = bind_fact(j);
    if (!sql_run(j->w->conn, q, INSERT_FACTS, DB_NO_ARGS, err) || !import_events_write(j, q, err))
        return false;
    return import_batches_count(j, q, j->target, FACT_COUNTS, err);
}

const import_kind IMPORT_DIMENSION = {check_dimension, write_dimension};
const import_kind IMPORT_FACT = {check_fact, write_fact};
