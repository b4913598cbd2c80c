/* Puts the rows of one of a baseline's tables back, with today's types and hashes. */
#ifndef DV_VAULT_BASELINE_RESTORE_ROWS_H
#define DV_VAULT_BASELINE_RESTORE_ROWS_H

#include "vault/baseline/definition.h"
#include "vault/baseline/saved_target.h"

typedef struct {
    const saved_target *target;
    const batch_layouts *layouts;
    definition_change change;
    bool folded; /* is set if some key has a lower-case letter */
} target_restore;

/* Inside a transaction. DV_BAD_INPUT if a value does not fit its type. */
bool restore_rows(target_restore *t, const saved_part *p, const baseline_table *saved,
                  dv_error *err);

#endif
