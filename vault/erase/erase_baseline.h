/* Takes the keys out of the baseline, whose rows stand for the files that were pruned.
 *
 * Each column is treated as it is in a file (saved_sites.h). But a row need not have the key that
 * its record had:
 *
 *   link_order_customer   order 5, customer 7       has the key, and ties order 5 to it
 *   sat_order             order 5, ship_name Ann    has only order 5
 *
 * So a first pass notes the other keys that stand beside an erased one, and the second also clears
 * the personal columns in those keys' rows. */
#ifndef DV_VAULT_ERASE_ERASE_BASELINE_H
#define DV_VAULT_ERASE_ERASE_BASELINE_H

#include "vault/baseline/baseline.h"
#include "vault/erase/erase_files.h"

typedef struct {
    bool is_changed;
    int64_t rows;
    baseline rewritten; /* written, and not yet in force; not set in a dry run */
} baseline_erasure;

/* Adds the sources of the changed tables to `touched` and `replayed`. */
bool erase_baseline(file_erasure *files, baseline_erasure *out, dv_error *err);

#endif
