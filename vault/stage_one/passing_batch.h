/* A passing batch is one of a backlog or a replay that later batches will push out of the stage
 * before the command ends. Nobody is meant to see its rows there. So it is staged as with
 * `select = changed`, whatever its source says, and its table is neither recorded nor shown.
 *
 * A run may stop before those later batches have loaded. passing_batch_stage_kept then gives the
 * stage what it would have had. */
#ifndef DV_VAULT_STAGE_ONE_PASSING_BATCH_H
#define DV_VAULT_STAGE_ONE_PASSING_BATCH_H

#include "vault/stage_one/stage_task.h"

/* Before the task starts: lets it leave out the unchanged rows, if `later` batches of its source
 * are enough to push it out, and if that pays. `before` is as for stage_task_new. */
void passing_batch_allow(stage_task *s, const batch *before, size_t later);

/* Outside a transaction: stages whole, and shows, those of the source's batches with the ids
 * `passed` that belong in the stage. Only give those of this run: an earlier one may be pruned, or
 * no longer fit the config. */
bool passing_batch_stage_kept(const warehouse *w, const source *s, names passed, dv_error *err);

#endif
