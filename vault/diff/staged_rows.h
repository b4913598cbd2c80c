/* Which of a batch's staged rows the diffs compare: the job's {rows}. They start as all rows, or as
 * those that change detection has marked, and lose the rows that a target rejects. */
#ifndef DV_VAULT_DIFF_STAGED_ROWS_H
#define DV_VAULT_DIFF_STAGED_ROWS_H

#include "vault/load/task.h"
#include "vault/stage_one/stage_catalog.h"

/* The job has at least one task, and its row_count is the number to expect. */
bool staged_rows_select(job *j, const staged_batch *from, dv_error *err);

/* Moves the rows that these scratch tables (_line, reason) name to the ledger's rejects, and counts
 * them in `b`. The job then keeps to its main connection, which alone sees that. */
bool staged_rows_reject(job *j, batch *b, names rejections, dv_error *err);

#endif
