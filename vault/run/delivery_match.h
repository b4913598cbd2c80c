/* What a delivery means, given the ledger: nothing, a new batch, or one in another's place. */
#ifndef DV_VAULT_RUN_DELIVERY_MATCH_H
#define DV_VAULT_RUN_DELIVERY_MATCH_H

#include "common/ledger/ledger.h"
#include "stage/inbox/inbox.h"

/* For each of these sources, its deliveries with a file that is new or has changed. */
deliveries *delivery_match_unseen(const warehouse *w, arena *a, inbox *box, names sources,
                                  dv_error *err);

/* The same, except that a source whose remote inbox fails has no deliveries, and its error in
 * `faults`. That has an element for each source, all NULL at first. */
deliveries *delivery_match_reachable(const warehouse *w, arena *a, inbox *box, names sources,
                                     const dv_error **faults, dv_error *err);

typedef struct {
    batch *same;      /* the batch whose bytes it has, so that it is a duplicate; or NULL */
    batch *same_name; /* the newest batch under its name, or NULL */
    batch *loaded;    /* the newest loaded batch under its name, or NULL */
} delivery_match;

/* Reads the files only if their sizes match a batch's, and then fills in their sha256. */
bool delivery_match_judge(const warehouse *w, arena *a, const source *s, const delivery *d,
                          delivery_match *out, dv_error *err);

/* The same without the ledger. `known` are the source's batches of the delivery's date; for an
 * undated delivery also the newest batch under its name. */
bool delivery_match_among(arena *a, const delivery *d, batches known, delivery_match *out,
                          dv_error *err);

/* Whether the delivery replaces this open batch, provided that it has other bytes. */
bool delivery_match_replaces(const source *s, const delivery *d, const batch *open);

bool delivery_match_same_bytes(arena *a, const delivery *d, const batch *b, bool *same,
                               dv_error *err);

/* A copy of the array, whose strings stay where they are. */
batch_file *delivery_match_copy_files(arena *a, const batch_file *files, size_t count);

/* A batch for the delivery, not yet in the ledger. `replaced`, if not NULL, is the batch whose
 * place it takes. */
batch *delivery_match_batch(arena *a, const source *s, const delivery *d, const batch *replaced);

#endif
