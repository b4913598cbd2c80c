/* One transaction writes the baseline, removes the records, and marks the batches as pruned. Files
 * go only once the journal has heard of that. They are found from the marks, so the next prune
 * removes what a kill has left. */
#include "vault/prune/prune.h"

#include "common/db/transaction.h"
#include "common/model/identifier.h"
#include "common/time/clock.h"
#include "vault/baseline/baseline_file.h"
#include "vault/baseline/baseline_save.h"
#include "vault/baseline/batch_counts.h"
#include "vault/changes/change_log.h"
#include "vault/ddl/schema_review.h"
#include "vault/prune/prune_check.h"
#include "vault/replay/redo.h"
#include "vault/run/archive_guard.h"
#include "vault/run/command.h"
#include "vault/target/target_ops.h"

/* What goes, each as what follows FROM. {pruned} is an array of batch ids. */
static const char REJECTS[] = "{ledger}.rejects WHERE batch_id = ANY ({pruned})";
static const char BEFORE_IMAGES[] = "{before_images} WHERE _changed_by = ANY ({pruned})";

/* A run that worked on no batch goes once it is older than every source's cut. */
static const char RUNS[] =
    "{ledger}.runs r\n"
    " WHERE run_id <> {this_run} AND run_id NOT IN (SELECT run_id FROM {ledger}.failures)\n"
    "   AND coalesce((SELECT bool_and(batch_id = ANY ({pruned})) FROM {ledger}.attempts a\n"
    "                  WHERE a.run_id = r.run_id), started_at < {oldest_cut})";

static const char FORGET_ATTEMPTS[] =
    "DELETE FROM {ledger}.steps WHERE batch_id = ANY ({pruned});\n"
    "DELETE FROM {ledger}.attempts WHERE batch_id = ANY ({pruned})";

static const char MARK[] =
    "UPDATE {ledger}.batches SET pruned = true, revision = (SELECT revision FROM {ledger}.warehouse)\n"
    " WHERE batch_id = ANY ({pruned})";

typedef struct {
    command base;
    const prune_options *options;
    prune_result *out;
} prune;

static sql *bind_plan(const prune *p, arena *a)
{
    const warehouse *w = p->base.w;
    const prune_plan *plan = &p->out->plan;
    instant oldest = INT64_MAX;
    for (size_t i = 0; i < w->model->source_count; i++)
        oldest = plan->cuts[i].before < oldest ? plan->cuts[i].before : oldest;
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "pruned",
                 arena_printf(a, "%s::bigint[]", sql_quote_literal(a, ledger_ids(a, plan->going))));
    sql_bind_literal(q, "oldest_cut", oldest == INT64_MAX ? NULL : clock_iso(a, oldest));
    sql_bind_number(q, "this_run", w->run_id);
    return q;
}

/* Adds their number to `*total`. A dry run only counts. */
static bool remove_rows(const prune *p, sql *q, const char *rows, int64_t *total, dv_error *err)
{
    const bool dry_run = p->options->dry_run;
    sql_bind_template(q, "rows", rows);
    const db_rows *result =
        sql_query(p->base.w->conn, q,
                  dry_run ? "SELECT count(*) FROM {rows}" : "DELETE FROM {rows}", DB_NO_ARGS, err);
    if (result)
        *total += dry_run ? db_integer(result, 0, 0) : result->affected;
    return result != NULL;
}

static bool is_mutable(arena *a, const model *m, const target *t)
{
    return target_tables(a, m, t, (names){0}).items[0].role == TABLE_MUTABLE;
}

/* A dry run may find that the table is still to be made. */
static bool remove_before_images(const prune *p, arena *a, sql *q, const target *t, dv_error *err)
{
    const char *quoted = table_auxiliary_name(a, p->base.w->model, t, BEFORE_IMAGES_SUFFIX);
    names columns;
    names types;
    if (!table_describe(p->base.w, a, quoted, &columns, &types, err))
        return false;
    sql_bind_sql(q, "before_images", quoted);
    return columns.count > 0 ? remove_rows(p, q, BEFORE_IMAGES, &p->out->before_images, err) : true;
}

