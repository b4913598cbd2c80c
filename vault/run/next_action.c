#include "vault/run/next_action.h"

next_action next_action_choose(const source *s, const next_batch *found, source_progress so_far,
                               run_mode mode)
{
    const batch *b = found->batch;
    if (!b)
        return found->waits_for ? ACTION_WAIT : ACTION_IGNORE;
    if (b->status == BATCH_ROLLED_BACK)
        return ACTION_LEAVE;
    if (found->fault || found->waits_for)
        return ACTION_HOLD_UNREAD;
    /* Only the inbox can tell that the missing parts have come. */
    if (batch_is_incomplete(b) && !found->delivery)
        return ACTION_LEAVE;
    if (batch_is_late(b, so_far.newest) || so_far.is_blocked)
        return ACTION_RECORD;
    if (b->id == 0 || !batch_file_is_archived(&b->files[0]))
        return mode == RUN_STAGE_ONLY ? ACTION_STAGE : ACTION_STAGE_AND_LOAD;
    /* The archived copy has no checksum file, so it would load unchecked. */
    if (b->hold == HOLD_CHECKSUM && s->checksum_file)
        return ACTION_LEAVE;
    return mode == RUN_STAGE_ONLY ? ACTION_KEEP_STAGED : ACTION_LOAD;
}

bool next_action_stages(next_action action)
{
    return action == ACTION_STAGE_AND_LOAD || action == ACTION_STAGE;
}

/* With that guard off, later deliveries pass an incomplete one, which will then be late. */
static bool guards_against_stalls(const source *s)
{
    return !(s->guards_off & GUARD(HOLD_STALLED));
}

bool next_action_batch_blocks(const source *s, const batch *b, source_progress so_far)
{
    if (b->status == BATCH_LOADED || b->status == BATCH_STAGED)
        return false;
    if (batch_is_late(b, so_far.newest))
        return false;
    return !batch_is_incomplete(b) || guards_against_stalls(s);
}

bool next_action_waiting_blocks(const source *s, const work_item *item, const batch *b,
                                source_progress so_far)
{
    if (batch_date_is_late(item->date, so_far.newest))
        return false;
    const bool is_incomplete =
        b ? batch_is_incomplete(b) : item->delivery && item->delivery->waits_for;
    return !is_incomplete || guards_against_stalls(s);
}

/* Standard input, or a file whose name comes again tomorrow, may be gone by the next run. One that
 * corrects a held batch is read as soon as that batch's turn comes, which for a stopped source it
 * does not. */
static bool may_vanish(const work_item *item, source_progress so_far)
{
    const delivery *d = item->delivery;
    if (!d || (item->open && !so_far.is_stopped))
        return false;
    return !d->dated || batch_file_is_one_off(&d->files[0]);
}

bool next_action_passes_over(const work_item *item, source_progress so_far)
{
    if (!so_far.is_blocked || may_vanish(item, so_far))
        return false;
    /* A late file waits for a replay, whatever blocks its source, and the user should know. */
    return item->fetches || !batch_date_is_late(item->date, so_far.newest);
}
