/* Turns integer columns into decimal ones, with their rows.
 *
 * An integer has the same canonical text as the decimal of its value, so every hash stays. Changing
 * a column's type would lock readers out while the table is written again. So the table is copied
 * to a successor with the new types, which takes its place as in a rebuild. */
#ifndef DV_VAULT_REBUILD_WIDEN_H
#define DV_VAULT_REBUILD_WIDEN_H

#include "vault/ddl/schema_review.h"

bool widen_is_due(const schema_review *review);

/* DV_FAILED if something is attached to such a table that cannot be carried over. */
bool widen_check(const warehouse *w, arena *a, const schema_review *review, dv_error *err);

/* Outside a transaction, under the lock for loading: widens all targets that the review says, or
 * none. Their views and comments are then outdated. */
bool widen_and_commit(const warehouse *w, arena *a, const schema_review *review, dv_error *err);

/* Adds two sentences for each source whose loaded batches rejected fractions: how many, and which
 * replay reads them again. */
bool widen_advise_replays(const warehouse *w, arena *a, names sources, names *advice,
                          dv_error *err);

/* For a preview, on the copies that this transaction has made of the target's tables. */
bool widen_in_private(const warehouse *w, arena *a, const target_review *r, dv_error *err);

#endif
