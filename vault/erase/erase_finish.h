/* What an erasure has left to do after its commit: the journal's old lines, the old files, the
 * caches and stage tables, messages, dead rows and statistics. None of it needs the keys, so any
 * later command can do it, as often as it takes. */
#ifndef DV_VAULT_ERASE_ERASE_FINISH_H
#define DV_VAULT_ERASE_ERASE_FINISH_H

#include "common/ledger/warehouse.h"

/* Last in a transaction that may have recorded an erasure: forgets the notes for `dvload changes`
 * that may have one of its keys. */
bool erase_finish_forget_changes(const warehouse *w, arena *a, dv_error *err);

/* Outside a transaction, under every lock. Does nothing if no erasure is unfinished. */
bool erase_finish(warehouse *w, dv_error *err);

/* The same, but it cleans the archive in any case: a restored backup may have brought old files
 * and lines of the journal back. */
bool erase_finish_always(warehouse *w, dv_error *err);

/* For the start of another command, before it takes a lock. Only a signal or a lost connection
 * stops that command; the user is told of any other failure. */
bool erase_finish_if_due(warehouse *w, dv_error *err);

/* Removes the source's archived files that no batch names. Call it under the source's lock. */
bool erase_finish_remove_unlisted(const warehouse *w, arena *a, const char *source_name,
                                  dv_error *err);

#endif
