/* Records a delivery that cannot be staged now, and archives its files so that it is not lost. */
#ifndef DV_VAULT_STAGE_ONE_UNSTAGED_BATCH_H
#define DV_VAULT_STAGE_ONE_UNSTAGED_BATCH_H

#include "common/ledger/ledger.h"
#include "vault/run/next_batch.h"

/* Outside a transaction. The batch is held if its checksum is wrong, or if it cannot follow
 * `newest`, which may be NULL; otherwise its status stays. `replaced`, if not NULL, gives way to
 * it. */
bool unstaged_batch_record(const warehouse *w, arena *a, batch *b, batch *replaced,
                           const batch *newest, dv_error *err);

/* The same for a candidate whose batch is held unread: for its `fault`, or else as stalled for what
 * it `waits_for`. */
bool unstaged_batch_hold(const warehouse *w, arena *a, const next_batch *c, dv_error *err);

#endif
