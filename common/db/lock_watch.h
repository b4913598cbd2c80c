/* Tells the user which server processes a statement of the main connection waits for. */
#ifndef DV_COMMON_DB_LOCK_WATCH_H
#define DV_COMMON_DB_LOCK_WATCH_H

#include "common/ledger/warehouse.h"

/* `process` is the server process behind the warehouse's main connection. */
void lock_watch_start(const warehouse *w, const char *process);

#endif
