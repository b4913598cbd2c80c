#include "vault/stage_one/stage_task.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "common/settings/read_settings.h"
#include "vault/stage_one/stage_view.h"

static const char LATER_COLUMNS[] =
    "SELECT DISTINCT unnest(header) FROM {ledger}.batches\n"
    " WHERE source = $1 AND extract_dts >= $2\n"
    "   AND (extract_dts, batch_id) > ($2, $3)";

static const char OPEN_WITH_LOAD_DTS[] =
    "SELECT batch_id FROM {ledger}.batches\n"
    " WHERE source = $1 AND " LEDGER_OPEN " AND load_dts IS NOT NULL";

bool stage_task_required(const warehouse *w, arena *a, const batch *b, const batch *before,
                         names *out, dv_error *err)
{
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    const names header_before = before ? before->header : (names){0};
    *out = layout_required(a, s, header_before, (names){0});
    if (before && before->imported) { /* so this may be the source's first file */
        *out = names_union(a, *out, layout_required(a, s, (names){0}, (names){0}));
        return true;
    }
    /* Later batches can only make fewer columns required. So they are not looked up if this one
     * is known to have all, which spares a replay a query for each batch. */
    if (!w->exists || (b->header.count > 0 && names_without(a, *out, b->header).count == 0))
        return true;
    const db_rows *rows = warehouse_query(w, a, LATER_COLUMNS,
                                          DB_ARGS(b->source, clock_iso(a, b->extract_dts),
                                                  text_number(a, b->id > 0 ? b->id : INT64_MAX)),
                                          err);
    if (rows)
        *out = layout_required(a, s, header_before, (names){rows->cells, rows->count});
    return rows != NULL;
}

void stage_task_ask_ahead(const warehouse *w, arena *a, const char *source_name, instant date)
{
    warehouse_ask_ahead(w, LATER_COLUMNS,
                        DB_ARGS(source_name, clock_iso(a, date), text_number(a, INT64_MAX)));
    ledger_ask_for_column_orders(w, a, model_source_at(w->model, source_name, date));
}

stage_task *stage_task_new(const warehouse *w, arena *a, batch *b, const batch *before,
                           dv_error *err)
{
    const source *from = model_source_at(w->model, b->source, b->extract_dts);
    stage_task *s = ARENA_NEW(a, stage_task, 1);
    s->a = a;
    s->batch = b;
    s->erasures = w->erasures;
    s->is_trial = w->run_id == 0;
    /* Stage one writes to them on its own thread, while the caller may read the batch's. */
    batch_file *files = ARENA_NEW(a, batch_file, b->file_count);
    for (size_t i = 0; i < b->file_count; i++)
        files[i] = b->files[i];
    s->request = (stage_request){.model = w->model,
                                 .source = from,
                                 .connections = w->connections,
                                 .table = stage_catalog_new_name(a, from),
                                 .files = files,
                                 .file_count = b->file_count,
                                 .extract_dts = b->extract_dts,
                                 .archive = true,
                                 .fingerprints_before =
                                     before ? arena_copy(a, before->fingerprint_file) : NULL,
                                 .depth = STAGE_COPY,
                                 .progress = w->observer->progress,
                                 .cancel = &s->cancel};
    s->load_dts = NO_INSTANT;
    if (!stage_task_required(w, a, b, before, &s->request.required, err) ||
        !ledger_column_orders(w, a, from, &s->request.orders, err))
        return NULL;
    /* The batch before may be freed while this one is staged. */
    s->request.required = names_copy(a, s->request.required);
    if (before)
        s->request.labels_before =
            names_copy(a, before->labels.count > 0 ? before->labels : before->header);
    s->own = arena_new();
    return s;
}

void stage_task_keep_on_coordinator(stage_task *s)
{
    s->request.model = citus_on_coordinator(s->a, s->request.model);
}

