/* Records a delivery that cannot be staged now, and archives its files so that it is not lost. */
#ifndef DV_VAULT_SHELVE_H
#define DV_VAULT_SHELVE_H

#include "common/ledger.h"
#include "vault/candidate.h"

/* Outside a transaction. The batch is held if its checksum is wrong, or if it cannot follow
 * `newest`, which may be NULL; otherwise its status stays. `replaced`, if not NULL, gives way to
 * it. */
bool shelve_batch(const warehouse *w, arena *a, batch *b, batch *replaced, const batch *newest,
                  dv_error *err);

/* The same for a candidate whose batch is held unread: for its `fault`, or else as stalled for what
 * it `waits_for`. */
bool shelve_held(const warehouse *w, arena *a, const candidate *c, dv_error *err);

#endif
