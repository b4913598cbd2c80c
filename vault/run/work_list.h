/* Everything that a run may have to do, in the order in which batches load: the ledger's open
 * batches, the inbox's new deliveries, and the fetches that are due. */
#ifndef DV_VAULT_RUN_WORK_LIST_H
#define DV_VAULT_RUN_WORK_LIST_H

#include "vault/run/delivery_match.h"

typedef enum { RUN_BOTH, RUN_STAGE_ONLY, RUN_LOAD_ONLY } run_mode;

/* If an item has both `open` and a delivery, the delivery replaces the open batch, unless it has
 * the same bytes. */
typedef struct {
    const source *source;
    instant date;
    batch *open;              /* a batch that is in the ledger and not loaded, or NULL */
    const delivery *delivery; /* or NULL */
    bool fetches;             /* a command or query has yet to make the delivery */
    const dv_error *fault;    /* or NULL; the item stands for an inbox that could not be listed */
    /* Its source's later deliveries, and later batches that are not held for a future date. */
    size_t followers;
    size_t position; /* in which it was added; keeps the sort stable */
} work_item;

typedef struct {
    work_item *items;
    size_t count;
    names searched; /* the sources whose new deliveries and fetches it has */
} work_list;

/* The sources that the user has selected, in the model's order. None selected means all. */
names work_list_sources(arena *a, const model *m, names selected);

/* `single`, if not NULL, stands for the inbox of the one selected source. `now` dates what is
 * fetched. */
bool work_list_make(const warehouse *w, arena *a, names selected, run_mode mode,
                    const delivery *single, instant now, work_list *out, dv_error *err);

/* The load order, of a run and of a replay. Batches load by extract date. Within a date, a query on
 * the stage follows its inputs, sources go by name, and a source's batches by arrival. */
int work_list_load_order(const source *x_source, const batch *x, const source *y_source,
                         const batch *y);

/* Puts the items in load order, and counts their followers. */
void work_list_sort(arena *a, const model *m, work_list list);

#endif
