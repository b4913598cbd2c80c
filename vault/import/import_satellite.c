/* A satellite keeps the rows that change their key's state, which is its hashdiff, or NULL while it
 * is deleted:
 *
 *   load_dts  name  is_deleted
 *   1st             yes          left out: there is nothing to delete
 *   2nd       Ann
 *   3rd       Ann                left out: the old tool saw a change that this target does not
 * store 4th             yes
 *
 * In a multi-active satellite the rows of one key and load_dts together are one state. */
#include "vault/import/import_batches.h"
#include "vault/target/target_ops.h"

static const char NOT_NULL_VIOLATION[] = "23502";
static const char FROM_A_WORKER[] = "XX000"; /* a cluster does not pass the code on */

static const char STATES[] =
    "SELECT *, CASE WHEN is_deleted IS NOT TRUE THEN hashdiff END AS _state FROM {rows}";

static const char STATES_OF_SETS[] =
    "SELECT *, row_number() OVER w AS _sequence,\n"
    "       CASE WHEN is_deleted IS NOT TRUE\n"
    "            THEN substr(sha256(string_agg(hashdiff, '') OVER whole), 1, {hash_size}) END AS _state\n"
    "  FROM (SELECT DISTINCT ON ({hk}, load_dts, hashdiff) * FROM {rows}\n"
    "         ORDER BY {hk}, load_dts, hashdiff, _row) r\n"
    "WINDOW w AS (PARTITION BY {hk}, load_dts ORDER BY hashdiff),\n"
    "       whole AS (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)";

/* A second row of one moment loses its load_dts, and so fails the statement at no further cost. */
static const char INSERT_VERSIONS[] =
    "INSERT INTO {table} ({hk}, load_dts, hashdiff, is_deleted, extract_dts, record_source,\n"
    "                     batch_id{,values})\n"
    "SELECT {hk}, load_dts, hashdiff, _state IS NULL, coalesce(extract_dts, load_dts),\n"
    "       coalesce(record_source, {label}), {batch_id}{,values}\n"
    "  FROM (SELECT {hk}, nullif(load_dts, lag(load_dts) OVER w) AS load_dts, {day} AS _day,\n"
    "               lag(_state) OVER w AS _before, _state, hashdiff, extract_dts,\n"
    "               record_source{,values}\n"
    "          FROM ({events}) r\n"
    "        WINDOW w AS (PARTITION BY {hk} ORDER BY r.load_dts ROWS UNBOUNDED PRECEDING)) v\n"
    " WHERE _state IS DISTINCT FROM _before OR load_dts IS NULL";

static const char INSERT_SETS[] =
    "WITH members AS ({events}),\n"
    "sets AS (\n"
    "    SELECT {hk}, load_dts, max(max(_day)) OVER w AS _day,\n"
    "           _state IS DISTINCT FROM lag(_state) OVER w AS _is_kept\n"
    "      FROM members GROUP BY {hk}, load_dts, _state\n"
    "    WINDOW w AS (PARTITION BY {hk} ORDER BY load_dts))\n"
    "INSERT INTO {table} ({hk}, load_dts, hashdiff, is_deleted, extract_dts, record_source,\n"
    "                     batch_id, sub_sequence{,values})\n"
    "SELECT {hk}, load_dts, coalesce(_state, {ghost}), _state IS NULL,\n"
    "       coalesce(extract_dts, load_dts), coalesce(record_source, {label}), _batch,\n"
    "       _sequence{,values}\n"
    "  FROM members JOIN (SELECT {hk}, load_dts, {batch_id} AS _batch FROM sets WHERE _is_kept) s\n"
    "       USING ({hk}, load_dts)";

static const char SAME_MOMENT[] =
    "SELECT min({example}) || ', and ' || count(*) - 1 || ' more' FROM {rows}\n"
    " GROUP BY {hk}, load_dts HAVING count(*) > 1";

static const char PARTLY_DELETED[] =
    "SELECT min({example}) FROM {rows} GROUP BY {hk}, load_dts\n"
    "HAVING bool_or(is_deleted) AND bool_or(is_deleted IS NOT TRUE)";

static const char TWO_OPEN[] =
    "SELECT {example}\n"
    "  FROM (SELECT r.*, sum(CASE WHEN s.is_deleted THEN -1 ELSE 1 END)\n"
    "                    OVER (PARTITION BY _driving ORDER BY s.load_dts) AS _open\n"
    "          FROM {table} s JOIN {rows} r USING ({hk}, load_dts)) r\n"
    " WHERE _open > 1 AND is_deleted IS NOT TRUE";

static const char INSERT_RELATIONSHIPS[] =
    "INSERT INTO {relationships} (_hk, load_dts, _hd, batch_id)\n"
    "SELECT DISTINCT ON (_driving, load_dts)\n"
    "       _driving, load_dts, CASE WHEN NOT s.is_deleted THEN {hk} END, s.batch_id\n"
    "  FROM {table} s JOIN {rows} r USING ({hk}, load_dts)\n"
    " ORDER BY _driving, load_dts, s.is_deleted";

