/* Under the lock for loading: the ledger, then each target in a transaction of its own. Then, with
 * loads free to go on, the archived files, which never change. */
#include "stage/archive.h"
#include "vault/audit.h"

/* Every check reads whole tables, whatever their statistics say. */
static const char BEGIN[] =
    "BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL enable_nestloop = off";

static const audit_rule LEDGER_RULES[] = {
    {"counts", "the rows read are not the staged, unchanged and unreadable ones",
     "SELECT 'batch ' || batch_id FROM {ledger}.batches b\n"
     " WHERE status = 'loaded' AND rows_read <> rows_staged + rows_unchanged +\n"
     "       (SELECT count(*) FROM {ledger}.rejects r\n"
     "         WHERE r.batch_id = b.batch_id AND NOT staged)"},
    {"counts", "rows_rejected is not the number of rejects",
     "SELECT 'batch ' || batch_id FROM {ledger}.batches b\n"
     " WHERE status = 'loaded' AND rows_rejected <>\n"
     "       (SELECT count(DISTINCT (part, line_number)) FROM {ledger}.rejects r\n"
     "         WHERE r.batch_id = b.batch_id)"},
    {"times", "load_dts does not rise with the extract date",
     "SELECT 'batch ' || batch_id\n"
     "  FROM (SELECT batch_id, extract_dts < lag(extract_dts) OVER w AS falls\n"
     "          FROM {ledger}.batches WHERE status = 'loaded'\n"
     "        WINDOW w AS (PARTITION BY source ORDER BY load_dts, extract_dts)) b WHERE falls"},
    {"times", "a loaded batch has no load_dts of its own",
     "SELECT 'batch ' || max(batch_id) FROM {ledger}.batches WHERE status = 'loaded'\n"
     " GROUP BY load_dts HAVING count(*) > 1 OR load_dts IS NULL"},
    {"archive", "a loaded batch has no file",
     "SELECT 'batch ' || batch_id FROM {ledger}.batches b WHERE status = 'loaded'\n"
     "   AND NOT EXISTS (SELECT FROM {ledger}.files f WHERE f.batch_id = b.batch_id)"},
};

/* With a fact of the stored recipe whose topic has another value in the config. */
static const char STANDING[] =
    "SELECT stale, (SELECT min(was) FROM unnest(recipe) was, unnest($2::text[]) now\n"
    "                WHERE split_part(was, ' = ', 1) = split_part(now, ' = ', 1) AND was <> now)\n"
    "  FROM {ledger}.targets WHERE target = $1";

static const char FILES[] =
    "SELECT source, name, sha256 FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE status NOT IN ('replaced', 'skipped')\n"
    " GROUP BY 1, 2, 3 ORDER BY min(batch_id), min(part)";

/* Makes a finding of the failure. */
static bool report_error(const audit *u, const char *check, dv_error *err)
{
    audit_report(u, check, err->message);
    *err = (dv_error){0};
    return true;
}

/* Why the target's rows cannot be judged by this config, or NULL. */
static const char *obstacle(const audit *u, const db_rows *standing)
{
    if (u->stored.columns.count == 0)
        return "the table is missing";
    if (db_text(standing, 0, 1))
        return arena_printf(u->a, "it was built with \"%s\", which the config contradicts",
                            db_text(standing, 0, 1));
    return db_boolean(standing, 0, 0) ? "it missed an undo, and needs a replay" : NULL;
}

static bool audit_target(audit *u, dv_error *err)
{
    const warehouse *w = u->w;
    const target *t = u->target;
    const db_rows *standing =
        warehouse_query(w, u->a, STANDING, DB_ARGS(t->table, db_array_text(u->a, t->recipe)), err);
    if (!standing || !readback_describe(w, u->a, t, &u->stored, err))
        return false;
    if (standing->count == 0)
        return true;
    u->result->targets_checked++;
    const char *problem = obstacle(u, standing);
    if (problem) {
        audit_report(u, "structure", problem);
        return true;
    }
    const bool ok = db_run(w->conn, BEGIN, err) &&
                    (!w->model->distributed ||
                     db_run(w->conn, "SET LOCAL citus.enable_repartition_joins = on", err)) &&
                    audit_counts(u, err) && audit_rows(u, err) && audit_hashes(u, err);
    db_rollback(w->conn);
    /* A table or a column that the checks need has been dropped. */
    return ok || ((text_equal(err->sqlstate, "42P01") || text_equal(err->sqlstate, "42703")) &&
                  report_error(u, "structure", err));
}

static bool audit_tables(const audit *whole, dv_error *err)
{
    const model *m = whole->w->model;
    if (!audit_apply_all(whole, LEDGER_RULES, COUNT_OF(LEDGER_RULES), err))
        return false;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        audit u = *whole;
        u.target = t;
        u.subject = arena_printf(u.a, "%s.%s", t->schema, t->table);
        u.q = readback_bind(u.a, whole->q, t);
        if (!audit_target(&u, err))
            return error_context(err, "could not verify \"%s\"", u.subject);
    }
    return true;
}

static bool audit_archive(audit u, dv_error *err)
{
    const db_rows *files = warehouse_query(u.w, u.a, FILES, DB_NO_ARGS, err);
    bool ok = files != NULL;
    for (size_t i = 0; ok && i < files->count; i++) {
        const batch_file file = {.name = db_text(files, i, 1), .sha256 = db_text(files, i, 2)};
        arena *scratch = arena_new();
        u.subject = file.name;
        ok = db_may_continue(err) &&
             (archive_check(scratch, u.w->model, db_text(files, i, 0), &file, err) ||
              (err->code == DV_FAILED && report_error(&u, "archive", err)));
        arena_free(scratch);
        u.result->files_checked++;
    }
    return ok;
}

bool verify_warehouse(warehouse *w, arena *a, verify_result *out, dv_error *err)
{
    *out = (verify_result){0};
    const audit whole = {.w = w,
                         .a = a,
                         .result = out,
                         .subject = arena_printf(a, "%s.batches", w->model->ledger_schema),
                         .q = sql_new(a, w->names)};
    return warehouse_lock_loading(w, err) && audit_tables(&whole, err) &&
           db_run(w->conn, "SELECT pg_advisory_unlock_all()", err) && audit_archive(whole, err);
}
