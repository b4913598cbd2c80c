/* What a delivery means, given the ledger: nothing, a new batch, or one in another's place. */
#ifndef DV_VAULT_RUN_DELIVERY_MATCH_H
#define DV_VAULT_RUN_DELIVERY_MATCH_H

#include "common/ledger/ledger.h"
#include "stage/inbox/inbox.h"

/* For each of these sources, its deliveries that have a file which we have not read as it is. */
deliveries *delivery_match_unseen(const warehouse *w, arena *a, inbox *box, names sources,
                                  dv_error *err);

typedef struct {
    batch *same;     /* it has this batch's bytes, and is no new one; or NULL */
    batch *namesake; /* the newest batch under its name, or NULL */
    batch *loaded;   /* the newest loaded one of its date among those, or NULL */
} delivery_match;

/* Reads the files only if their sizes match a batch's, and then fills in their sha256. */
bool delivery_match_judge(const warehouse *w, arena *a, const source *s, const delivery *d,
                          delivery_match *out, dv_error *err);

/* Whether the delivery, if it has other bytes, takes the place of this batch that has not loaded.
 */
bool delivery_match_replaces(const source *s, const delivery *d, const batch *open);

bool delivery_match_same_bytes(arena *a, const delivery *d, const batch *b, bool *same,
                               dv_error *err);

/* A copy of the array, whose strings stay where they are. */
batch_file *delivery_match_copy_files(arena *a, const batch_file *files, size_t count);

/* A batch for the delivery, not yet in the ledger. `replaced`, if not NULL, is the batch whose
 * place it takes. */
batch *delivery_match_batch(arena *a, const source *s, const delivery *d, const batch *replaced);

#endif
