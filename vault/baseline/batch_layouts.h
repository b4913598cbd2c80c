/* Which of a target's columns each pruned batch would store and hash under today's config. */
#ifndef DV_VAULT_BASELINE_BATCH_LAYOUTS_H
#define DV_VAULT_BASELINE_BATCH_LAYOUTS_H

#include "common/ledger/ledger.h"

typedef struct {
    int64_t first_batch;  /* that has it */
    const source *source; /* as it is at that batch's date */
    names header;
    names columns;
    names slots[2]; /* of each payload, as in payload_layout */
} batch_layout;

typedef struct {
    batch_layout *items; /* none for a target without a payload */
    size_t count;
    names columns; /* of them all */
    size_t *by_id; /* indexes into `items` */
    int64_t last_id;
} batch_layouts;

bool batch_layouts_make(const warehouse *w, arena *a, const target *t, batches pruned,
                        batch_layouts *out, dv_error *err);

/* The index of the layout of the batch with this id. Any other text gives the first. */
size_t batch_layouts_find(const batch_layouts *layouts, span batch_id);

#endif