static const char COUNTS[] =
    "SELECT batch_id, count(*) FILTER (WHERE _first AND _was_deleted),\n"
    "       count(*) FILTER (WHERE _first AND NOT _was_deleted AND NOT is_deleted),\n"
    "       count(*) FILTER (WHERE is_deleted), 0, count(*)\n"
    "  FROM (SELECT batch_id, is_deleted, {sequence} = 1 AS _first,\n"
    "               lag(is_deleted, 1, true) OVER (PARTITION BY {hk} ORDER BY load_dts{,set_order})\n"
    "               AS _was_deleted\n"
    "          FROM {table} WHERE batch_id <> 0) v GROUP BY 1";

/* A replay would give these batches to the satellite, and their rows would sort before imported
 * ones. */
static const char LOADED_TOO_EARLY[] =
    "SELECT 'batch ' || batch_id || ', loaded at ' || load_dts FROM {ledger}.batches\n"
    " WHERE source = {source} AND NOT pruned AND load_dts <= {last_load_dts}\n"
    "   AND (status = 'loaded' AND extract_dts >= {end} OR status = 'rolled_back' AND extract_dts = {end})";

static bool is_driven(const import_job *j)
{
    return j->target->feeds[0]->driving_key != NOT_FOUND;
}

static sql *bind_satellite(const import_job *j)
{
    static const char *SEQUENCE[] = {"sub_sequence"};
    const bool has_sets = j->target->multi_active;
    sql *q = sql_new(j->a, j->q);
    sql_bind_list(q, "values", import_keys_and_values(j).columns, (names){0});
    sql_bind_sql(q, "sequence", has_sets ? SEQUENCE[0] : "1");
    sql_bind_list(q, "set_order", (names){SEQUENCE, has_sets ? 1 : 0}, (names){0});
    sql_bind_template(q, "events", has_sets ? STATES_OF_SETS : STATES);
    sql_bind_template(q, "event_key", is_driven(j) ? "_driving" : "{hk}");
    sql_bind_template(q, "event_digest",
                      is_driven(j) ? "CASE WHEN _state IS NOT NULL THEN {hk} END" : "_state");
    /* A row never belongs to an earlier batch than the one before it, whatever its extract date. */
    sql_bind_sql(q, "day", import_columns_have(j, "extract_dts") ? "max(_day) OVER w" : "_day");
    sql_bind_sql(q, "event_time", "load_dts");
    return q;
}

static bool check_moments(import_job *j, dv_error *err)
{
    static const import_rule TWO_ROWS = {
        "keys with several rows at one load_dts",
        "Select one row for each key and load_dts. If several hold at once, set "
        "\"multi_active = yes\"."};
    static const import_rule PARTLY = {
        "sets in which only some rows are deleted",
        "The rows of a key and load_dts are its whole set. Leave out those that are gone."};
    if (j->target->multi_active)
        return import_faults_search(&j->faults, j->w->conn, j->q, PARTLY, PARTLY_DELETED, err);
    return import_faults_search(&j->faults, j->w->conn, j->q, TWO_ROWS, SAME_MOMENT, err);
}

static bool check(import_job *j, dv_error *err)
{
    static const import_rule TOO_EARLY = {
        "later batches of the source that were loaded before the last load_dts",
        "Roll them back, skip any of the import's last date, and replay the others after the import."};
    sql *q = bind_satellite(j);
    sql_bind_literal(q, "source", j->source->name);
    sql_bind_literal(q, "end", clock_iso(j->a, j->out->end));
    sql_bind_literal(q, "last_load_dts", clock_iso(j->a, j->last_load_dts));
    if (!import_events_check(j, q, err) ||
        !import_faults_search(&j->faults, j->w->conn, q, TOO_EARLY, LOADED_TOO_EARLY, err))
        return false;
    return j->target->multi_active || j->faults.count > 0 ? check_moments(j, err) : true;
}

static bool insert_versions(import_job *j, const sql *q, dv_error *err)
{
    db *conn = j->w->conn;
    if (!db_run(conn, "SAVEPOINT versions", err))
        return false;
    if (sql_run(conn, q, j->target->multi_active ? INSERT_SETS : INSERT_VERSIONS, DB_NO_ARGS, err))
        return db_run(conn, "RELEASE versions", err);
    if (!text_equal(err->sqlstate, NOT_NULL_VIOLATION) && !text_equal(err->sqlstate, FROM_A_WORKER))
        return false;
    const dv_error violation = *err;
    if (!db_run(conn, "ROLLBACK TO versions", err) || !check_moments(j, err))
        return false;
    *err = violation;
    (void)import_faults_allow(&j->faults, err);
    return false;
}

static bool insert_relationships(import_job *j, sql *q, dv_error *err)
{
    static const import_rule TWO = {
        "relationships that open while their driving key has another",
        "End the old one with a row that has is_deleted, at the new one's load_dts."};
    sql_bind_sql(q, "relationships",
                 table_auxiliary_name(j->a, j->w->model, j->target, RELATIONSHIPS_SUFFIX));
    if (!import_faults_search(&j->faults, j->w->conn, q, TWO, TWO_OPEN, err))
        return false;
    return sql_run(j->w->conn, q, INSERT_RELATIONSHIPS, DB_NO_ARGS, err);
}

static bool write_rows(import_job *j, dv_error *err)
{
    sql *q = bind_satellite(j);
    if (!import_keys_add(j, err) || !insert_versions(j, q, err))
        return false;
    if (is_driven(j) && !insert_relationships(j, q, err))
        return false;
    if (!import_events_write(j, q, err))
        return false;
    return import_batches_count(j, q, j->target, COUNTS, err);
}

const import_kind IMPORT_SATELLITE = {check, write_rows};
