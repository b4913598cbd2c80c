/* To add a format: raise LEDGER_FORMAT, change the tables in ledger_schema.c, append a step to
 * MIGRATIONS that gives an older ledger the same tables, and add a fixture to tests/formats. */
#include "common/ledger/migrate.h"

#include <stdlib.h>

#include "common/db/transaction.h"
#include "common/ledger/ledger_schema.h"
#include "common/ledger/locks.h"
#include "common/settings/read_settings.h"

static const char FORMAT_2_TABLES[] =
    "ALTER TABLE {ledger}.warehouse ADD holder text, ADD place text, ADD former_holder text,\n"
    "    ADD takeover jsonb, ADD takeover_revision bigint, ADD baseline text,\n"
    "    ADD baseline_revision bigint, ADD renames text[], ADD renames_revision bigint;\n"
    "UPDATE {ledger}.warehouse SET holder = id;\n"
    "ALTER TABLE {ledger}.warehouse ALTER holder SET NOT NULL;\n"
    "ALTER TABLE {ledger}.batches ADD arrival bigint, ADD settings text[], ADD labels text[],\n"
    "    ADD shown text[], ADD overridden text[], ADD ends_line boolean, ADD last_keys text[],\n"
    "    ADD rows_filtered bigint NOT NULL DEFAULT 0, ADD pruned boolean NOT NULL DEFAULT false,\n"
    "    ADD imported text;\n"
    "CREATE INDEX ON {ledger}.batches (imported, extract_dts) WHERE imported IS NOT NULL;\n"
    "ALTER TABLE {ledger}.files ADD rewritten_sha256 text;\n"
    "ALTER TABLE {ledger}.targets ADD schema text;\n"
    /* An outdated target gets its comments in the next run. */
    "UPDATE {ledger}.targets\n"
    "   SET schema = CASE WHEN target ~ '^(dim|fact)_' THEN 'mart' ELSE 'vault' END,\n"
    "       settings = CASE settings WHEN '' THEN '' ELSE 'outdated' END;\n"
    "CREATE TABLE {ledger}.erasures (\n"
    "    erasure_id bigint PRIMARY KEY, name text NOT NULL, erased_at timestamptz NOT NULL,\n"
    "    keys bigint NOT NULL, files bigint NOT NULL, records bigint NOT NULL,\n"
    "    rows_removed bigint NOT NULL, rows_added bigint NOT NULL, finished boolean NOT NULL,\n"
    "    matching jsonb NOT NULL, revision bigint NOT NULL);\n"
    "CREATE TABLE {ledger}.failures (\n"
    "    source text PRIMARY KEY, run_id bigint NOT NULL, reason text NOT NULL);\n"
    /* The guards need more of a batch than format 1 noted, so one that waits is staged again. */
    "DELETE FROM {ledger}.stages\n"
    " WHERE batch_id IN (SELECT batch_id FROM {ledger}.batches WHERE " LEDGER_OPEN ")";

static const char FORMAT_2_BATCHES[] =
    "UPDATE {ledger}.batches b SET arrival = n.arrival, settings = n.settings::text[]\n"
    "  FROM unnest($1::bigint[], $2::bigint[], $3::text[]) n(batch_id, arrival, settings)\n"
    " WHERE b.batch_id = n.batch_id";

/* Format 1 committed a replay's undo, and then loaded a queue of batches one by one. What is left
 * of such a queue is as if it had been rolled back. */
static const char FORMAT_2_QUEUE[] =
    "UPDATE {ledger}.batches\n"
    "   SET status = 'rolled_back', hold = NULL, detail = NULL, replay_order = NULL,\n"
    "       reason = 'it waits in a replay that was interrupted',\n"
    "       hint = (SELECT format('\"dvload replay --from %s %s\" finishes it.',\n"
    "                             min(extract_dts)::date, string_agg(DISTINCT source, ' '))\n"
    "                 FROM {ledger}.batches WHERE replay_order IS NOT NULL)\n"
    " WHERE replay_order IS NOT NULL";

/* A user's view on dvload.batches may hold on to the column, which then stays behind unused. */
static const char FORMAT_2_DROP[] = "ALTER TABLE {ledger}.batches DROP replay_order";

static int by_source_and_date(const void *left, const void *right)
{
    return batch_compare_records(*(batch *const *)left, *(batch *const *)right);
}

/* A redelivery takes the place of the last batch with its file name, if it has replaced
 * that one. */
static int64_t arrival_of(batch *const *sorted, size_t at)
{
    const batch *b = sorted[at];
    while (!b->added && at-- > 0) {
        const batch *earlier = sorted[at];
        if (!text_equal(earlier->source, b->source) || earlier->extract_dts != b->extract_dts)
            break;
        if (batch_shares_name(earlier, b->files, b->file_count))
            return earlier->status == BATCH_REPLACED ? earlier->arrival : b->id;
    }
    return b->id;
}

