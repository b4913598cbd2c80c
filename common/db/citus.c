#include "common/db/citus.h"

#include "common/db/sql.h"

/* Five minutes; by default Citus looks for such transactions once a minute. */
enum { MOST_POLLS = 1500 };

static const char PREPARED[] =
    "SELECT success, result FROM run_command_on_workers($$\n"
    "    SELECT ARRAY(SELECT gid FROM pg_prepared_xacts WHERE gid LIKE 'citus%'\n"
    "                    AND database = current_database() AND owner = current_user)$$)";

static const char RECOVER_OR_WAIT[] =
    "DO $$BEGIN\n"
    "    IF has_function_privilege('recover_prepared_transactions()', 'execute') THEN\n"
    "        PERFORM recover_prepared_transactions();\n"
    "    END IF;\n"
    "    PERFORM pg_sleep(0.2);\n"
    "END$$";

/* Citus passes on only SET LOCAL, so each transaction has to say these again. It sends the workers
 * the whole text that has such a statement, so it must pass on no other. */
static const char SHARED_SETTINGS[] =
    "SELECT 'SET LOCAL citus.propagate_set_commands = local;'\n"
    "       || string_agg(format('SET LOCAL %s = %L;', name, setting), '')\n"
    "       || 'SET LOCAL citus.propagate_set_commands = none;' FROM pg_settings\n"
    " WHERE name IN ('TimeZone', 'DateStyle', 'IntervalStyle', 'bytea_output', 'array_nulls',\n"
    "                'statement_timeout', 'lock_timeout', 'transaction_timeout',\n"
    "                'idle_in_transaction_session_timeout')";

static const char IS_DISTRIBUTED[] =
    "SELECT FROM pg_dist_partition WHERE logicalrelid = $1::regclass";

static const char RUN_ON_SHARDS[] =
    "SELECT result FROM run_command_on_placements($1::regclass,\n"
    "    replace($2, '%', '%%') || '%L' || replace($3, '%', '%%')) WHERE NOT success";

static const char OLD_STATISTICS[] =
    "SELECT string_agg(c.oid::text, ', ') FROM pg_dist_partition\n"
    "  JOIN pg_class c ON c.oid = logicalrelid JOIN pg_namespace n ON n.oid = relnamespace\n"
    " WHERE logicalrelid = ANY ($1::regclass[])\n"
    "   AND EXISTS (SELECT FROM pg_stats WHERE schemaname = nspname AND tablename = relname)";

const server_traits *citus_traits(const model *m)
{
    static const server_traits ONE_SERVER = {.has_temp_tables = true,
                                             .has_inheritance = true,
                                             .has_one_snapshot = true,
                                             .joins_any_columns = true,
                                             .probes_indexes = true,
                                             .sorts_in_place = true,
                                             .keeps_row_order = true,
                                             .builds_keys_fast = true,
                                             .names_fields = true,
                                             .measures_any_plan = true};
    static const server_traits CLUSTER = {.works_in_parallel = true, .loses_rows_unseen = true};
    return m->distributed ? &CLUSTER : &ONE_SERVER;
}

bool citus_check_extension(db *conn, arena *a, const model *m, dv_error *err)
{
    if (!m->distributed)
        return true;
    const db_rows *found =
        db_query(conn, a, "SELECT FROM pg_extension WHERE extname = 'citus'", DB_NO_ARGS, err);
    if (!found || found->count > 0)
        return found != NULL;
    error_set(
        err, DV_USAGE,
        "\"distributed = citus\" needs the Citus extension, which this database does not have");
    return error_hint(err, "Connect to a Citus coordinator, or remove the setting.");
}

bool citus_allow_any_join(db *conn, const model *m, dv_error *err)
{
    if (!m->distributed)
        return true;
    return db_run(conn,
                  "SET LOCAL citus.enable_repartition_joins = on;"
                  "SET LOCAL citus.max_intermediate_result_size = -1",
                  err);
}

const model *citus_on_coordinator(arena *a, const model *m)
{
    model *undistributed = ARENA_NEW(a, model, 1);
    *undistributed = *m;
    undistributed->distributed = false;
    return undistributed;
}

bool citus_share_settings(db *conn, const model *m, dv_error *err)
{
    if (!m->distributed)
        return true;
    arena *a = arena_new();
    const db_rows *rows = db_query(conn, a, SHARED_SETTINGS, DB_NO_ARGS, err);
    if (rows)
        db_set_preamble(conn, db_text(rows, 0, 0));
    arena_free(a);
    return rows != NULL;
}

