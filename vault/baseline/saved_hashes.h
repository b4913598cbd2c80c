/* Makes the hashes of a saved row, as the loader would from the same values. */
#ifndef DV_VAULT_BASELINE_SAVED_HASHES_H
#define DV_VAULT_BASELINE_SAVED_HASHES_H

#include "vault/baseline/batch_layouts.h"
#include "vault/baseline/saved_target.h"

typedef struct saved_hashes saved_hashes;

saved_hashes *saved_hashes_new(const saved_target *t, const saved_part *p,
                               const batch_layouts *layouts, dv_error *err);
void saved_hashes_free(saved_hashes *h);

/* `row` has a value for each of the part's columns. A hash comes as the text of a bytea, which
 * lasts until the next call for the same hash. */
span saved_hashes_key(saved_hashes *h, size_t index, const span *row);
span saved_hashes_diff(saved_hashes *h, size_t index, size_t layout_index, const span *row);

/* Whether some key so far had a letter made upper case. */
bool saved_hashes_folded(const saved_hashes *h);

/* A decimal's canonical text. */
span saved_hashes_trim_decimal(span text);

#endif
