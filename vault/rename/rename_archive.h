/* Moves the archive's files to their new names, after the rename has committed.
 *
 * Before the commit, the file <archive>/.renaming notes how long the list of renames is. Whoever
 * finds that file moves the files of every later entry, and then removes it. If the rename did not
 * commit there is no such entry. Moving twice does no harm. */
#ifndef DV_VAULT_RENAME_RENAME_ARCHIVE_H
#define DV_VAULT_RENAME_RENAME_ARCHIVE_H

#include "common/ledger/warehouse.h"

bool rename_archive_announce(arena *a, const model *m, size_t log_length, dv_error *err);
bool rename_archive_is_unfinished(arena *a, const model *m);

/* Under all locks, with the list that the journal has. `is_holder`: the archive serves this
 * database, which may therefore remove the baseline that the rename has replaced. */
bool rename_archive_finish(const warehouse *w, arena *a, names log, bool is_holder, dv_error *err);

#endif