bool citus_distribute(db *conn, arena *a, const model *m, const char *table, const char *column,
                      dv_error *err)
{
    if (!m->distributed)
        return true;
    if (!column)
        return db_query(conn, a, "SELECT create_reference_table($1)", DB_ARGS(table), err);
    return db_query(conn, a, "SELECT create_distributed_table($1, $2)", DB_ARGS(table, column),
                    err);
}

bool citus_drop_local_copy(db *conn, arena *a, const model *m, const char *table, dv_error *err)
{
    if (!m->distributed)
        return true;
    return db_query(conn, a, "SELECT truncate_local_data_after_distributing_table($1)",
                    DB_ARGS(table), err);
}

const char *citus_whole(arena *a, const model *m, const char *table)
{
    return m->distributed ? arena_printf(a, "(SELECT * FROM %s OFFSET 0)", table) : table;
}

static bool run_on_shards(db *conn, arena *a, const char *table, const char *before,
                          const char *after, dv_error *err)
{
    const db_rows *failed = db_query(conn, a, RUN_ON_SHARDS, DB_ARGS(table, before, after), err);
    if (!failed || failed->count == 0)
        return failed != NULL;
    return error_set(err, DV_FAILED, "a shard of %s answered: %s", table, db_text(failed, 0, 0));
}

bool citus_run_where_stored(db *conn, arena *a, const model *m, const char *table,
                            const char *before, const char *after, dv_error *err)
{
    if (m->distributed) {
        const db_rows *found = db_query(conn, a, IS_DISTRIBUTED, DB_ARGS(table), err);
        if (!found)
            return false;
        if (found->count > 0)
            return run_on_shards(conn, a, table, before, after, err);
    }
    return db_run(conn, arena_printf(a, "%s%s%s", before, sql_quote_literal(a, table), after), err);
}

bool citus_check_no_old_statistics(db *conn, arena *a, const model *m, names tables, dv_error *err)
{
    if (!m->distributed)
        return true;
    const db_rows *found =
        db_query(conn, a, OLD_STATISTICS, DB_ARGS(db_array_text(a, tables)), err);
    if (!found || !db_text(found, 0, 0))
        return found != NULL;
    error_set(err, DV_FAILED,
              "the coordinator has statistics from before the tables were distributed");
    return error_detail(
        err, "A superuser can remove them: DELETE FROM pg_statistic WHERE starelid IN (%s)",
        db_text(found, 0, 0));
}

bool citus_use_one_connection(db *conn, const model *m, dv_error *err)
{
    if (!m->distributed)
        return true;
    return db_run(conn, "SET LOCAL citus.multi_shard_modify_mode = sequential", err);
}

static bool await_commits(db *conn, arena *a, dv_error *err)
{
    names awaited = {0};
    for (int polls = 0; polls < MOST_POLLS; polls++) {
        const db_rows *workers = db_query(conn, a, PREPARED, DB_NO_ARGS, err);
        names now = {0};
        for (size_t i = 0; workers && i < workers->count; i++) {
            if (!db_boolean(workers, i, 0))
                return error_set(err, DV_DISCONNECTED, "a worker does not answer: %s",
                                 db_text(workers, i, 1));
            now = names_union(a, now, db_array(a, workers, i, 1));
        }
        /* Another dvload that is staging prepares new ones all the time. */
        awaited = polls == 0 ? now : names_without(a, awaited, names_without(a, awaited, now));
        if (!workers || awaited.count == 0)
            return workers != NULL;
        if (!db_run(conn, RECOVER_OR_WAIT, err))
            return false;
    }
    error_set(err, DV_FAILED, "a worker has not finished transaction \"%s\"", awaited.items[0]);
    return error_hint(
        err, "Keep citus.recover_2pc_interval on, or run recover_prepared_transactions().");
}

bool citus_finish_commits(db *conn, const model *m, dv_error *err)
{
    if (!m->distributed)
        return true;
    arena *a = arena_new();
    const bool ok = await_commits(conn, a, err);
    arena_free(a);
    return ok;
}

const char *citus_stage_column(const source *s)
{
    for (size_t i = 0; i < s->key_count; i++)
        if (s->keys[i].is_grain)
            return s->keys[i].name;
    return "line_number";
}
