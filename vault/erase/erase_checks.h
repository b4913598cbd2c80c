/* What must hold before anything is erased. Each failure is DV_USAGE, and changes nothing. */
#ifndef DV_VAULT_ERASE_ERASE_CHECKS_H
#define DV_VAULT_ERASE_ERASE_CHECKS_H

#include "common/ledger/ledger.h"
#include "stage/erase/key_sites.h"
#include "vault/run/command.h"

/* Under every lock. `ledger` has all batches.
 *
 *   - Each personal.<name> for the key is on a source that has the key, and names real columns.
 *   - No number is cleared in a fact, unless personal.<name> lists it.
 *   - No table that the config has lost can still have the key.
 *   - A replay of the key's sources would give back the rows that are there. */
bool erase_checks(command *c, arena *a, const key_sites *sites, batches ledger, dv_error *err);

/* What a replay of these sources from the start must name. The baseline is restored only as a
 * whole, so once a batch is pruned that is none, which means all. */
names erase_checks_sources(names sources, batches ledger);

#endif
