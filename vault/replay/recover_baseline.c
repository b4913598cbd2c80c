#include "vault/replay/recover_baseline.h"

static const char FORGET_REJECTS[] =
    "DELETE FROM {ledger}.rejects\n"
    " WHERE batch_id IN (SELECT batch_id FROM {ledger}.batches WHERE pruned)";

bool recover_baseline_is_lacking(const warehouse *w, arena *a, const recovery *plan, bool *lacks,
                                 dv_error *err)
{
    const char *own = NULL;
    if (!ledger_baseline(w, a, &own, err))
        return false;
    *lacks = !text_equal(own, plan->journal.baseline);
    const batches all = plan->journal.batches;
    for (const batch *b = all.items; b < all.items + all.count; b++)
        *lacks |= b->pruned && b->status == BATCH_LOADED && b->load_dts >= plan->lacks_from;
    return true;
}

bool recover_baseline_apply(const warehouse *w, arena *a, const recovery *plan, dv_error *err)
{
    const char *own = NULL;
    if (!ledger_baseline(w, a, &own, err))
        return false;
    if (!own && !plan->journal.baseline)
        return true;
    if (!ledger_save_baseline(w, plan->journal.baseline, err))
        return false;
    return warehouse_run(w, FORGET_REJECTS, DB_NO_ARGS, err);
}
