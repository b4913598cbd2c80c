/* The scheduler's decisions: what happens next to a batch, and what that means for the later
 * batches of its source. They read only their arguments, and change nothing. */
#ifndef DV_VAULT_RUN_NEXT_ACTION_H
#define DV_VAULT_RUN_NEXT_ACTION_H

#include "vault/run/next_batch.h"

/* How far a source has come in this run. */
typedef struct {
    const batch *newest; /* its newest loaded batch, or NULL */
    const batch *before; /* the loaded or staged batch that its next one follows, or NULL */
    bool is_blocked;     /* an earlier batch or delivery keeps the rest from loading */
    bool is_stopped;     /* it is blocked from the start, by a change of the model */
} source_progress;

typedef enum {
    /* Without a batch: */
    ACTION_IGNORE, /* the delivery is a duplicate, or the fetch gave nothing new */
    ACTION_WAIT,   /* the delivery is not complete yet */

    /* With a batch that cannot load now: */
    ACTION_LEAVE,       /* it stays as it is, until the user or a new delivery changes that */
    ACTION_HOLD_UNREAD, /* it is archived and held, for a cause that is known without reading it */
    ACTION_RECORD,      /* it is archived and recorded, since it is late or its source is blocked */

    /* With a batch whose turn has come. A guard may still hold it. */
    ACTION_STAGE_AND_LOAD,
    ACTION_STAGE,
    ACTION_LOAD,        /* from the table that an earlier run staged, if that is still usable */
    ACTION_KEEP_STAGED, /* the same without the load */
} next_action;

/* In these, `s` has the settings for the extract date in question. */

next_action next_action_choose(const source *s, const next_batch *found, source_progress so_far,
                               run_mode mode);

/* Whether the action starts by reading the delivered files. */
bool next_action_stages(next_action action);

/* Once its action is done: whether the batch keeps the later ones of its source from loading. */
bool next_action_batch_blocks(const source *s, const batch *b, source_progress so_far);

/* The same for an item whose delivery is waited for. `b` is its batch, or NULL. */
bool next_action_waiting_blocks(const source *s, const work_item *item, const batch *b,
                                source_progress so_far);

/* Whether an item is not even looked at, because its source is blocked. */
bool next_action_passes_over(const work_item *item, source_progress so_far);

#endif
