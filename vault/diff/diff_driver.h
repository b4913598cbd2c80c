/* The first half of stage two: runs every fed target's diff, side by side where that pays.
 *
 * A diff may find rows to reject, or that a rejected row hides its key. Then all diffs are done
 * again, without those rows or without deletes. A usual day takes one round. */
#ifndef DV_VAULT_DIFF_DIFF_DRIVER_H
#define DV_VAULT_DIFF_DIFF_DRIVER_H

#include "vault/load/task.h"
#include "vault/stage_one/stage_catalog.h"

/* Inside the batch's transaction. Rows that a target rejects go to dvload.rejects and to no target,
 * and `b` counts them. DV_BAD_INPUT if a guard on keys holds the batch. */
bool diff_driver_compute(job *j, batch *b, const staged_batch *from, step_costs *costs,
                         dv_error *err);

#endif
