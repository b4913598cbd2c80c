#include "common/ledger/ledger_schema.h"

#include "common/db/transaction.h"

static const char LEDGER[] =
    /* Each change that the journal must hear of takes a new revision. journal.h explains the
       holder. */
    "CREATE TABLE {ledger}.warehouse (\n"
    "    format integer NOT NULL, id text NOT NULL, revision bigint NOT NULL DEFAULT 0,\n"
    "    last_load_dts timestamptz, functions text, distributed boolean NOT NULL,\n"
    "    holder text NOT NULL, place text, former_holder text, takeover jsonb,\n"
    "    takeover_revision bigint, baseline text, baseline_revision bigint,\n"
    "    renames text[], renames_revision bigint);\n"
    "INSERT INTO {ledger}.warehouse (format, id, holder, distributed)\n"
    "VALUES ({format}, {id}, {id}, {distributed});\n"

    "CREATE TABLE {ledger}.batches (\n"
    "    batch_id bigint PRIMARY KEY, source text NOT NULL, extract_dts timestamptz NOT NULL,\n"
    "    load_dts timestamptz, status text NOT NULL,\n"
    "    rows_read bigint NOT NULL DEFAULT 0, rows_staged bigint NOT NULL DEFAULT 0,\n"
    "    rows_unchanged bigint NOT NULL DEFAULT 0, rows_rejected bigint NOT NULL DEFAULT 0,\n"
    "    one_off boolean NOT NULL DEFAULT false, added boolean NOT NULL DEFAULT false,\n"
    "    accepted boolean NOT NULL DEFAULT false, deletes_waiting boolean NOT NULL DEFAULT false,\n"
    "    hold text, reason text, detail text, hint text, header text[], watermark text,\n"
    "    signature text, state text, tolerated bigint, revision bigint NOT NULL DEFAULT 0,\n"
    "    arrival bigint, settings text[], labels text[], shown text[], overridden text[],\n"
    "    ends_line boolean, last_keys text[], rows_filtered bigint NOT NULL DEFAULT 0,\n"
    "    pruned boolean NOT NULL DEFAULT false, imported text);\n"
    "CREATE INDEX ON {ledger}.batches (source, extract_dts);\n"
    "CREATE INDEX ON {ledger}.batches (source, load_dts) WHERE status = 'loaded';\n"
    "CREATE INDEX ON {ledger}.batches (source)\n"
    " WHERE status IN ('staged', 'held', 'failed', 'rolled_back');\n"
    "CREATE INDEX ON {ledger}.batches (load_dts) WHERE status = 'loaded';\n"
    "CREATE INDEX ON {ledger}.batches (revision);\n"
    "CREATE INDEX ON {ledger}.batches (imported, extract_dts) WHERE imported IS NOT NULL;\n"

    "CREATE TABLE {ledger}.files (\n"
    "    batch_id bigint, part integer, name text NOT NULL, sha256 text NOT NULL,\n"
    "    bytes bigint NOT NULL, rewritten_sha256 text, PRIMARY KEY (batch_id, part));\n"
    "CREATE INDEX ON {ledger}.files (name);\n"
    /* Files that need not be read again. */
    "CREATE TABLE {ledger}.inbox (\n"
    "    source text, name text, identity text NOT NULL, sha256 text NOT NULL,\n"
    "    PRIMARY KEY (source, name));\n"

    /* A row that stage two rejected is also among the staged ones. */
    "CREATE TABLE {ledger}.rejects (\n"
    "    batch_id bigint NOT NULL, part integer NOT NULL, line_number bigint NOT NULL,\n"
    "    reason text NOT NULL, raw text, keys bytea[], keys_sure boolean,\n"
    "    staged boolean NOT NULL DEFAULT false);\n"
    "CREATE INDEX ON {ledger}.rejects (batch_id, part, line_number);\n"

    "CREATE TABLE {ledger}.changes (\n"
    "    batch_id bigint, target text, inserted bigint NOT NULL, updated bigint NOT NULL,\n"
    "    deleted bigint NOT NULL, overwritten bigint NOT NULL, inferred bigint NOT NULL,\n"
    "    written bigint NOT NULL, hashed_columns jsonb, PRIMARY KEY (batch_id, target));\n"
    "CREATE INDEX ON {ledger}.changes (target);\n"

    /* fed_by: the sources whose every loaded batch it has. stale: it missed an undo. folded: some
     * key had a lower-case letter. unmatched: a fact may wait for its member. newest_fact: no fact
     * is as of a later time. schema: where its table is, without the prefix. */
    "CREATE TABLE {ledger}.targets (\n"
    "    target text PRIMARY KEY, recipe text[] NOT NULL, structure text NOT NULL,\n"
    "    settings text NOT NULL, fed_by text[] NOT NULL, stale boolean NOT NULL DEFAULT false,\n"
    "    folded boolean NOT NULL DEFAULT false, last_key bigint NOT NULL DEFAULT 0,\n"
    "    unmatched boolean NOT NULL DEFAULT false, newest_fact timestamptz, schema text);\n"
    "CREATE TABLE {ledger}.column_orders (\n"
    "    payload text PRIMARY KEY, columns text[] NOT NULL, revision bigint NOT NULL);\n"

    /* Unlogged, so that a crash forgets the tables that it empties. */
    "CREATE UNLOGGED TABLE {ledger}.stages (\n"
    "    batch_id bigint PRIMARY KEY, source text NOT NULL, name text NOT NULL,\n"
    "    load_dts timestamptz NOT NULL, base_state text, census text NOT NULL, cut_rows bigint,\n"
    "    cut_lines bytea, cut_offsets bigint[], cut_absent bytea[], cut_is_last boolean);\n"

    "CREATE TABLE {ledger}.runs (\n"
    "    run_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, command text NOT NULL,\n"
    "    started_at timestamptz NOT NULL, ended_at timestamptz, exit_code integer, error text,\n"
    "    host text, backend_pid integer, progress text);\n"
    /* erasures.h describes `matching`. */
    "CREATE TABLE {ledger}.erasures (\n"
    "    erasure_id bigint PRIMARY KEY, name text NOT NULL, erased_at timestamptz NOT NULL,\n"
    "    keys bigint NOT NULL, files bigint NOT NULL, records bigint NOT NULL,\n"
    "    rows_removed bigint NOT NULL, rows_added bigint NOT NULL, finished boolean NOT NULL,\n"
    "    matching jsonb NOT NULL, revision bigint NOT NULL);\n"

    "CREATE TABLE {ledger}.failures (\n"
    "    source text PRIMARY KEY, run_id bigint NOT NULL, reason text NOT NULL);\n"
    /* One row for each time that a run worked on a batch; its steps have the same two ids. */
    "CREATE TABLE {ledger}.attempts (\n"
    "    run_id bigint NOT NULL, batch_id bigint NOT NULL, source text NOT NULL,\n"
    "    status text NOT NULL, ended_at timestamptz NOT NULL, row_count bigint NOT NULL,\n"
    "    seconds double precision NOT NULL, slowest_step text, slowest_target text,\n"
    "    slowest_seconds double precision, PRIMARY KEY (batch_id, run_id));\n"
    "CREATE INDEX ON {ledger}.attempts (source, ended_at);\n"
    "CREATE INDEX ON {ledger}.attempts (ended_at);\n"
    "CREATE INDEX ON {ledger}.attempts (run_id);\n"
    "CREATE TABLE {ledger}.steps (\n"
    "    run_id bigint NOT NULL, batch_id bigint NOT NULL, position integer NOT NULL,\n"
    "    step text NOT NULL, target text, row_count bigint NOT NULL, bytes_sent bigint NOT NULL,\n"
    "    seconds double precision NOT NULL, cpu_seconds double precision NOT NULL,\n"
    "    wait_seconds double precision NOT NULL, peak_memory bigint NOT NULL);\n"
    "CREATE INDEX ON {ledger}.steps (batch_id, run_id)";

