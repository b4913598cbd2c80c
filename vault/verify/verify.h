/* Audits the warehouse and the archive, and changes neither. */
#ifndef DV_VAULT_VERIFY_VERIFY_H
#define DV_VAULT_VERIFY_VERIFY_H

#include "common/ledger/warehouse.h"

typedef struct {
    const char *check;   /* a short fixed word, such as archive, counts, hashes or orphans */
    const char *subject; /* a table or an archived file */
    const char *problem; /* what is wrong, how often, and an example */
} finding;

typedef struct {
    finding *findings;
    size_t count;
    size_t files_checked;
    size_t targets_checked;
} verify_result;

/* True if the audit ran, whatever it found. Loads wait while it reads the tables. Call it outside a
 * transaction and without a lock. Without a ledger only the journal is checked. `deep` also
 * compares every row with a rebuild. */
bool verify_warehouse(warehouse *w, arena *a, bool deep, verify_result *out, dv_error *err);

#endif