static bool remove_records(const prune *p, arena *a, sql *q, dv_error *err)
{
    const model *m = p->base.w->model;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (is_mutable(a, m, t) && !remove_before_images(p, a, q, t, err))
            return false;
    if (!remove_rows(p, q, REJECTS, &p->out->rejects, err))
        return false;
    return remove_rows(p, q, RUNS, &p->out->runs, err);
}

static bool write_baseline(const prune *p, arena *a, const baseline *old, dv_error *err)
{
    const warehouse *w = p->base.w;
    const batches saved = p->out->plan.saved;
    for (const target *t = w->model->targets; t < w->model->targets + w->model->target_count; t++)
        if (is_mutable(a, w->model, t) && !batch_counts_recount(w, a, t, ledger_ids(a, saved), err))
            return false;
    baseline written;
    if (!baseline_save(w, a, saved, old, &written, err))
        return false;
    p->out->wrote_baseline = true;
    for (const baseline_table *t = written.tables; t < written.tables + written.count; t++) {
        p->out->baseline_rows += text_equal(t->part, BASELINE_ROWS) ? t->rows : 0;
        p->out->baseline_bytes += t->bytes;
    }
    return ledger_save_baseline(w, written.sha256, err);
}

/* They go by when they were written, since a replay of old batches is news to a consumer. */
static bool trim_change_logs(const prune *p, arena *a, dv_error *err)
{
    const warehouse *w = p->base.w;
    for (size_t i = 0; i < w->model->source_count; i++) {
        const source_cut *cut = &p->out->plan.cuts[i];
        for (size_t f = 0; cut->asked != NO_INSTANT && f < cut->source->feed_count; f++)
            if (!change_log_trim(w, a, cut->source->feeds[f].target, cut->asked, err))
                return false;
    }
    return true;
}

static bool change_ledger(const prune *p, arena *a, const baseline *old, bool saves, dv_error *err)
{
    const warehouse *w = p->base.w;
    sql *q = bind_plan(p, a);
    if (saves && !write_baseline(p, a, old, err))
        return false;
    if (!remove_records(p, a, q, err) || !sql_run(w->conn, q, FORGET_ATTEMPTS, DB_NO_ARGS, err))
        return false;
    if (!trim_change_logs(p, a, err))
        return false;
    return sql_run(w->conn, q, MARK, DB_NO_ARGS, err);
}

/* Where no batch goes, the baseline is written again only if it is damaged. */
static bool read_old_baseline(const prune *p, arena *a, baseline *old, bool *saves, dv_error *err)
{
    const warehouse *w = p->base.w;
    *saves = p->out->plan.going.count > 0;
    bool is_intact = baseline_in_force(w, a, old, err);
    for (size_t i = 0; is_intact && !*saves && i < old->count; i++)
        is_intact = baseline_file_read(a, w->model, &old->tables[i], NULL, err);
    if (is_intact)
        return true;
    if (!baseline_is_lost(err))
        return false;
    warehouse_note(w, arena_printf(a, "The baseline %s written anew from the tables: %s.",
                                   p->options->dry_run ? "would be" : "is", err->message));
    *err = (dv_error){0};
    *saves = true;
    return true;
}

/* A kept batch may have the same bytes as a pruned one. */
static names removable_checksums(arena *a, batches ledger, const bool *is_pruned,
                                 const char *source_name)
{
    names pruned = {0};
    names kept = {0};
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++)
        for (size_t i = 0; text_equal(b->source, source_name) && i < b->file_count; i++)
            names_add(a, is_pruned[b->id] ? &pruned : &kept,
                      batch_file_stored_sha256(&b->files[i]));
    kept = identifier_sorted(a, kept);
    names removable = {0};
    for (size_t i = 0; i < pruned.count; i++)
        if (!identifier_among(kept, pruned.items[i]))
            names_add(a, &removable, pruned.items[i]);
    return removable;
}