const char LEDGER_CHANGE_LOG[] =
    "ALTER TABLE {ledger}.targets ADD change_log uuid NOT NULL DEFAULT gen_random_uuid(),\n"
    "    ADD change_number bigint NOT NULL DEFAULT 0,\n"
    "    ADD change_mark uuid NOT NULL DEFAULT gen_random_uuid();\n"
    "CREATE TABLE {ledger}.change_notes (\n"
    "    change_log uuid, number bigint, part bigint, noted_at timestamptz NOT NULL DEFAULT now(),\n"
    "    follows uuid, batch_id bigint, scan boolean, hashes bytea[], surrogate_keys bigint[],\n"
    "    former_keys text[], PRIMARY KEY (change_log, number, part));\n"
    /* Hashes do not compress. */
    "ALTER TABLE {ledger}.change_notes ALTER hashes SET STORAGE EXTERNAL";

static const char IDENTIFY_ROWS[] =
    "SELECT string_agg(format('ALTER TABLE %s REPLICA IDENTITY FULL', c.oid::regclass), ';')\n"
    "  FROM pg_class c WHERE relnamespace = to_regnamespace(quote_ident($1)) AND relkind = 'r'\n"
    "   AND relreplident = 'd' AND pg_has_role(relowner, 'USAGE')\n"
    "   AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";

