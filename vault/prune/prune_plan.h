/* Works out which batches a prune takes. It touches nothing. */
#ifndef DV_VAULT_PRUNE_PRUNE_PLAN_H
#define DV_VAULT_PRUNE_PRUNE_PLAN_H

#include "common/ledger/ledger.h"

typedef struct {
    const source *source;
    instant asked;       /* batches of earlier extract dates were to go; NO_INSTANT for none */
    instant before;      /* those of earlier dates do go */
    const char *why;     /* NULL, or what makes it keep more than was asked: a clause */
    int64_t batch_count; /* that go now */
} source_cut;

typedef struct {
    source_cut *cuts; /* in the model's order */
    batches going;    /* loaded, skipped or replaced, and not yet pruned */
    batches saved;    /* the loaded ones among them and among those pruned before */
} prune_plan;

/* `ledger` has all batches, by load_dts. Without `before`, each source's keep_archive counts back
 * from `now`. */
prune_plan prune_plan_make(arena *a, const model *m, batches ledger, instant before, instant now);

#endif