static bool remove_files(const prune *p, arena *a, batches ledger, dv_error *err)
{
    const warehouse *w = p->base.w;
    const batches going = p->out->plan.going;
    bool *is_pruned = ARENA_NEW(a, bool, (size_t)ledger_last_id(ledger) + 1);
    for (size_t i = 0; i < ledger.count; i++)
        is_pruned[ledger.items[i].id] = ledger.items[i].pruned;
    for (size_t i = 0; i < going.count; i++)
        is_pruned[going.items[i].id] = true;
    const names sources = redo_sources(a, ledger);
    for (size_t i = 0; i < sources.count; i++) {
        const char *name = sources.items[i];
        const names checksums = removable_checksums(a, ledger, is_pruned, name);
        if (!model_source(w->model, name))
            warehouse_note(
                w,
                arena_printf(a, "Source \"%s\" is not in the config, and is left as it is.", name));
        else if (checksums.count > 0 && !archive_remove(a, w->model, name, checksums,
                                                        p->options->dry_run, &p->out->removed, err))
            return false;
    }
    return true;
}

static bool carry_out(const prune *p, arena *a, batches ledger, const baseline *old, bool saves,
                      dv_error *err)
{
    const warehouse *w = p->base.w;
    /* What a killed prune has left may be taking the room that this one needs. */
    if (!baseline_sweep(w, a, err) && !baseline_is_lost(err))
        return false;
    *err = (dv_error){0};
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    if (!transaction_end(w->conn, change_ledger(p, a, old, saves, err), err)) {
        dv_error ignored = {0};
        (void)baseline_sweep(w, a, &ignored);
        return false;
    }
    warehouse_step(w, NULL, "remove files", NULL);
    if (baseline_sweep(w, a, err) && remove_files(p, a, ledger, err))
        return true;
    error_context(err, "the batches are pruned, but not all their files are removed");
    return error_hint(err, "%s Then \"dvload prune\" does the rest.",
                      arena_copy(a, *err->hint ? err->hint : "Remove the cause."));
}

/* A run may go on beside a target that does not fit the config, but its rows cannot be saved. */
static bool begin(prune *p, arena *a, dv_error *err)
{
    const warehouse *w = p->base.w;
    if (p->options->dry_run) {
        if (!command_lock(&p->base, a, true, (names){0}, err) || !archive_guard_check(w, a, err))
            return false;
    } else if (!command_begin(&p->base, a, true, (names){0}, err)) {
        return false;
    }
    schema_review review;
    return schema_review_make(w, a, &review, err) && schema_allow(&review, err);
}

static bool attempt(command *c, arena *a, dv_error *err)
{
    prune *p = (prune *)c;
    const warehouse *w = c->w;
    const bool dry_run = p->options->dry_run;
    *p->out = (prune_result){0};
    if (!begin(p, a, err))
        return false;
    batches ledger;
    if (!ledger_all(w, w->a, &ledger, err))
        return false;
    p->out->plan = prune_plan_make(w->a, w->model, ledger, p->options->before, c->started);
    if (!w->exists)
        return true;

    baseline old = {0};
    bool saves = false;
    if (!read_old_baseline(p, a, &old, &saves, err))
        return false;
    if (saves && !prune_check_targets(w, a, &p->out->plan, &old, err))
        return false;
    if (!dry_run)
        return carry_out(p, a, ledger, &old, saves, err);
    if (!remove_records(p, a, bind_plan(p, a), err))
        return false;
    return remove_files(p, a, ledger, err);
}

bool prune_batches(warehouse *w, const prune_options *options, prune_result *out, dv_error *err)
{
    prune p = {
        .base = {.w = w, .name = "prune", .attempt = attempt}, .options = options, .out = out};
    return command_carry_out(&p.base, err);
}
