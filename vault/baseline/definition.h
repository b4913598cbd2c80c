/* What a target's saved rows depend on, and whether today's config can still take them. Types and
 * the way of hashing may change, since the baseline has values. Nothing else of the key may. */
#ifndef DV_VAULT_BASELINE_DEFINITION_H
#define DV_VAULT_BASELINE_DEFINITION_H

#include "vault/baseline/baseline.h"
#include "vault/baseline/batch_layouts.h"

/* Sets `definition` and `hashed_as`. */
void definition_describe(arena *a, const target *t, const batch_layouts *layouts,
                         baseline_table *out);

typedef struct {
    bool retypes_key; /* some part of a key has another type */
    bool rehashes;    /* any of its hashes may come out differently */
} definition_change;

/* DV_USAGE if the rows do not fit the target. */
bool definition_compare(arena *a, const target *t, const batch_layouts *layouts,
                        const baseline_table *saved, definition_change *out, dv_error *err);

/* Whether the saved rows can be converted to `entry` of a key definition. */
bool definition_allows(arena *a, const baseline_table *saved, const char *entry);

/* The hint for a change that they cannot. `imports` is NULL, or the targets whose imports wrote
 * the rows, with blanks between them. `advice` is NULL, or a further sentence with a space before.
 */
bool definition_advise(const char *imports, const char *advice, dv_error *err);

#endif
