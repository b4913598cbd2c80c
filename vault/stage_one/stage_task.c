#include "vault/stage_one/stage_task.h"

#include "common/db/citus.h"
#include "common/settings/read_settings.h"
#include "vault/stage_one/stage_view.h"

static const char LATER_COLUMNS[] =
    "SELECT DISTINCT unnest(header) FROM {ledger}.batches\n"
    " WHERE source = $1 AND extract_dts >= $2\n"
    "   AND (extract_dts, batch_id) > ($2, $3)";

static const char UNSEAT[] =
    "SELECT batch_id FROM {ledger}.batches\n"
    " WHERE source = $1 AND " LEDGER_OPEN " AND load_dts IS NOT NULL";

bool stage_task_required(const warehouse *w, arena *a, const batch *b, const batch *before,
                         names *out, dv_error *err)
{
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    const names header_before = before ? before->header : (names){0};
    *out = layout_required(a, s, header_before, (names){0});
    /* Later batches only excuse a column, and a replay would ask for them at every batch. */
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

stage_task *stage_task_new(const warehouse *w, arena *a, batch *b, const batch *before,
                           dv_error *err)
{
    const source *from = model_source_at(w->model, b->source, b->extract_dts);
    stage_task *s = ARENA_NEW(a, stage_task, 1);
    s->a = a;
    s->batch = b;
    s->request =
        (stage_request){.model = w->model,
                        .source = from,
                        .connections = w->connections,
                        .table = stage_catalog_new_name(a, from),
                        .files = b->files,
                        .file_count = b->file_count,
                        .archive = true,
                        .base_state = before ? arena_copy(a, before->fingerprint_file) : NULL,
                        .depth = STAGE_COPY,
                        .progress = w->observer->progress,
                        .cancel = &s->cancel};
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

static void *work(void *argument)
{
    stage_task *s = argument;
    for (size_t i = 0; s->request.progress && i < s->request.file_count; i++)
        s->request.progress->bytes_total += s->request.files[i].bytes;
    s->ok = stage_files(s->own, &s->request, &s->result, &s->err);
    return NULL;
}

void stage_task_start(stage_task *s)
{
    s->running = pthread_create(&s->thread, NULL, work, s) == 0;
}

bool stage_task_wait(stage_task *s, dv_error *err)
{
    if (s->running)
        pthread_join(s->thread, NULL);
    else
        work(s);
    s->running = false;
    for (batch_file *f = s->batch->files; f < s->batch->files + s->batch->file_count; f++)
        f->sha256 = arena_copy(s->a, f->sha256);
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
    return order.columns.count == 0 || ledger_save_column_order(w, order, err);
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
    batch *b = s->batch;
    const stage_result *r = &s->result;
    const bool known = b->id > 0;
    b->header = names_copy(s->a, r->layout->header);
    b->labels = names_copy(s->a, r->labels);
    b->rows_read = r->rows_read;
    b->rows_staged = r->rows_staged;
    b->rows_unchanged = r->rows_unchanged;
    b->rows_rejected = r->rows_rejected;
    b->ends_line = r->ends_line;
    b->last_keys = names_copy(s->a, r->last_keys);
    b->signature = s->request.source->signature;
    b->fingerprint_file = arena_copy(s->a, r->state);
    /* The archived output of a query on the stage is still that of the query which made it. */
    if (s->request.source->kind != SOURCE_STAGE_QUERY || b->settings.count == 0)
        b->settings = read_settings_of(s->a, s->request.source);
    return batch_move(b, EVENT_STAGE, err) && ledger_save(w, b, err) && save_orders(w, s, err) &&
           (!known || warehouse_run(w, "DELETE FROM {ledger}.rejects WHERE batch_id = $1",
                                    DB_ARGS(text_number(s->a, b->id)), err)) &&
           (!r->rejects ||
            reject_file_send(r->rejects, w->conn,
                             sql_quote_table(s->a, w->model->ledger_schema, "rejects"), b->id,
                             err));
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
    return *load_dts != NO_INSTANT &&
           stage_catalog_record(w, s->a, s->batch, &s->request, &s->result, *load_dts, err);
}

bool stage_task_publish(const warehouse *w, stage_task *s, batch *replaced, dv_error *err)
{
    instant load_dts = NO_INSTANT;
    return db_run(w->conn, "BEGIN", err) && stage_task_record(w, s, &load_dts, err) &&
           (!replaced || stage_task_retire(w, s->a, replaced, EVENT_REPLACE, err)) &&
           stage_view_show(w, s->a, s->batch, load_dts, err) && db_commit(w->conn, err);
}

bool stage_task_reset_load_dts(const warehouse *w, arena *a, const char *source_name, dv_error *err)
{
    batches seated;
    if (!ledger_find(w, a, UNSEAT, DB_ARGS(source_name), &seated, err))
        return false;
    for (size_t i = 0; i < seated.count; i++) {
        seated.items[i].load_dts = NO_INSTANT;
        if (!ledger_save(w, &seated.items[i], err))
            return false;
    }
    return true;
}

bool stage_task_retire(const warehouse *w, arena *a, batch *b, batch_event end, dv_error *err)
{
    return batch_move(b, end, err) && ledger_save(w, b, err) &&
           stage_task_reset_load_dts(w, a, b->source, err);
}

void stage_task_free(stage_task *s)
{
    if (!s)
        return;
    s->cancel = true;
    if (s->running)
        pthread_join(s->thread, NULL);
    s->running = false;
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
