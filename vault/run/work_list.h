/* Everything that a run may have to do, in the order in which batches load. */
#ifndef DV_VAULT_RUN_WORK_LIST_H
#define DV_VAULT_RUN_WORK_LIST_H

#include "vault/run/delivery_match.h"
#include "vault/run/run.h"

/* With `open` and `delivery` both, the delivery takes the open batch's place unless it has its
 * bytes. With `fetches`, the delivery is yet to be made. */
typedef struct {
    const source *source;
    instant date;
    batch *open; /* in the ledger, and not loaded */
    const delivery *delivery;
    bool fetches;
    bool is_followed; /* by a delivery or a batch of its source, unless that is held for its date */
    size_t position;  /* keeps the sort stable */
} work_item;

typedef struct {
    work_item *items;
    size_t count;
    names surveyed; /* the sources whose new deliveries and fetches it has */
} work_list;

/* Compares two sort keys of several numbers. */
int work_list_compare(const int64_t *x, const int64_t *y, size_t count);

/* The sources that the options select. */
names work_list_sources(arena *a, const model *m, names selected);

/* `single`, if not NULL, stands for the inbox of the one source. `now` dates what is fetched. */
bool work_list_make(const warehouse *w, arena *a, const run_options *options,
                    const delivery *single, instant now, work_list *out, dv_error *err);

#endif
