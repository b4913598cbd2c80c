/* Opens a warehouse: connects, sets the session up, and brings an older ledger up to date. */
#ifndef DV_COMMON_LEDGER_WAREHOUSE_OPEN_H
#define DV_COMMON_LEDGER_WAREHOUSE_OPEN_H

#include "common/ledger/warehouse.h"

/* Connects, checks that server and format suit us, and creates nothing. A ledger of an older format
 * is migrated. `listener` may be NULL. */
warehouse *warehouse_open(arena *a, const model *m, const char *url, observer *listener,
                          dv_error *err);
void warehouse_close(warehouse *w);

/* Drops every connection, and with them all locks, and connects again. */
bool warehouse_reconnect(warehouse *w, dv_error *err);

#endif
