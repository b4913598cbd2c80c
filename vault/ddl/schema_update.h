/* Fits the stored tables to the model in short transactions, so that no exclusive lock lasts into a
 * load or a replay. Call these outside a transaction, under the lock for loading. */
#ifndef DV_VAULT_DDL_SCHEMA_UPDATE_H
#define DV_VAULT_DDL_SCHEMA_UPDATE_H

#include "vault/ddl/add_columns.h"

/* Moves tables, with their views, to their configured schemas. */
bool schema_update_move_targets(const warehouse *w, arena *a, dv_error *err);

/* Adds a sentence for each such move that is due. */
void schema_update_list_moves(arena *a, const model *m, names *notes);

/* What is safe whether or not a replay then commits: restores keys, and adds and widens
 * columns. `review` is brought up to date. */
bool schema_update_prepare(const warehouse *w, arena *a, needed_columns needs,
                           schema_review *review, dv_error *err);

/* Both, and then schema_sync. DV_USAGE, and no change, if the stored history does not fit. */
bool schema_update(const warehouse *w, needed_columns needs, dv_error *err);

#endif
