#include "vault/replay/late_files.h"

#include "common/time/clock.h"
#include "stage/archive/archive.h"
#include "stage/inbox/upload.h"
#include "vault/guard/guards.h"
#include "vault/run/delivery_match.h"
#include "vault/stage_one/stage_task.h"
#include "vault/stage_one/unstaged_batch.h"

/* What the ledger has of a delivery's source. */
typedef struct {
    const batch *newest;      /* of the loaded and rolled-back batches, or NULL */
    const batch *last_pruned; /* of the loaded ones, or NULL */
    bool has_same_name;       /* one of those has its date and name */
    batch *held;              /* whose place the delivery takes, or NULL */
} neighbours;

static neighbours find_neighbours(const source *s, const delivery *d, batches ledger)
{
    neighbours found = {0};
    for (batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        if (!text_equal(b->source, s->name))
            continue;
        if (b->status == BATCH_HELD && delivery_match_replaces(s, d, b))
            found.held = b;
        if (b->status != BATCH_LOADED && b->status != BATCH_ROLLED_BACK)
            continue;
        if (!found.newest || b->extract_dts > found.newest->extract_dts)
            found.newest = b;
        if (b->pruned && (!found.last_pruned || b->extract_dts > found.last_pruned->extract_dts))
            found.last_pruned = b;
        found.has_same_name |=
            b->extract_dts == d->extract_dts && batch_shares_name(b, d->files, d->file_count);
    }
    return found;
}

static bool record_for_dry_run(const warehouse *w, arena *a, batch *b, batch *replaced,
                               dv_error *err)
{
    for (size_t i = 0; i < b->file_count; i++)
        if (!b->files[i].sha256 && !archive_checksum(a, &b->files[i], err))
            return false;
    if (!ledger_save(w, b, err))
        return false;
    if (!replaced)
        return true;
    return stage_task_retire(w, a, replaced, EVENT_REPLACE, err);
}

static bool record(const warehouse *w, arena *a, batch *b, batch *replaced, dv_error *err)
{
    if (!unstaged_batch_record(w, a, b, replaced, NULL, err))
        return false;
    stage_task_use_archive(b);
    if (b->hold != HOLD_CHECKSUM)
        return true;
    error_set(err, DV_BAD_INPUT, "batch %s is held, so nothing was changed: %s",
              text_number(a, b->id), b->reason);
    if (b->hint)
        error_hint(err, "%s", b->hint);
    return false;
}

/* A run would load a redelivered full extract of the newest date as one more batch. Here it
 * replaces the batch that it corrects. */
static bool take_in(const warehouse *w, arena *a, const source *s, const delivery *d, bool dry_run,
                    batches *ledger, dv_error *err)
{
    const neighbours around = find_neighbours(s, d, *ledger);
    const bool late = batch_date_is_late(d->extract_dts, around.newest);
    if ((!late && !around.has_same_name) || d->waits_for || upload_watch(a, d).waits_for)
        return true;
    delivery_match found;
    if (!delivery_match_judge(w, a, s, d, &found, err))
        return false;
    if (found.same)
        return true;
    batch *b = delivery_match_batch(a, s, d, around.held);
    dv_error why;
    error_set(&why, DV_BAD_INPUT, "\"%s\" %s", d->files[0].name,
              late ? "is late" : "was sent again");
    if (around.last_pruned && around.last_pruned->extract_dts >= d->extract_dts)
        error_hint(&why, "The source is %s up to %s, so no replay can merge it in. Skip it.",
                   around.last_pruned->imported ? "imported" : "pruned",
                   clock_brief(a, around.last_pruned->extract_dts));
    else
        error_hint(&why, "%s merges it in.", guards_replay_command(a, b));
    if (!batch_hold(a, b, late ? HOLD_LATE : HOLD_REDELIVERY, &why, err))
        return false;
    if (dry_run && !record_for_dry_run(w, a, b, around.held, err))
        return false;
    if (!dry_run && !record(w, a, b, around.held, err))
        return false;
    *ARENA_PUSH(a, ledger->items, ledger->count) = *b;
    return true;
}

bool late_files_take_in(const warehouse *w, arena *a, names sources, instant from, bool dry_run,
                        batches *ledger, dv_error *err)
{
    const dv_error **faults = ARENA_NEW(a, const dv_error *, sources.count);
    const deliveries *unseen =
        delivery_match_reachable(w, a, inbox_new(a, w->model), sources, faults, err);
    /* Nothing is lost: a later run holds a late file, and asks for another replay. */
    for (size_t i = 0; i < sources.count; i++)
        if (faults[i])
            warehouse_note(w, arena_printf(a,
                                           "The replay uses only the archive, and no late or "
                                           "corrected file from the inbox of %s.",
                                           faults[i]->message));
    for (size_t i = 0; unseen && i < sources.count; i++)
        for (const delivery *d = unseen[i].items; d < unseen[i].items + unseen[i].count; d++) {
            const source *s = model_source_at(w->model, sources.items[i], d->extract_dts);
            if (d->extract_dts >= from && !take_in(w, a, s, d, dry_run, ledger, err))
                return false;
        }
    return unseen != NULL;
}
