#include "vault/erase/erase_finish.h"

#include "common/db/transaction.h"
#include "common/journal/journal.h"
#include "common/model/identifier.h"
#include "stage/archive/archive_folder.h"
#include "stage/archive/archive_remove.h"
#include "stage/erase/erased_keys.h"
#include "vault/baseline/baseline.h"
#include "vault/changes/change_log.h"
#include "vault/erase/erase_vacuum.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/run/archive_guard.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/target/target_ops.h"

static const char FOUND_ANY[] =
    "SELECT FROM {ledger}.erasures WHERE NOT finished AND files + records > 0";

/* A message may quote any value, and nothing says whose it is. The rejects of a batch that waits
 * come back when it is staged again. */
static const char FORGET[] =
    "WITH runs AS (UPDATE {ledger}.runs SET error = regexp_replace(error, '[\":].*', '...')\n"
    "               WHERE error ~ '[\":]'),\n"
    "     failures AS (UPDATE {ledger}.failures SET reason = regexp_replace(reason, '[\":].*', '...'))\n"
    "DELETE FROM {ledger}.rejects WHERE batch_id IN\n"
    "    (SELECT batch_id FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    "      WHERE (pruned OR status <> 'loaded' AND rewritten_sha256 IS NOT NULL)\n"
    "        AND source = ANY ($1))";

static const char LISTED[] =
    "SELECT coalesce(rewritten_sha256, sha256)\n"
    "  FROM {ledger}.batches JOIN {ledger}.files USING (batch_id) WHERE source = $1 AND NOT pruned";

static const char WITH_REWRITTEN_FILES[] =
    "SELECT DISTINCT source FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE rewritten_sha256 IS NOT NULL";

static const char WITH_PRUNED_BATCHES[] =
    "SELECT DISTINCT source FROM {ledger}.batches WHERE pruned AND source = ANY ($1)";

static const char STAGE_TABLES_LEFT[] =
    "SELECT oid::regclass::text FROM pg_class, unnest($2::text[]) source\n"
    " WHERE relnamespace = to_regnamespace(quote_ident($1)) AND relkind = 'r'\n"
    "   AND starts_with(relname, '_' || source || '_')\n"
    "   AND substr(relname, length(source) + 3) ~ '^[0-9a-f]+$'\n"
    "   AND relname NOT IN (SELECT name FROM {ledger}.stages) LIMIT 1";

/* Those that have had values or hash keys. */
static const char *const LEDGER_TABLES[] = {"batches",  "rejects", "runs",
                                            "failures", "stages",  "change_notes"};

bool erase_finish_remove_unlisted(const warehouse *w, arena *a, const char *source_name,
                                  dv_error *err)
{
    const db_rows *rows = warehouse_query(w, a, LISTED, DB_ARGS(source_name), err);
    archived_files stored;
    if (!rows || !archive_list(a, w->model, source_name, &stored, err))
        return false;
    const names listed = identifier_sorted(a, (names){rows->cells, rows->count});
    names unlisted = {0};
    for (size_t i = 0; i < stored.count; i++)
        if (!identifier_among(listed, stored.items[i].file.sha256))
            names_add(a, &unlisted, stored.items[i].file.sha256);
    return archive_remove(a, w->model, source_name, unlisted, false, &(archive_removal){0}, err);
}

/* Those that have one of the keys, or read a file together with one that has. */
static bool find_sources(const warehouse *w, arena *a, names *out, dv_error *err)
{
    const model *m = w->model;
    const db_rows *rewritten = warehouse_query(w, a, WITH_REWRITTEN_FILES, DB_NO_ARGS, err);
    if (!rewritten)
        return false;
    erased_keys *keys = erased_keys_new(a, m, *w->erasures);
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        if (erased_keys_concern(keys, s->name) ||
            names_have((names){rewritten->cells, rewritten->count}, s->name))
            names_add(a, out, s->name);
    erased_keys_free(keys);
    return true;
}

static bool is_touched(arena *a, const model *m, const target *t, names sources)
{
    for (size_t i = 0; i < sources.count; i++)
        if (target_is_touched(a, t, model_source(m, sources.items[i])))
            return true;
    return false;
}

static bool restart_logs(const warehouse *w, arena *a, names sources, dv_error *err)
{
    const model *m = w->model;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (is_touched(a, m, t, sources) && !change_log_restart(w, t, err))
            return false;
    return true;
}

/* An erasure that found nothing costs no cursor, unless a note may have outlived its batch's file.
 */
