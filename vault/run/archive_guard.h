/* Keeps a command from working with an archive that is missing, or is not this database's. */
#ifndef DV_VAULT_RUN_ARCHIVE_GUARD_H
#define DV_VAULT_RUN_ARCHIVE_GUARD_H

#include "common/journal/journal.h"

/* DV_FAILED, with the remedy, unless the journal is ours, or is absent and may be written anew: the
 * ledger has no batches, or their files are there. Changes nothing. */
bool archive_guard_check(const warehouse *w, arena *a, dv_error *err);

/* After that check, with a ledger, outside a transaction: see journal_claim. */
bool archive_guard_claim(const warehouse *w, arena *a, dv_error *err);

/* Before a rebuild from the journal's batches: DV_FAILED if there is no journal, or the archive has
 * files that it does not list. */
bool archive_guard_check_journal(const warehouse *w, arena *a, journal_standing standing,
                                 batches journal, dv_error *err);

#endif
