/* Brings what an earlier release stored up to this one's format, one numbered step at a time.
 *
 * The ledger and the journal have one format number. The ledger is migrated when it is opened. The
 * journal is only ever appended to, so its older records are converted each time they are read. */
#ifndef DV_COMMON_LEDGER_MIGRATE_H
#define DV_COMMON_LEDGER_MIGRATE_H

#include "common/ledger/ledger.h"

/* Outside a transaction and without locks. Refuses the format of a later release. It leaves the
 * revisions as they are, since the journal may be ahead. */
bool migrate_ledger(const warehouse *w, dv_error *err);

/* For reading a journal: converts the record of one batch, and then completes all of them. With
 * `finishes_replay`, a batch that waited in an interrupted replay is to be loaded. */
void migrate_journal_record(json_t *record, bool finishes_replay);
void migrate_batches(arena *a, const model *m, batches all);

#endif
