#include "vault/replay/recover.h"

#include <stdlib.h>

#include "common/ledger/ledger.h"

static const char FORGET[] =
    "DELETE FROM {ledger}.stages; DELETE FROM {ledger}.inbox;\n"
    "DELETE FROM {ledger}.files; DELETE FROM {ledger}.batches;\n"
    "DELETE FROM {ledger}.column_orders;\n"
    "DELETE FROM {ledger}.rejects WHERE batch_id > {last_id};\n"
    "UPDATE {ledger}.warehouse SET last_load_dts = greatest(last_load_dts, {last_load_dts})";

static int by_load_dts(const void *left, const void *right)
{
    const instant x = ((const batch *)left)->load_dts;
    const instant y = ((const batch *)right)->load_dts;
    return (x > y) - (x < y);
}

static bool agree(const batch *x, const batch *y)
{
    for (size_t i = 0; i < x->file_count && i < y->file_count; i++)
        if (!text_equal(x->files[i].rewritten_sha256, y->files[i].rewritten_sha256))
            return false;
    return x->id == y->id && x->load_dts == y->load_dts && text_equal(x->signature, y->signature);
}

/* A source that the config lacks has no target to load into, and so stays as it is recorded. */
static void name_unknown_sources(const warehouse *w, arena *a, batches lacking)
{
    names unknown = {0};
    for (const batch *b = lacking.items; b < lacking.items + lacking.count; b++)
        if (!model_source(w->model, b->source))
            names_add_new(a, &unknown, b->source);
    for (size_t i = 0; i < unknown.count; i++)
        warehouse_note(w, arena_printf(a,
                                       "The archive has batches of source \"%s\", which the config "
                                       "lacks. They are left out until it is put back and replayed "
                                       "from the start.",
                                       unknown.items[i]));
}

bool recover_plan(const warehouse *w, arena *a, bool everything, journal_purpose purpose,
                  recovery *out, dv_error *err)
{
    *out = (recovery){0};
    batches loaded;
    if (!journal_read(a, w->model, purpose, &out->journal, err) ||
        !ledger_find(w, a, "SELECT batch_id FROM {ledger}.batches WHERE status = 'loaded'",
                     DB_NO_ARGS, &loaded, err))
        return false;
    const batches all = out->journal.batches;
    batches wanted = {ARENA_NEW(a, batch, all.count), 0};
    for (const batch *b = all.items; b < all.items + all.count; b++)
        if (b->status == BATCH_LOADED && b->load_dts != NO_INSTANT)
            wanted.items[wanted.count++] = *b;
    qsort(wanted.items, wanted.count, sizeof *wanted.items, by_load_dts);
    size_t agreed = 0;
    while (!everything && agreed < loaded.count && agreed < wanted.count &&
           agree(&loaded.items[agreed], &wanted.items[agreed]))
        agreed++;
    out->lacks_from = agreed < wanted.count ? wanted.items[agreed].load_dts : INT64_MAX;
    for (size_t i = agreed; i < loaded.count; i++)
        *ARENA_PUSH(a, out->stale.items, out->stale.count) = loaded.items[i];
    name_unknown_sources(w, a, (batches){wanted.items + agreed, wanted.count - agreed});
    return true;
}

bool recover_apply(const warehouse *w, arena *a, const recovery *plan, dv_error *err)
{
    const journal_contents *journal = &plan->journal;
    const batches all = journal->batches;
    /* The events of a batch follow its load_dts by a microsecond each. */
    instant last = NO_INSTANT;
    for (const batch *b = all.items; b < all.items + all.count; b++)
        if (b->load_dts != NO_INSTANT && b->load_dts + b->rows_staged > last)
            last = b->load_dts + b->rows_staged;
    sql *q = sql_new(a, w->names);
    sql_bind_number(q, "last_id", (int64_t)all.count);
    sql_bind_literal(q, "last_load_dts", clock_iso(a, last));
    if (!journal_take_over(w, a, journal, err) || !sql_run(w->conn, q, FORGET, DB_NO_ARGS, err))
        return false;
    if (journal->renames.count > 0 && !ledger_save_renames(w, journal->renames, true, err))
        return false;
    if (!erasures_restore(w, journal->erasures, err))
        return false;
    for (size_t i = 0; i < journal->orders.count; i++)
        if (!ledger_save_column_order(w, journal->orders.items[i], err))
            return false;
    for (size_t i = 0; i < all.count; i++)
        if (!ledger_save(w, &all.items[i], err))
            return false;
    return true;
}
