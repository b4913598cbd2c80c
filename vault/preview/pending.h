/* What `run` would find, for status and check. Nothing is changed and no lock is taken. */
#ifndef DV_VAULT_PREVIEW_PENDING_H
#define DV_VAULT_PREVIEW_PENDING_H

#include "common/ledger/warehouse.h"
#include "stage/inbox/inbox.h"

/* The source's deliveries that are no batch yet, those that wait for something included. */
bool pending_inbox(const warehouse *w, arena *a, inbox *box, const source *s, deliveries *out,
                   dv_error *err);

typedef struct {
    size_t days_due; /* that `run` would query */
    names awaited;   /* the inputs that are behind the others */
} pending_query_state;

/* For a query on the stage, in a warehouse that exists. */
bool pending_query(const warehouse *w, arena *a, const source *s, pending_query_state *out,
                   dv_error *err);

typedef struct {
    names notes;   /* what `run` would say, such as that a target lacks the past */
    names stopped; /* the sources that wait for a replay */
} pending_changes;

/* Fails as `run` would if one of the selected sources is stopped, or the archive is not this
 * warehouse's or is ahead of it. `out` is filled in either case. */
bool pending_warehouse(const warehouse *w, arena *a, names selected, pending_changes *out,
                       dv_error *err);

#endif
