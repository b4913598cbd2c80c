/* Records a delivery that cannot be staged now, and archives its files so that it is not lost. */
#ifndef DV_VAULT_STAGE_ONE_UNSTAGED_BATCH_H
#define DV_VAULT_STAGE_ONE_UNSTAGED_BATCH_H

#include "common/ledger/ledger.h"

/* Outside a transaction. The batch is held if its checksum is wrong, or if it cannot follow
 * `newest`, which may be NULL; otherwise its status stays. `replaced`, if not NULL, gives way to
 * it. */
bool unstaged_batch_record(const warehouse *w, arena *a, batch *b, batch *replaced,
                           const batch *newest, dv_error *err);

typedef struct {
    const dv_error *fault; /* why the batch cannot be read; or NULL, and then it is stalled */
    const char *waits_for; /* what the stalled delivery lacks */
} unread_cause;

/* The same for a batch that is held without being read. */
bool unstaged_batch_hold(const warehouse *w, arena *a, batch *b, batch *replaced,
                         unread_cause cause, dv_error *err);

#endif
