/* Exclusive locks on tables and views that users read, without holding those users up.
 *
 * A request that waits makes every new reader wait behind it, and can deadlock a reader of two
 * tables. So all locks are asked for briefly; if one is not to be had, all are let go and asked for
 * again a moment later. The user is told which processes are in the way. After ten minutes the
 * call fails, and the caller must roll back. */
#ifndef DV_COMMON_LEDGER_LOCKS_H
#define DV_COMMON_LEDGER_LOCKS_H

#include "common/ledger/warehouse.h"

/* Inside a transaction, which should end soon after. `relations` are quoted and qualified; those
 * that do not exist are passed over. A view is locked without the tables that it reads. */
bool locks_take(const warehouse *w, arena *a, names relations, dv_error *err);

/* The same, at a moment when no other transaction of the database has an old snapshot. Old means a
 * second, plus a tenth of the time waited so far, so that a busy database has such a moment too. */
bool locks_take_after_snapshots(const warehouse *w, arena *a, names relations, dv_error *err);

#endif
