#include "vault/stage_one/unstaged_batch.h"

#include "common/db/transaction.h"
#include "stage/archive/archive.h"
#include "vault/load/load.h"
#include "vault/stage_one/erased_delivery.h"
#include "vault/stage_one/stage_task.h"

static bool store_files(const warehouse *w, arena *a, batch *b, verdict *out, dv_error *err)
{
    for (size_t i = 0; i < b->file_count; i++) {
        if (archive_store_checked(a, w->model, b->source, &b->files[i], err))
            continue;
        if (err->code != DV_BAD_INPUT)
            return false;
        *out = (verdict){.hold = HOLD_CHECKSUM, .why = *err};
    }
    return true;
}

/* A file that does not match its checksum gives a verdict. */
static bool archive_files(const warehouse *w, arena *a, batch *b, verdict *out, dv_error *err)
{
    if (batch_file_is_archived(&b->files[0]))
        return true;
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    const stage_request request = {.model = w->model,
                                   .source = s,
                                   .connections = w->connections,
                                   .files = b->files,
                                   .file_count = b->file_count,
                                   .extract_dts = b->extract_dts,
                                   .archive = true,
                                   .required = layout_required(a, s, (names){0}, (names){0})};
    erased_delivery erased = {0};
    const bool ok = erased_delivery_filter(a, w->erasures, &request, &erased, err) &&
                    store_files(w, a, b, out, err);
    erased_delivery_restore(&erased, &request, ok);
    erased_delivery_free(&erased, b->files);
    if (erased.fault.cause == CAUSE_WRONG_CHECKSUM)
        *out = (verdict){.hold = HOLD_CHECKSUM, .why = erased.fault};
    return ok;
}

/* Enters the batch in the ledger. Files with a wrong checksum are not remembered as seen, so that
 * the next run checks them again. */
static bool enter(const warehouse *w, arena *a, batch *b, batch *replaced, const verdict *v,
                  dv_error *err)
{
    if (b->id == 0 && !ledger_save(w, b, err))
        return false;
    if (replaced && !stage_task_retire(w, a, replaced, EVENT_REPLACE, err))
        return false;
    if (v->hold == HOLD_CHECKSUM)
        return true;
    return ledger_remember(w, b->source, b->files, b->file_count, err);
}

static bool enter_and_check_order(const warehouse *w, arena *a, batch *b, batch *replaced,
                                  const batch *newest, verdict *v, dv_error *err)
{
    if (!enter(w, a, b, replaced, v, err))
        return false;
    if (v->hold == HOLD_NONE && !guards_check_order(w, a, b, newest, v, err))
        return false;
    if (v->hold == HOLD_NONE)
        return true;
    return load_hold(w, a, b, v, err);
}

bool unstaged_batch_record(const warehouse *w, arena *a, batch *b, batch *replaced,
                           const batch *newest, dv_error *err)
{
    if (b->hold == HOLD_CHECKSUM && batch_file_is_archived(&b->files[0]))
        return true;
    verdict v = {0};
    if (!archive_files(w, a, b, &v, err))
        return false;
    /* One transaction, so that no crash can leave the batch without its hold. */
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = enter_and_check_order(w, a, b, replaced, newest, &v, err);
    return transaction_end(w->conn, ok, err);
}

static bool enter_and_hold(const warehouse *w, arena *a, batch *b, batch *replaced,
                           unread_cause cause, verdict *v, dv_error *err)
{
    if (b->id == 0 && !enter(w, a, b, replaced, v, err))
        return false;
    /* The hint needs the id, which a new batch has only now. */
    if (v->hold == HOLD_NONE)
        *v = cause.fault ? guards_bad_input(w, a, b, cause.fault)
                         : guards_stalled(w, a, b, cause.waits_for);
    if (v->hold == HOLD_NONE)
        return true;
    return load_hold(w, a, b, v, err);
}

bool unstaged_batch_hold(const warehouse *w, arena *a, batch *b, batch *replaced,
                         unread_cause cause, dv_error *err)
{
    if (b->hold == HOLD_CHECKSUM)
        return true;
    verdict v = {0};
    if (b->id == 0 && !archive_files(w, a, b, &v, err))
        return false;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = enter_and_hold(w, a, b, replaced, cause, &v, err);
    return transaction_end(w->conn, ok, err);
}
