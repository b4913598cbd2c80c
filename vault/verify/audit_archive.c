/* Whether the archive could rebuild the warehouse: its journal, and its files. */
#include "stage/archive/archive.h"
#include "stage/erase/erased_keys.h"
#include "vault/run/archive_guard.h"
#include "vault/verify/audit.h"

static const char FILES[] =
    "SELECT source, name, coalesce(rewritten_sha256, sha256)\n"
    "  FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE status NOT IN ('replaced', 'skipped') AND NOT pruned\n"
    " GROUP BY 1, 2, 3 ORDER BY min(batch_id), min(part)";

/* As they were delivered, unless a batch still needs those bytes. */
static const char BEFORE_ERASURE[] =
    "WITH f AS (SELECT * FROM {ledger}.batches JOIN {ledger}.files USING (batch_id))\n"
    "SELECT DISTINCT source, name, sha256 FROM f\n"
    " WHERE rewritten_sha256 IS NOT NULL AND (source, sha256) NOT IN\n"
    "       (SELECT source, coalesce(rewritten_sha256, sha256) FROM f WHERE NOT pruned)";

static const char ORDERS[] =
    "SELECT payload, columns FROM {ledger}.column_orders WHERE revision <= $1";

static bool same_files(const batch *x, const batch *y)
{
    bool same = x->file_count == y->file_count;
    for (size_t i = 0; same && i < x->file_count; i++)
        same = text_equal(x->files[i].name, y->files[i].name) &&
               text_equal(x->files[i].sha256, y->files[i].sha256) &&
               text_equal(x->files[i].rewritten_sha256, y->files[i].rewritten_sha256);
    return same;
}

/* In all that a rebuild goes by. */
static bool same_record(const batch *x, const batch *y)
{
    return x->status == y->status && text_equal(x->source, y->source) &&
           x->extract_dts == y->extract_dts && x->load_dts == y->load_dts &&
           x->accepted == y->accepted && x->tolerated_rejects == y->tolerated_rejects &&
           x->pruned == y->pruned && same_files(x, y);
}

/* A batch that waits may be changing right now, by a `stage` that runs beside the audit. */
static bool audit_batches(const audit *u, arena *a, batches recorded, dv_error *err)
{
    batches ledger;
    if (!ledger_all(u->w, a, &ledger, err))
        return false;
    int64_t wrong = 0;
    int64_t first = INT64_MAX;
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        const batch *copy = (size_t)b->id <= recorded.count ? &recorded.items[b->id - 1] : NULL;
        const bool counts = b->status == BATCH_LOADED || (copy && copy->status == BATCH_LOADED);
        if (!counts || (copy && same_record(b, copy)))
            continue;
        wrong++;
        first = b->id < first ? b->id : first;
    }
    audit_tell(u, "journal", "the journal lags behind the ledger or differs from it", wrong,
               arena_printf(a, "batch %s", text_number(a, first)));
    return true;
}

static bool audit_orders(const audit *u, arena *a, const journal_contents *journal, dv_error *err)
{
    const db_rows *rows =
        warehouse_query(u->w, a, ORDERS, DB_ARGS(text_number(a, journal->revision)), err);
    for (size_t row = 0; rows && row < rows->count; row++) {
        bool found = false;
        for (size_t i = 0; i < journal->orders.count; i++)
            found |= text_equal(journal->orders.items[i].payload, db_text(rows, row, 0)) &&
                     names_equal(journal->orders.items[i].columns, db_array(a, rows, row, 1));
        if (!found)
            audit_tell(u, "journal", "the journal lacks the order of a hashdiff's columns", 1,
                       db_text(rows, row, 0));
    }
    return rows != NULL;
}

static bool compare_journal(const audit *u, arena *a, dv_error *err)
{
    journal_contents journal;
    if (!archive_guard_check(u->w, a, err) ||
        !journal_read(a, u->w->model, JOURNAL_FOR_AUDIT, &journal, err))
        return false;
    if (!u->w->exists)
        return true;
    if (!audit_batches(u, a, journal.batches, err))
        return false;
    return audit_orders(u, a, &journal, err);
}

/* Makes a finding of a plain failure. False for any other, such as a signal. */
static bool report_if_damage(const audit *u, const char *check, dv_error *err)
{
    if (err->code != DV_FAILED)
        return false;
    audit_report_error(u, check, err);
    return true;
}

bool audit_journal(audit u, dv_error *err)
{
    arena *a = arena_new();
    u.subject = u.w->model->archive;
    const bool ok = compare_journal(&u, a, err);
    arena_free(a);
    return ok ? true : report_if_damage(&u, "journal", err);
}

/* A restored backup of the archive may lack the secret, and bring old files back. */
static bool audit_erasures(audit u, dv_error *err)
{
    const warehouse *w = u.w;
    u.subject = w->model->archive;
    if (w->erasures->count == 0)
        return true;
    if (!erased_keys_secret(u.a, w->model, *w->erasures, false, err) &&
        !report_if_damage(&u, "erasure", err))
        return false;
    const db_rows *old = warehouse_query(w, u.a, BEFORE_ERASURE, DB_NO_ARGS, err);
    if (!old)
        return false;
    names found = {0};
    for (size_t i = 0; i < old->count; i++) {
        const batch_file file = {.name = db_text(old, i, 1), .sha256 = db_text(old, i, 2)};
        if (archive_has(u.a, w->model, db_text(old, i, 0), &file))
            names_add(u.a, &found, file.name);
    }
    if (found.count > 0)
        audit_tell(
            &u, "erasure",
            "a file from before an erasure is still there, and goes when any key is erased again",
            (int64_t)found.count, found.items[0]);
    return true;
}

bool audit_files(audit u, dv_error *err)
{
    journal_standing standing = JOURNAL_OURS;
    dv_error reported = {0};
    /* A database that is behind names files that a prune or an erasure has rightly removed. */
    if (journal_compare(u.w, u.a, &standing, &reported) &&
        (standing == JOURNAL_AHEAD || standing == JOURNAL_TAKEN))
        return true;
    if (!audit_erasures(u, err))
        return false;
    const db_rows *files = warehouse_query(u.w, u.a, FILES, DB_NO_ARGS, err);
    if (!files)
        return false;
    for (size_t i = 0; i < files->count; i++) {
        if (!interrupt_check(err))
            return false;
        const batch_file file = {.name = db_text(files, i, 1), .sha256 = db_text(files, i, 2)};
        arena *scratch = arena_new();
        const bool is_intact = archive_check(scratch, u.w->model, db_text(files, i, 0), &file, err);
        arena_free(scratch);
        u.subject = file.name;
        u.result->files_checked++;
        if (!is_intact && !report_if_damage(&u, "archive", err))
            return false;
    }
    return true;
}
