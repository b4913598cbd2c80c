/* The list of all renames, as the ledger and the journal keep it. An entry reads "source old new",
 * or "target sat_old sat_new". */
#ifndef DV_VAULT_RENAME_RENAME_LOG_H
#define DV_VAULT_RENAME_RENAME_LOG_H

#include "common/ledger/ledger.h"
#include "common/model/model_rename.h"

renaming rename_log_entry(arena *a, const char *entry);
names rename_log_with(arena *a, names log, renamings more);

/* The config's renames that the log lacks, or has from before the old name was given again. */
renamings rename_log_lacking(arena *a, const model *m, names log);

/* Once the ledger exists, and rename_begin has passed: what the config still states had nothing to
 * rename, as in a new database. It is noted as done, so that it is never taken for a mistake. */
bool rename_log_note_stated(const warehouse *w, arena *a, dv_error *err);

#endif