bool erase_finish_forget_changes(const warehouse *w, arena *a, dv_error *err)
{
    warehouse *now = warehouse_with_model(w, a, w->model);
    if (!erasures_read(now, err))
        return false;
    if (erasures_are_finished(now->erasures))
        return true;
    names sources = {0};
    const db_rows *found = warehouse_query(w, a, FOUND_ANY, DB_NO_ARGS, err);
    if (!found || !find_sources(now, a, &sources, err))
        return false;
    if (found->count > 0)
        return restart_logs(w, a, sources, err);
    const db_rows *pruned =
        warehouse_query(w, a, WITH_PRUNED_BATCHES, DB_ARGS(db_array_text(a, sources)), err);
    return pruned && restart_logs(w, a, (names){pruned->cells, pruned->count}, err);
}

/* An erasure that found nothing costs no message. */
static bool clean_ledger(const warehouse *w, arena *a, names sources, dv_error *err)
{
    const db_rows *found = warehouse_query(w, a, FOUND_ANY, DB_NO_ARGS, err);
    if (!found || found->count == 0)
        return found != NULL;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = warehouse_run(w, FORGET, DB_ARGS(db_array_text(a, sources)), err);
    return transaction_end(w->conn, ok, err);
}

/* The journal comes before the files: until it is written, a rebuild needs the old ones. */
static bool clean_archive(const warehouse *w, arena *a, names sources, dv_error *err)
{
    const model *m = w->model;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (target_ops_of(t)->has_surrogate_key && is_touched(a, m, t, sources) &&
            !surrogate_keys_save_again(w, a, t, err))
            return false;
    if (!journal_rewrite(w, err) || !baseline_sweep(w, a, err))
        return false;
    for (size_t i = 0; i < sources.count; i++)
        if (!erase_finish_remove_unlisted(w, a, sources.items[i], err))
            return false;
    return true;
}

static bool clean_stage(const warehouse *w, arena *a, names sources, dv_error *err)
{
    if (!stage_cleanup_drop_scratch(w, err))
        return false;
    for (size_t i = 0; i < sources.count; i++)
        if (!stage_cleanup_tidy(w, model_source(w->model, sources.items[i]), NULL, err))
            return false;
    const db_rows *left = warehouse_query(
        w, a, STAGE_TABLES_LEFT, DB_ARGS(w->model->stage_schema, db_array_text(a, sources)), err);
    if (!left || left->count == 0)
        return left != NULL;
    error_set(err, DV_FAILED, "could not drop the old stage table %s", db_text(left, 0, 0));
    return error_detail(err, "Another session is reading it, or a view depends on it.");
}

static names touched_tables(arena *a, const model *m, names sources)
{
    names quoted = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        const tables list = target_tables(a, m, t, (names){0});
        for (size_t i = 0; i < list.count && is_touched(a, m, t, sources); i++)
            names_add(a, &quoted, list.items[i].quoted);
    }
    for (size_t i = 0; i < sources.count; i++)
        names_add(a, &quoted, sql_quote_table(a, m->stage_schema, sources.items[i]));
    for (size_t i = 0; i < COUNT_OF(LEDGER_TABLES); i++)
        names_add(a, &quoted, sql_quote_table(a, m->ledger_schema, LEDGER_TABLES[i]));
    return quoted;
}

static bool finish(const warehouse *w, arena *a, dv_error *err)
{
    names sources = {0};
    if (!find_sources(w, a, &sources, err) || !clean_ledger(w, a, sources, err))
        return false;
    if (!clean_archive(w, a, sources, err) || !clean_stage(w, a, sources, err))
        return false;
    return erase_vacuum(w, a, touched_tables(a, w->model, sources), err) &&
           erasures_mark_finished(w, true, err);
}

bool erase_finish(warehouse *w, dv_error *err)
{
    if (!erasures_read(w, err))
        return false;
    if (erasures_are_finished(w->erasures))
        return true;
    arena *a = arena_new();
    const bool ok = finish(w, a, err);
    arena_free(a);
    if (ok)
        return erasures_read(w, err);
    error_context(err, "the keys are erased from the tables, but copies remain elsewhere");
    return error_hint(err,
                      "Remove the cause. Then the same command, or the next \"dvload run\", "
                      "does the rest.");
}

bool erase_finish_always(warehouse *w, dv_error *err)
{
    if (!erasures_read(w, err))
        return false;
    if (!erasures_are_finished(w->erasures))
        return erase_finish(w, err);
    names sources = {0};
    if (!find_sources(w, w->a, &sources, err) || !clean_archive(w, w->a, sources, err))
        return false;
    return clean_stage(w, w->a, sources, err);
}

bool erase_finish_if_due(warehouse *w, dv_error *err)
{
    if (erasures_are_finished(w->erasures))
        return true;
    if (!warehouse_lock_everything(w, err) || !archive_guard_check(w, w->a, err))
        return false;
    if (erase_finish(w, err))
        warehouse_note(w, "An erasure that was interrupted is now finished.");
    else if (err->code == DV_FAILED)
        warehouse_note(w, arena_printf(w->a, "An erasure is not finished: %s.", err->message));
    else
        return false;
    *err = (dv_error){0};
    return warehouse_unlock_everything(w, err);
}
