#include "vault/adopt.h"

#include <stdlib.h>

#include "vault/agenda.h"
#include "vault/undo.h"

static const char TAKE_OVER[] =
    "UPDATE {ledger}.warehouse\n"
    "   SET id = $1, revision = $2, last_load_dts = greatest(last_load_dts, $3)";

/* The loaded ones, and then those of a replay that was under way. */
static int by_turn(const void *left, const void *right)
{
    const batch *x = left;
    const batch *y = right;
    return agenda_compare((int64_t[]){x->replay_order, x->load_dts},
                          (int64_t[]){y->replay_order, y->load_dts}, 2);
}

bool adopt_plan(const warehouse *w, arena *a, bool everything, adoption *out, dv_error *err)
{
    *out = (adoption){0};
    batches loaded;
    if (!journal_read(a, w->model, &out->journal, err) ||
        !ledger_find(w, a, "SELECT batch_id FROM {ledger}.batches WHERE status = 'loaded'",
                     DB_NO_ARGS, &loaded, err))
        return false;
    batches wanted = {0};
    for (size_t i = 0; i < out->journal.batches.count; i++) {
        const batch *b = &out->journal.batches.items[i];
        if (b->status == BATCH_LOADED || b->replay_order > 0)
            *ARENA_PUSH(a, wanted.items, wanted.count) = *b;
    }
    if (wanted.count > 0)
        qsort(wanted.items, wanted.count, sizeof *wanted.items, by_turn);
    size_t agreed = 0;
    while (!everything && agreed < loaded.count && agreed < wanted.count &&
           loaded.items[agreed].id == wanted.items[agreed].id &&
           by_turn(&loaded.items[agreed], &wanted.items[agreed]) == 0 &&
           text_equal(loaded.items[agreed].signature, wanted.items[agreed].signature))
        agreed++;
    for (size_t i = agreed; i < loaded.count; i++)
        *ARENA_PUSH(a, out->plan.undone.items, out->plan.undone.count) = loaded.items[i];
    /* A source that the config lacks has no target to load into, and so stays as it is recorded. */
    names unknown = {0};
    for (batch *b = wanted.items + agreed; b < wanted.items + wanted.count; b++)
        if (model_source(w->model, b->source))
            *ARENA_PUSH(a, out->plan.reloaded.items, out->plan.reloaded.count) = *b;
        else
            names_add_new(a, &unknown, b->source);
    for (size_t i = 0; i < unknown.count; i++)
        warehouse_note(
            w,
            arena_printf(
                a,
                "The archive has batches of source \"%s\", which the config lacks. They are left "
                "out until it is put back and replayed from the start.",
                unknown.items[i]));
    return true;
}

bool adopt_apply(const warehouse *w, arena *a, const adoption *plan, dv_error *err)
{
    const journal_contents *journal = &plan->journal;
    instant last = NO_INSTANT;
    for (const batch *b = journal->batches.items;
         b < journal->batches.items + journal->batches.count; b++)
        if (b->load_dts != NO_INSTANT && b->load_dts + b->rows_staged > last)
            last = b->load_dts + b->rows_staged;
    bool ok = db_run(w->conn, "BEGIN", err) &&
              warehouse_run(w, TAKE_OVER,
                            DB_ARGS(journal->warehouse_id, text_number(a, journal->revision),
                                    clock_iso(a, last)),
                            err) &&
              warehouse_run(w, "DELETE FROM {ledger}.stages; DELETE FROM {ledger}.inbox",
                            DB_NO_ARGS, err) &&
              undo_batches(w, a, plan->plan.undone, UNDO_ADOPT, err);
    for (size_t i = 0; ok && i < journal->orders.count; i++)
        ok = ledger_save_column_order(w, journal->orders.items[i], err);
    for (size_t i = 0; ok && i < journal->batches.count; i++)
        ok = ledger_save(w, &journal->batches.items[i], err);
    for (size_t i = 0; ok && i < plan->plan.reloaded.count; i++) {
        batch queued = plan->plan.reloaded.items[i];
        ledger_mark(a, &queued, BATCH_ROLLED_BACK, HOLD_NONE, NULL);
        queued.replay_order = (int64_t)i + 1;
        ok = ledger_save(w, &queued, err);
    }
    return ok && db_commit(w->conn, err);
}
