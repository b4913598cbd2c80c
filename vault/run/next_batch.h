/* Turns an item of the work list into the batch that it stands for, fetching it if need be. */
#ifndef DV_VAULT_RUN_NEXT_BATCH_H
#define DV_VAULT_RUN_NEXT_BATCH_H

#include "stage/fetch/fetch.h"
#include "stage/inbox/upload.h"
#include "vault/run/work_list.h"

typedef struct {
    batch *batch;          /* NULL if there is nothing to do; id 0 if it is new */
    batch *replaced;       /* the batch whose place it takes, or NULL */
    batch *same;           /* with no batch: the one that already has these bytes, or NULL */
    const char *waits_for; /* what its delivery lacks, or NULL; a batch is then stalled */
    upload_state upload;   /* with no batch: whether a file is still being written */
    const dv_error *fault; /* with a batch: why it is held though it has not been read, or NULL */
    const delivery *delivery; /* the item's, with any checksums that were read */
} next_batch;

typedef struct {
    instant now;
    bool dated;          /* the user chose that date */
    const batch *newest; /* the source's newest loaded batch, or NULL */
    const batch *before; /* the batch that this one would follow, or NULL */
    fetched *fetched;    /* used again if it has a file; it lives in the warehouse's arena */
} next_batch_setting;

/* Writes nothing to the ledger. */
bool next_batch_find(const warehouse *w, arena *a, const work_item *item,
                     next_batch_setting setting, next_batch *out, dv_error *err);

/* A delivery of one fetched file. */
delivery *next_batch_delivery(arena *a, const fetched *f, instant date);

#endif