/* Format 1 has only a digest of the config. Where that is still today's, so are the settings. */
void migrate_batches(arena *a, const model *m, batches all)
{
    batch **sorted = ARENA_NEW(a, batch *, all.count);
    for (size_t i = 0; i < all.count; i++)
        sorted[i] = &all.items[i];
    qsort(sorted, all.count, sizeof(batch *), by_source_and_date);
    const source *known = NULL;
    names settings = {0};
    for (size_t i = 0; i < all.count; i++) {
        batch *b = sorted[i];
        if (b->arrival > 0)
            continue;
        b->arrival = arrival_of(sorted, i);
        const source *s = model_source_at(m, b->source, b->extract_dts);
        if (!s || !text_equal(b->signature, s->signature))
            continue;
        if (s != known)
            settings = read_settings_of(a, s);
        known = s;
        b->settings = settings;
    }
}

void migrate_journal_record(json_t *record, bool finishes_replay)
{
    if (!json_object_get(record, "replay_order"))
        return;
    const batch_status status = finishes_replay ? BATCH_LOADED : BATCH_ROLLED_BACK;
    json_object_set_new(record, "status", json_string(batch_status_name(status)));
    json_object_del(record, "hold");
}

static bool to_format_2(const warehouse *w, arena *a, dv_error *err)
{
    batches all;
    if (!ledger_identify_rows(w, a, err) || !warehouse_run(w, FORMAT_2_TABLES, DB_NO_ARGS, err) ||
        !warehouse_run(w, LEDGER_CHANGE_LOG, DB_NO_ARGS, err) ||
        !warehouse_run(w, FORMAT_2_QUEUE, DB_NO_ARGS, err) || !ledger_all(w, a, &all, err))
        return false;
    migrate_batches(a, w->model, all);
    names arrivals = {0};
    names settings = {0};
    for (const batch *b = all.items; b < all.items + all.count; b++) {
        names_add(a, &arrivals, text_number(a, b->arrival));
        names_add(a, &settings, db_array_text(a, b->settings));
    }
    bool dropped = false;
    if (!warehouse_run(
            w, FORMAT_2_BATCHES,
            DB_ARGS(ledger_ids(a, all), db_array_text(a, arrivals), db_array_text(a, settings)),
            err))
        return false;
    return warehouse_try(w, sql_render(sql_new(a, w->names), FORMAT_2_DROP, err), &dropped, err);
}

/* Each step leads from one format to the next, beginning with format 1. */
static bool (*const MIGRATIONS[])(const warehouse *, arena *, dv_error *) = {to_format_2};
_Static_assert(COUNT_OF(MIGRATIONS) == LEDGER_FORMAT - 1, "each format needs its step");

static bool read_format(const warehouse *w, arena *a, int64_t *format, dv_error *err)
{
    const db_rows *rows =
        warehouse_query(w, a, "SELECT format FROM {ledger}.warehouse", DB_NO_ARGS, err);
    if (!rows)
        return false;
    *format = rows->count == 1 ? db_integer(rows, 0, 0) : 0;
    if (*format >= 1 && *format <= LEDGER_FORMAT)
        return true;
    error_set(err, DV_FAILED, "cannot read the format of the ledger in schema \"%s\"",
              w->model->ledger_schema);
    return error_hint(err, "This dvload reads formats up to %d. Use a newer one.", LEDGER_FORMAT);
}

static bool lock_ledger_tables(const warehouse *w, arena *a, dv_error *err)
{
    const db_rows *all = db_query(w->conn, a,
                                  "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables\n"
                                  " WHERE schemaname = $1 AND pg_has_role(tableowner, 'USAGE')",
                                  DB_ARGS(w->model->ledger_schema), err);
    return all && locks_take(w, a, (names){all->cells, all->count}, err);
}

/* The format is read again, since another process may have migrated while we waited. */
static bool apply_migrations(const warehouse *w, arena *a, dv_error *err)
{
    int64_t format = 0;
    if (!lock_ledger_tables(w, a, err) || !read_format(w, a, &format, err))
        return false;
    for (size_t step = 0; step < COUNT_OF(MIGRATIONS); step++)
        if ((int64_t)step + 1 >= format && !MIGRATIONS[step](w, a, err))
            return false;
    return warehouse_run(w, "UPDATE {ledger}.warehouse SET format = $1",
                         DB_ARGS(text_number(a, LEDGER_FORMAT)), err);
}

/* The locks let an earlier release's run end first. */
static bool run_migrations(const warehouse *w, arena *a, dv_error *err)
{
    if (!warehouse_lock_everything(w, err) ||
        !transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = apply_migrations(w, a, err);
    if (!transaction_end(w->conn, ok, err))
        return false;
    return warehouse_unlock_everything(w, err);
}

bool migrate_ledger(const warehouse *w, dv_error *err)
{
    arena *a = arena_new();
    int64_t format = 0;
    bool ok = read_format(w, a, &format, err);
    if (ok && format < LEDGER_FORMAT) {
        ok = run_migrations(w, a, err);
        if (ok)
            warehouse_note(w, arena_printf(a, "The ledger now has format %d.", LEDGER_FORMAT));
        else
            error_context(err, "could not bring the ledger to format %d", LEDGER_FORMAT);
        if (!ok && text_equal(err->sqlstate, "42501"))
            error_hint(err, "Give \"dvload status\" once as the role that loads.");
    }
    arena_free(a);
    return ok;
}
