/* The first half of stage two: every fed target's change set, side by side where that pays. */
#ifndef DV_VAULT_LOAD_DIFF_DRIVER_H
#define DV_VAULT_LOAD_DIFF_DRIVER_H

#include "vault/load/task.h"
#include "vault/stage_one/stage_catalog.h"

/* Inside the batch's transaction. Rows that a target refuses go to dvload.rejects and to no target,
 * and `b` counts them. DV_BAD_INPUT if a guard on keys holds the batch. */
bool diff_driver_compute(job *j, batch *b, const staged_batch *from, step_costs *costs,
                         dv_error *err);

#endif
