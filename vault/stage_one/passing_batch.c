#include "vault/stage_one/passing_batch.h"

#include "common/db/transaction.h"
#include "vault/load/task.h"
#include "vault/stage_one/stage_view.h"

static const char KEPT_WITHOUT_TABLE[] =
    "SELECT batch_id\n"
    "  FROM ((SELECT batch_id FROM {ledger}.batches\n"
    "          WHERE source = $1 AND status = 'loaded' ORDER BY load_dts DESC LIMIT $2)\n"
    "        UNION ALL\n"
    "        SELECT batch_id FROM {ledger}.batches WHERE source = $1 AND " LEDGER_OPEN
    ") b\n"
    " WHERE batch_id = ANY ($3::bigint[])\n"
    "   AND NOT EXISTS (SELECT FROM {ledger}.stages s WHERE s.batch_id = b.batch_id)";

static bool is_read_by_query(const model *m, const source *s)
{
    for (size_t i = 0; i < m->source_count; i++)
        if (names_have(m->sources[i].after, s->name))
            return true;
    return false;
}

void passing_batch_allow(stage_task *s, const batch *before, size_t later)
{
    stage_request *r = &s->request;
    const bool is_large = before && before->rows_read >= BULK_ROWS;
    r->is_passing = is_large && later >= r->model->keep_batches && !r->source->select_changed &&
                    !is_read_by_query(r->model, r->source);
}

static bool record_whole(const warehouse *w, const stage_task *s, dv_error *err)
{
    batch *b = s->batch;
    const instant load_dts =
        b->status == BATCH_LOADED ? b->load_dts : stage_task_next_load_dts(w, b, err);
    if (load_dts == NO_INSTANT)
        return false;
    b->rows_staged += b->rows_unchanged;
    b->rows_unchanged = 0;
    if (!stage_catalog_record(w, s->a, b, &s->request, &s->result, load_dts, err))
        return false;
    if (!stage_view_show(w, s->a, b, load_dts, err))
        return false;
    return ledger_save(w, b, err);
}

static bool stage_whole(const warehouse *w, arena *a, batch *b, dv_error *err)
{
    stage_task *s = stage_task_new(w, a, b, NULL, err);
    if (!s)
        return false;
    /* The batch has been archived and checked. */
    s->request.archive = false;
    s->request.required = (names){0};
    bool ok =
        stage_task_wait(s, err) && transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err);
    if (ok)
        ok = transaction_end(w->conn, record_whole(w, s, err), err);
    stage_task_free(s);
    return ok;
}

bool passing_batch_stage_kept(const warehouse *w, const source *s, names passed, dv_error *err)
{
    if (passed.count == 0)
        return true;
    arena *a = arena_new();
    const char *keep = text_number(a, (int64_t)w->model->keep_batches);
    batches lacking = {0};
    bool ok = ledger_find(w, a, KEPT_WITHOUT_TABLE,
                          DB_ARGS(s->name, keep, db_array_text(a, passed)), &lacking, err);
    for (size_t i = 0; ok && i < lacking.count; i++)
        ok = stage_whole(w, a, &lacking.items[i], err);
    arena_free(a);
    return ok;
}
