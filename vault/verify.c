/* Under the lock for loading: the journal, the ledger, and each target in a transaction of its own.
 * Then, with loads free to go on, the archived files, which never change. */
#include "common/journal.h"
#include "stage/archive.h"
#include "vault/audit.h"
#include "vault/schema.h"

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

static const char FILES[] =
    "SELECT source, name, sha256 FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE status NOT IN ('replaced', 'skipped')\n"
    " GROUP BY 1, 2, 3 ORDER BY min(batch_id), min(part)";

/* Makes a finding of the failure. */
static bool report_error(const audit *u, const char *check, dv_error *err)
{
    audit_report(u, check,
                 *err->hint ? arena_printf(u->a, "%s. %s", err->message, err->hint) : err->message);
    *err = (dv_error){0};
    return true;
}

/* The next run creates a new target, and remakes one that does not fit and has no history. */
static bool audit_target(audit *u, const target_review *review, dv_error *err)
{
    const warehouse *w = u->w;
    if (review->fit == FIT_NEW || (review->fit == FIT_CONFLICT && !review->has_history))
        return true;
    u->result->targets_checked++;
    if (review->fit == FIT_CONFLICT) {
        audit_report(u, "structure", arena_printf(u->a, "the table %s", review->why));
        return true;
    }
    const bool ok = readback_describe(w, u->a, u->target, &u->stored, err) &&
                    db_run(w->conn, BEGIN, err) &&
                    (!w->model->distributed ||
                     db_run(w->conn, "SET LOCAL citus.enable_repartition_joins = on", err)) &&
                    audit_counts(u, err) && audit_rows(u, err) && audit_hashes(u, err);
    db_rollback(w->conn);
    /* A table or a column that the checks need has been dropped. */
    return ok || ((text_equal(err->sqlstate, "42P01") || text_equal(err->sqlstate, "42703")) &&
                  report_error(u, "structure", err));
}

static bool audit_journal(audit u, dv_error *err)
{
    u.subject = u.w->model->archive;
    return journal_check(u.w, u.a, err) ||
           (err->code == DV_FAILED && report_error(&u, "journal", err));
}

static bool audit_tables(const audit *whole, dv_error *err)
{
    schema_review review;
    if (!schema_look(whole->w, whole->a, &review, err) ||
        !audit_apply_all(whole, LEDGER_RULES, COUNT_OF(LEDGER_RULES), err))
        return false;
    for (size_t i = 0; i < review.count; i++) {
        const target *t = review.items[i].target;
        audit u = *whole;
        u.target = t;
        u.subject = arena_printf(u.a, "%s.%s", t->schema, t->table);
        u.q = readback_bind(u.a, whole->q, t);
        if (!audit_target(&u, &review.items[i], err))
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
    if (!w->exists)
        return audit_journal(whole, err);
    return warehouse_lock_loading(w, err) && audit_journal(whole, err) &&
           audit_tables(&whole, err) && db_run(w->conn, "SELECT pg_advisory_unlock_all()", err) &&
           audit_archive(whole, err);
}
