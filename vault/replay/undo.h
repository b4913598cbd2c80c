/* Takes loaded batches out of the targets. */
#ifndef DV_VAULT_REPLAY_UNDO_H
#define DV_VAULT_REPLAY_UNDO_H

#include "common/ledger/ledger.h"

typedef struct {
    names changed;    /* the targets that lost rows, and the pits and bridges over them */
    instant earliest; /* of the batches' extract dates */
} undo_result;

/* Inside a transaction, under every lock. With each batch, `list` has all later ones that share a
 * target with it. Rows are deleted, never truncated, so that older snapshots keep them. A table
 * that does not fit the config is left as it is, and the batches' records are for the caller to
 * change. */
bool undo_batches(const warehouse *w, arena *a, batches list, undo_result *out, dv_error *err);

/* Once the tables fit the config and the ledger says what is left: works snapshots and the facts'
 * pointers out again. */
bool undo_rederive(const warehouse *w, arena *a, undo_result undone, dv_error *err);

#endif
