/* Pits and bridges have a snapshot for each batch's date, so a hub, link or satellite gets a batch
 * for each day on which it has rows:
 *
 *   extract dates   2nd 06:00   2nd 18:00   5th 18:00
 *   batches         2nd                     5th         5th 18:00
 *
 * The last one has no rows. It marks the exact end, before which a file is late. A hub or link has
 * no need of it, since it only gains keys, and a dimension or fact needs no other. */
#include "vault/import/import_batches.h"

#include "vault/baseline/baseline_save.h"
#include "vault/baseline/batch_counts.h"
#include "vault/changes/change_log.h"
#include "vault/replay/undo.h"
#include "vault/target/target_ops.h"

static const char NO_CHECKSUM[] =
    "0000000000000000000000000000000000000000000000000000000000000000";

/* The next file must be compared with the imported rows, and not with the file before it. And a
 * rolled-back batch that comes back is loaded after them. */
static const char PREPARE_NEXT_LOADS[] =
    "UPDATE {ledger}.batches SET state = NULL, revision = (SELECT revision FROM {ledger}.warehouse)\n"
    " WHERE source = {source} AND status = 'loaded' AND state IS NOT NULL;\n"
    "UPDATE {ledger}.batches SET load_dts = NULL, revision = (SELECT revision FROM {ledger}.warehouse)\n"
    " WHERE status = 'rolled_back' AND extract_dts > {end}\n"
    "   AND (source = {source} OR extract_dts > ALL (SELECT extract_dts FROM {ledger}.batches\n"
    "                                                 WHERE status = 'loaded' AND pruned))";

static const char RECORD_COUNTS[] =
    "WITH recorded AS (\n"
    "    INSERT INTO {ledger}.changes (batch_id, target, inserted, updated, deleted, overwritten,\n"
    "                                  inferred, written, hashed_columns)\n"
    "    SELECT batch_id, {counted}, inserted, updated, deleted, 0, inferred, written, {hashed}\n"
    "      FROM ({counts}) c(batch_id, inserted, updated, deleted, inferred, written)\n"
    "    RETURNING written)\n"
    "SELECT sum(written) FROM recorded";

static const char NOTE_FOLDED[] = "UPDATE {ledger}.targets SET folded = true WHERE target = $1";

static const char PRUNED[] =
    "SELECT batch_id FROM {ledger}.batches WHERE status = 'loaded' AND pruned";

static void plan_batch(import_job *j, instant extract_dts, int64_t rows)
{
    batch_file *file = ARENA_NEW(j->a, batch_file, 1);
    *file = (batch_file){.name = arena_printf(j->a, "import of %s", j->target->table),
                         .sha256 = NO_CHECKSUM};
    *ARENA_PUSH(j->a, j->batches.items, j->batches.count) =
        (batch){.source = j->source->name,
                .extract_dts = extract_dts,
                .status = BATCH_LOADED,
                .files = file,
                .file_count = 1,
                .header = j->header,
                .rows_read = rows,
                .one_off = true,
                .pruned = true,
                .imported = j->target->table,
                .signature = j->source->signature};
}

static void plan_batches(import_job *j)
{
    const instant first_time = clock_parse(IMPORT_FIRST_TIME);
    const instant end = j->out->end;
    if (j->target->kind >= TARGET_DIMENSION) {
        plan_batch(j, end, j->out->rows_read - j->out->ghosts);
        return;
    }
    for (size_t day = 0; day < j->day_count; day++)
        if (j->day_rows[day] > 0)
            plan_batch(j, first_time + (int64_t)day * ONE_DAY, j->day_rows[day]);
    if (j->target->parent && j->batches.items[j->batches.count - 1].extract_dts < end)
        plan_batch(j, end, 0);
}

/* {batch_id} looks the row's _day up in an array. */
static void bind_ids(const import_job *j)
{
    arena *a = j->a;
    const batch *next = j->batches.items;
    sql_bind_sql(j->q, "batch_ids",
                 arena_printf(a, "%s::bigint[]", sql_quote_literal(a, ledger_ids(a, j->batches))));
    if (j->target->kind >= TARGET_DIMENSION) {
        sql_bind_number(j->q, "batch_id", next->id);
        return;
    }
    size_t first = 0;
    while (j->day_rows[first] == 0)
        first++;
    names ids = {0};
    for (size_t day = first; day < j->day_count; day++)
        names_add(a, &ids, j->day_rows[day] > 0 ? text_number(a, next++->id) : "0");
    sql_bind_sql(
        j->q, "batch_id",
        arena_printf(a, "('{%s}'::bigint[])[_day - %zu + 1]", names_join(a, ids, ","), first));
}

