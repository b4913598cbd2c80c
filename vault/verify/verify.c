/* Under the lock for loading: the journal, the baseline, the ledger, and each target in a
 * transaction of its own. Then, with loads free to go on, the archived files, which never change.
 */
#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "vault/ddl/schema.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const audit_rule LEDGER_RULES[] = {
    {"counts", "the rows read are not the staged, unchanged, filtered and unreadable ones",
     "SELECT 'batch ' || batch_id FROM {ledger}.batches b\n"
     " WHERE status = 'loaded' AND NOT pruned\n"
     "   AND rows_read <> rows_staged + rows_unchanged + rows_filtered +\n"
     "       (SELECT count(*) FROM {ledger}.rejects r\n"
     "         WHERE r.batch_id = b.batch_id AND NOT staged)"},
    {"counts", "rows_rejected is not the number of rejects",
     "SELECT 'batch ' || batch_id FROM {ledger}.batches b\n"
     " WHERE status = 'loaded' AND NOT pruned AND rows_rejected <>\n"
     "       (SELECT count(DISTINCT (part, line_number)) FROM {ledger}.rejects r\n"
     "         WHERE r.batch_id = b.batch_id)"},
    {"times", "a source's batches are not loaded in the order of their dates and arrival",
     "SELECT 'batch ' || batch_id\n"
     "  FROM (SELECT batch_id, load_dts > lead(load_dts) OVER w AS falls\n"
     "          FROM {ledger}.batches WHERE status = 'loaded' AND imported IS NULL\n"
     "        WINDOW w AS (PARTITION BY source ORDER BY extract_dts, arrival)) b WHERE falls"},
    {"times", "a batch has loaded over an earlier one of its source that is rolled back",
     "SELECT 'batch ' || batch_id\n"
     "  FROM (SELECT *, bool_or(status = 'rolled_back') OVER w AS follows\n"
     "          FROM {ledger}.batches\n"
     "        WINDOW w AS (PARTITION BY source ORDER BY extract_dts, arrival)) b\n"
     " WHERE follows AND status = 'loaded' AND imported IS NULL"},
    {"times", "a loaded batch has no load_dts of its own",
     "SELECT 'batch ' || max(batch_id) FROM {ledger}.batches WHERE status = 'loaded'\n"
     " GROUP BY load_dts HAVING count(*) > 1 OR load_dts IS NULL"},
    {"archive", "a loaded batch has no file",
     "SELECT 'batch ' || batch_id FROM {ledger}.batches b WHERE status = 'loaded'\n"
     "   AND NOT EXISTS (SELECT FROM {ledger}.files f WHERE f.batch_id = b.batch_id)"},
};

static bool run_checks(const audit *u, dv_error *err)
{
    const warehouse *w = u->w;
    /* Every check reads whole tables, whatever their statistics say. */
    if (!db_run(w->conn, "SET LOCAL enable_nestloop = off", err) ||
        !citus_allow_any_join(w->conn, w->model, err))
        return false;
    if (!audit_counts(u, err) || !target_ops_of(u->target)->audit(u, err))
        return false;
    return audit_hashes(u, err);
}

/* The next run creates a new target, and remakes one that does not fit and has no history. */
static bool audit_target(audit *u, const target_review *review, dv_error *err)
{
    const warehouse *w = u->w;
    if (review->fit == FIT_NEW || (review->fit == FIT_CONFLICT && review->history.count == 0))
        return true;
    u->result->targets_checked++;
    if (review->fit == FIT_CONFLICT) {
        audit_report(u, "structure", arena_printf(u->a, "the table %s", review->why));
        return true;
    }
    if (!readback_describe(w, u->a, u->target, &u->stored, err) ||
        !transaction_begin(w->conn, w->model, TRANSACTION_SNAPSHOT, err))
        return false;
    const bool ok = run_checks(u, err);
    transaction_roll_back(w->conn);
    if (ok)
        return true;
    const bool lacks_table_or_column =
        text_equal(err->sqlstate, "42P01") || text_equal(err->sqlstate, "42703");
    if (!lacks_table_or_column)
        return false;
    audit_report_error(u, "structure", err);
    return true;
}

static bool audit_tables(const audit *whole, dv_error *err)
{
    schema_review review;
    if (!schema_review_make(whole->w, whole->a, &review, err) ||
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

static bool audit_under_lock(const audit *whole, bool deep, dv_error *err)
{
    const warehouse *w = whole->w;
    const bool locked = deep ? warehouse_lock_everything(w, err) : warehouse_lock_loading(w, err);
    if (!locked || !audit_journal(*whole, err) || !audit_baseline(*whole, err))
        return false;
    const bool can_rebuild = whole->result->count == 0;
    if (!audit_tables(whole, err))
        return false;
    if (deep && can_rebuild && !audit_rebuild(*whole, err))
        return false;
    return warehouse_unlock_everything(w, err);
}

bool verify_warehouse(warehouse *w, arena *a, bool deep, verify_result *out, dv_error *err)
{
    *out = (verify_result){0};
    const audit whole = {.w = w,
                         .a = a,
                         .result = out,
                         .subject = arena_printf(a, "%s.batches", w->model->ledger_schema),
                         .q = sql_new(a, w->names)};
    if (!w->exists)
        return audit_journal(whole, err);
    if (!audit_under_lock(&whole, deep, err))
        return false;
    return audit_files(whole, err);
}