/* Runs the statements that a query has put together, if any. `rows` is NULL if the query failed. */
static bool run_generated(const warehouse *w, const db_rows *rows, dv_error *err)
{
    if (!rows)
        return false;
    const char *statements = db_text(rows, 0, 0);
    if (!statements)
        return true;
    return db_run(w->conn, statements, err);
}

bool ledger_identify_rows(const warehouse *w, arena *a, dv_error *err)
{
    const db_rows *keyless =
        db_query(w->conn, a, IDENTIFY_ROWS, DB_ARGS(w->model->ledger_schema), err);
    return run_generated(w, keyless, err);
}

/* IF NOT EXISTS would ask for the right to create schemas even where they are there. */
static const char MISSING_SCHEMAS[] =
    "SELECT string_agg('CREATE SCHEMA ' || quote_ident(name), ';')\n"
    "  FROM unnest($1::text[]) name WHERE to_regnamespace(quote_ident(name)) IS NULL";

static const char EXISTS[] =
    "SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'warehouse'";

static const db_rows *missing_schemas(const warehouse *w, dv_error *err)
{
    return db_query(w->conn, w->a, MISSING_SCHEMAS,
                    DB_ARGS(db_array_text(w->a, model_schemas(w->a, w->model))), err);
}

bool ledger_is_complete(const warehouse *w, bool *is_complete, dv_error *err)
{
    const db_rows *missing = missing_schemas(w, err);
    *is_complete = w->exists && missing && !db_text(missing, 0, 0);
    return missing != NULL;
}

void ledger_ask_if_exists(const warehouse *w)
{
    db_ask_ahead(w->conn, EXISTS, DB_ARGS(w->model->ledger_schema));
}

bool ledger_exists(const warehouse *w, bool *exists, dv_error *err)
{
    const db_rows *found = db_query(w->conn, w->a, EXISTS, DB_ARGS(w->model->ledger_schema), err);
    *exists = found && found->count > 0;
    return found != NULL;
}

static bool create_missing(warehouse *w, dv_error *err)
{
    if (!warehouse_lock_ledger(w, err) || !run_generated(w, missing_schemas(w, err), err))
        return false;
    if (!w->exists && !ledger_exists(w, &w->exists, err))
        return false;
    if (w->exists)
        return true;
    sql *q = sql_new(w->a, w->names);
    sql_bind_number(q, "format", LEDGER_FORMAT);
    sql_bind_literal(q, "id", text_random(w->a));
    sql_bind_sql(q, "distributed", w->model->distributed ? "true" : "false");
    if (!sql_run(w->conn, q, LEDGER, DB_NO_ARGS, err) ||
        !sql_run(w->conn, q, LEDGER_CHANGE_LOG, DB_NO_ARGS, err) ||
        !ledger_identify_rows(w, w->a, err))
        return false;
    w->exists = true;
    return true;
}

bool ledger_create(warehouse *w, dv_error *err)
{
    transaction_require(w->conn);
    if (!create_missing(w, err))
        return error_context(err, "could not create the warehouse");
    return true;
}