static bool save_column_orders(const import_job *j, dv_error *err)
{
    column_orders known;
    if (!ledger_column_orders(j->w, j->a, j->source, &known, err))
        return false;
    const layout *l = layout_build(j->a, j->w->model, j->source, j->header, known);
    for (size_t i = 0; i < j->target->payload_count; i++) {
        const payload_layout *p = layout_payload(l, &j->target->payloads[i]);
        const char *const names_of_order[] = {p->payload->name, p->mark};
        for (size_t n = 0; p->order.count > 0 && n < COUNT_OF(names_of_order); n++)
            if (names_of_order[n] &&
                !ledger_save_column_order(j->w, (column_order){names_of_order[n], p->order}, err))
                return false;
    }
    return true;
}

bool import_batches_add(import_job *j, dv_error *err)
{
    const warehouse *w = j->w;
    batches newest;
    plan_batches(j);
    if (!ledger_newest(w, j->a, (names){(const char *[]){j->source->name}, 1}, &newest, err))
        return false;
    instant load_dts = ledger_next_load_dts(w, (int64_t)j->batches.count, err);
    if (load_dts == NO_INSTANT)
        return false;
    for (batch *b = j->batches.items; b < j->batches.items + j->batches.count; b++) {
        b->load_dts = load_dts++;
        /* The first file can already delete keys, so it is expected to end its last line. */
        b->ends_line = newest.count == 0 || newest.items[0].ends_line;
        b->watermark = newest.count > 0 && j->source->watermark ? newest.items[0].watermark : NULL;
        if (!ledger_save(w, b, err))
            return false;
    }
    bind_ids(j);
    sql *q = sql_new(j->a, j->q);
    sql_bind_literal(q, "source", j->source->name);
    sql_bind_literal(q, "end", clock_iso(j->a, j->out->end));
    if (!sql_run(w->conn, q, PREPARE_NEXT_LOADS, DB_NO_ARGS, err))
        return false;
    return save_column_orders(j, err);
}

bool import_batches_count(import_job *j, const sql *q, const target *t, const char *counts,
                          dv_error *err)
{
    const warehouse *w = j->w;
    import_result *out = j->out;
    const batch_layout *hashed = t == j->target && j->layouts.count > 0 ? j->layouts.items : NULL;
    sql *own = sql_new(j->a, q);
    sql_bind_template(own, "counts", counts);
    sql_bind_literal(own, "counted", t->table);
    sql_bind_literal(own, "hashed", batch_counts_hashed_columns(j->a, t, hashed));
    const db_rows *total = sql_query(w->conn, own, RECORD_COUNTS, DB_NO_ARGS, err);
    if (!total)
        return false;
    const int64_t written = db_integer(total, 0, 0);
    *ARENA_PUSH(w->a, out->tables, out->table_count) = (import_rows){t->table, written};
    if (t == j->target)
        out->repeats = out->rows_read - out->ghosts - written;
    names_add(j->a, &j->touched, t->table);
    if (j->is_folded && !warehouse_run(w, NOTE_FOLDED, DB_ARGS(t->table), err))
        return false;
    return change_log_note_all(w, j->a, t, err);
}

/* A batch counts for the snapshots of its source, whichever targets it has rows in. */
bool import_batches_rederive(const warehouse *w, arena *a, names targets, instant from,
                             dv_error *err)
{
    const model *m = w->model;
    undo_result changed = {.changed = names_copy(a, targets), .earliest = from};
    for (size_t i = 0; i < targets.count; i++) {
        const target *own = model_target(m, targets.items[i]);
        for (size_t l = 0; l < own->lookup_count; l++)
            names_add_new(a, &changed.changed, own->lookups[l].dimension->table);
        for (const target *t = m->targets; t < m->targets + m->target_count; t++)
            if (target_ops_of(t)->is_derived && target_is_touched(a, t, own->feeds[0]->source))
                names_add_new(a, &changed.changed, t->table);
    }
    warehouse_step(w, NULL, "derive", NULL);
    return undo_rederive(w, a, changed, err);
}

bool import_batches_save_baseline(const warehouse *w, arena *a, names targets, dv_error *err)
{
    batches pruned;
    baseline old;
    baseline written;
    if (!ledger_find(w, a, PRUNED, DB_NO_ARGS, &pruned, err) || !baseline_in_force(w, a, &old, err))
        return false;
    /* An imported hub or link takes rows over from the batches that added them as parents. */
    for (size_t i = 0; i < targets.count; i++) {
        const target *t = model_target(w->model, targets.items[i]);
        if (t->kind <= TARGET_LINK && !batch_counts_recount(w, a, t, ledger_ids(a, pruned), err))
            return false;
    }
    if (!baseline_save_targets(w, a, pruned, targets, &old, &written, err))
        return false;
    return ledger_save_baseline(w, written.sha256, err);
}
