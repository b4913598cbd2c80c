/* The transactions in which a run loads one batch. Usually there is one, which has all the steps of
 * load_apply.h and the batch's ledger entry.
 *
 * Adding a column or dropping a key takes an exclusive lock, which must not last for a whole load.
 * If the diff shows the need, its transaction is rolled back, short ones alter the tables, and a
 * second attempt loads the batch. So no table is altered before the guards have passed. */
#ifndef DV_VAULT_LOAD_LOAD_H
#define DV_VAULT_LOAD_LOAD_H

#include "vault/load/load_apply.h"

/* Outside a transaction: loads the batch or records it as held. `*fit` is false, and nothing is
 * done, if it must be staged again to follow `newest`, the source's newest loaded batch. The rows
 * are those of `l->from`, or if that is NULL those of the batch's recorded table. */
bool load_batch(const warehouse *w, arena *a, load *l, const batch *newest, bool *fit,
                dv_error *err);

/* Inside a transaction: records the hold. */
bool load_hold(const warehouse *w, arena *a, batch *b, const verdict *v, dv_error *err);

#endif