static bool stage_filtered(stage_task *s)
{
    for (size_t i = 0; s->request.progress && i < s->request.file_count; i++)
        s->request.progress->bytes_total += s->request.files[i].bytes;
    if (s->erased.replaces_archived && s->is_trial)
        s->request.archive = false;
    if (s->erased.fault.code == DV_OK)
        return stage_files(s->own, &s->request, &s->result, &s->err);
    if (s->request.archive && !erased_delivery_archive(s->own, &s->request, &s->err))
        return false;
    s->err = s->erased.fault;
    return false;
}

static void run_stage_one(void *argument)
{
    stage_task *s = argument;
    s->ok = erased_delivery_filter(s->own, s->erasures, &s->request, &s->erased, &s->err) &&
            stage_filtered(s);
    erased_delivery_restore(&s->erased, &s->request, s->ok || s->err.code == DV_BAD_INPUT);
}

void stage_task_start(stage_task *s)
{
    s->is_started = true;
    async_call_start(&s->call, true, run_stage_one, s);
}

bool stage_task_wait(stage_task *s, dv_error *err)
{
    if (s->is_started)
        async_call_wait(&s->call);
    else
        run_stage_one(s);
    for (size_t i = 0; i < s->request.file_count; i++) {
        s->batch->files[i] = s->request.files[i];
        s->batch->files[i].sha256 = arena_copy(s->a, s->request.files[i].sha256);
        s->batch->files[i].rewritten_sha256 =
            arena_copy(s->a, s->request.files[i].rewritten_sha256);
    }
    if (!s->ok)
        *err = s->err;
    return s->ok;
}

static bool save_order(const warehouse *w, column_orders known, column_order order, dv_error *err)
{
    for (size_t i = 0; i < known.count; i++)
        if (text_equal(known.items[i].payload, order.payload) &&
            known.items[i].columns.count >= order.columns.count)
            return true;
    if (order.columns.count == 0)
        return true;
    return ledger_save_column_order(w, order, err);
}

static bool save_orders(const warehouse *w, const stage_task *s, dv_error *err)
{
    const layout *l = s->result.layout;
    for (const payload_layout *p = l->payloads; p < l->payloads + l->payload_count; p++) {
        if (p->mark && !save_order(w, s->request.orders, (column_order){p->mark, p->order}, err))
            return false;
        if (!save_order(w, s->request.orders, (column_order){p->payload->name, p->order}, err))
            return false;
    }
    return true;
}

bool stage_task_save(const warehouse *w, stage_task *s, dv_error *err)
{
    transaction_require(w->conn);
    batch *b = s->batch;
    const stage_result *r = &s->result;
    const bool was_recorded = b->id > 0;
    b->header = names_copy(s->a, r->layout->header);
    b->labels = names_copy(s->a, r->labels);
    b->rows_read = r->rows_read;
    b->rows_staged = r->rows_staged;
    b->rows_unchanged = r->rows_unchanged;
    b->rows_filtered = r->rows_filtered;
    b->rows_rejected = r->rows_rejected;
    b->ends_line = r->ends_line;
    b->last_keys = names_copy(s->a, r->last_keys);
    b->signature = s->request.source->signature;
    b->fingerprint_file = arena_copy(s->a, r->state);
    /* The archived output of a query on the stage is still that of the query which made it. */
    if (s->request.source->kind != SOURCE_STAGE_QUERY || b->settings.count == 0)
        b->settings = read_settings_renewed(s->a, s->request.source, b->settings);
    if (!batch_move(b, EVENT_STAGE, err) || !ledger_save(w, b, err) || !save_orders(w, s, err))
        return false;
    if (s->erased.replaces_archived && !erasures_mark_finished(w, false, err))
        return false;
    if (was_recorded && !warehouse_run(w, "DELETE FROM {ledger}.rejects WHERE batch_id = $1",
                                       DB_ARGS(text_number(s->a, b->id)), err))
        return false;
    if (!r->rejects)
        return true;
    const char *rejects_table = sql_quote_table(s->a, w->model->ledger_schema, "rejects");
    return reject_file_send(r->rejects, w->conn, rejects_table, b->id, err);
}

