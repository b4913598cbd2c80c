/* Takes loaded batches out of the targets. */
#ifndef DV_VAULT_UNDO_H
#define DV_VAULT_UNDO_H

#include "common/ledger.h"

typedef enum {
    UNDO_TRIAL, /* the transaction will be rolled back */
    UNDO_REAL,  /* surrogate keys are saved in the archive */
    UNDO_ADOPT, /* and first read from there */
} undo_mode;

/* Inside a transaction, under every lock. With each batch, `list` has all later ones that share a
 * target with it. Their status becomes rolled_back, for the caller to complete and save. Afterwards
 * the tables fit the model: one that a changed recipe had blocked is made anew. */
bool undo_batches(const warehouse *w, arena *a, batches list, undo_mode mode, dv_error *err);

#endif
