#include "vault/stage_one/unstaged_batch.h"

#include "stage/archive/archive.h"
#include "vault/load/load.h"
#include "vault/stage_one/stage_task.h"

/* A file that does not match its checksum gives a verdict. */
static bool archive_files(const warehouse *w, arena *a, batch *b, verdict *out, dv_error *err)
{
    for (size_t i = 0; b->files[0].path && i < b->file_count; i++) {
        if (archive_store_checked(a, w->model, b->source, &b->files[i], err))
            continue;
        if (err->code != DV_BAD_INPUT)
            return false;
        *out = (verdict){.hold = HOLD_CHECKSUM, .why = *err};
    }
    return true;
}

/* Leaves the transaction open, so that no crash can part the batch from its hold. */
static bool begin_record(const warehouse *w, arena *a, batch *b, batch *replaced, verdict *out,
                         dv_error *err)
{
    if (!archive_files(w, a, b, out, err) || !db_run(w->conn, "BEGIN", err))
        return false;
    if (b->id == 0 && !ledger_save(w, b, err))
        return false;
    if (replaced && !stage_task_retire(w, a, replaced, EVENT_REPLACE, err))
        return false;
    return out->hold == HOLD_CHECKSUM ||
           ledger_remember(w, b->source, b->files, b->file_count, err);
}

static bool end_record(const warehouse *w, arena *a, batch *b, const verdict *v, dv_error *err)
{
    if (v->hold != HOLD_NONE && !load_hold(w, a, b, v, err))
        return false;
    return db_commit(w->conn, err);
}

bool unstaged_batch_record(const warehouse *w, arena *a, batch *b, batch *replaced,
                           const batch *newest, dv_error *err)
{
    if (b->hold == HOLD_CHECKSUM && !b->files[0].path)
        return true;
    verdict v = {0};
    if (!begin_record(w, a, b, replaced, &v, err))
        return false;
    if (v.hold == HOLD_NONE && !guards_check_order(w, a, b, newest, &v, err))
        return false;
    return end_record(w, a, b, &v, err);
}

bool unstaged_batch_hold(const warehouse *w, arena *a, const next_batch *c, dv_error *err)
{
    batch *b = c->batch;
    if (b->hold == HOLD_CHECKSUM)
        return true;
    verdict v = {0};
    if (!(b->id == 0 ? begin_record(w, a, b, c->replaced, &v, err) : db_run(w->conn, "BEGIN", err)))
        return false;
    /* The hint needs the id, which a new batch has only now. */
    if (v.hold == HOLD_NONE)
        v = c->fault ? (verdict){.hold = HOLD_INPUT, .why = *c->fault}
                     : guards_stalled(w, a, b, c->waits_for);
    return end_record(w, a, b, &v, err);
}
