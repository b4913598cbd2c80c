/* The files in the inbox that a replay takes in: those that correct or precede a loaded batch. */
#ifndef DV_VAULT_REPLAY_LATE_FILES_H
#define DV_VAULT_REPLAY_LATE_FILES_H

#include "common/ledger/ledger.h"

/* Records those of these sources from that date on as held batches, as `run` would, and adds them
 * to `ledger`, which has all batches. Call it outside a transaction; for a dry run inside one, and
 * then the files are not archived and their batches keep the paths. */
bool late_files_take_in(const warehouse *w, arena *a, names sources, instant from, bool dry_run,
                        batches *ledger, dv_error *err);

#endif
