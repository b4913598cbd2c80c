/* The transactions that are open in a source's database. Any of them may yet commit a row below the
 * highest value that a watermark has seen. */
#ifndef DV_STAGE_FETCH_OPEN_TRANSACTIONS_H
#define DV_STAGE_FETCH_OPEN_TRANSACTIONS_H

#include "common/db/db.h"

/* Names those that are open now, as a text that can be stored. Call both outside a transaction. */
const char *open_transactions_list(db *conn, arena *a, dv_error *err);

/* Whether all of them have ended, or do so within that many seconds. */
bool open_transactions_await(db *conn, arena *a, const char *list, double seconds, bool *ended,
                             dv_error *err);

#endif