instant stage_task_next_load_dts(const warehouse *w, const batch *b, dv_error *err)
{
    const bool has_events = model_source_at(w->model, b->source, b->extract_dts)->order_by != NULL;
    return ledger_next_load_dts(w, has_events ? b->rows_staged : 0, err);
}

bool stage_task_record(const warehouse *w, stage_task *s, instant *load_dts, dv_error *err)
{
    if (!stage_task_save(w, s, err))
        return false;
    *load_dts = stage_task_next_load_dts(w, s->batch, err);
    if (*load_dts == NO_INSTANT)
        return false;
    return stage_catalog_record(w, s->a, s->batch, &s->request, &s->result, *load_dts, err);
}

bool stage_task_is_hidden(const stage_task *s)
{
    return s->request.is_passing && s->result.rows_unchanged > 0;
}

/* A table from an earlier staging of the batch no longer fits the batch's counts. */
static bool record_hidden(const warehouse *w, stage_task *s, batch *replaced, dv_error *err)
{
    if (s->batch->id > 0 && !stage_catalog_forget(w, s->a, s->batch, err))
        return false;
    if (!stage_task_save(w, s, err))
        return false;
    return !replaced || stage_task_retire(w, s->a, replaced, EVENT_REPLACE, err);
}

static bool record_and_show(const warehouse *w, stage_task *s, batch *replaced, dv_error *err)
{
    if (!stage_task_record(w, s, &s->load_dts, err))
        return false;
    if (replaced && !stage_task_retire(w, s->a, replaced, EVENT_REPLACE, err))
        return false;
    stage_view_ask_ahead(w, s->a, s->batch, s->request.table);
    return stage_view_show(w, s->a, s->batch, s->load_dts, err);
}

bool stage_task_publish(const warehouse *w, stage_task *s, batch *replaced, dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    bool ok = stage_task_is_hidden(s) ? record_hidden(w, s, replaced, err)
                                      : record_and_show(w, s, replaced, err);
    if (ok)
        ok = ledger_remember(w, s->batch->source, s->batch->files, s->batch->file_count, err);
    return transaction_end_at_once(w->conn, ok, err);
}

bool stage_task_reset_load_dts(const warehouse *w, arena *a, const char *source_name, dv_error *err)
{
    batches open;
    if (!ledger_find(w, a, OPEN_WITH_LOAD_DTS, DB_ARGS(source_name), &open, err))
        return false;
    for (size_t i = 0; i < open.count; i++) {
        open.items[i].load_dts = NO_INSTANT;
        if (!ledger_save(w, &open.items[i], err))
            return false;
    }
    return true;
}

bool stage_task_retire(const warehouse *w, arena *a, batch *b, batch_event end, dv_error *err)
{
    transaction_require(w->conn);
    if (!batch_move(b, end, err) || !ledger_save(w, b, err))
        return false;
    return stage_task_reset_load_dts(w, a, b->source, err);
}

bool stage_task_commit_retire(const warehouse *w, arena *a, batch *b, batch_event end,
                              dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = stage_task_retire(w, a, b, end, err);
    return transaction_end(w->conn, ok, err);
}

void stage_task_use_archive(batch *b)
{
    for (size_t i = 0; i < b->file_count; i++)
        b->files[i].path = b->files[i].checksum = NULL;
}

void stage_task_free(stage_task *s)
{
    if (!s)
        return;
    s->cancel = true;
    async_call_wait(&s->call);
    erased_delivery_free(&s->erased, s->batch->files);
    reject_file_free(s->result.rejects);
    arena_free(s->own);
}

void stage_task_drop_table(const warehouse *w, const stage_task *s)
{
    dv_error ignored = {0};
    db *conn = pool_take(w->connections, &ignored);
    if (conn)
        db_run_last(conn,
                    arena_printf(s->a, "DROP TABLE IF EXISTS %s",
                                 sql_quote_table(s->a, w->model->stage_schema, s->request.table)));
    pool_give(w->connections, conn, true);
}
