/* How a preview watches stage two. */
#ifndef DV_VAULT_LOAD_PREVIEW_HOOKS_H
#define DV_VAULT_LOAD_PREVIEW_HOOKS_H

#include "common/ledger/warehouse.h"

typedef enum { PLANS_NONE, PLANS_ESTIMATED, PLANS_MEASURED } plan_mode;

/* Embed it in a struct of your own. Any function may be NULL. */
typedef struct preview_hooks preview_hooks;
struct preview_hooks {
    /* Each statement of stage two as it is sent. `plan` is EXPLAIN's, with ANALYZE and BUFFERS if
     * measured, in JSON; NULL if none was asked for or the statement has none. */
    void (*statement)(preview_hooks *self, const char *step, const char *table, const char *text,
                      const char *plan);
    /* The batch is applied, and changeset_read shows it on the warehouse's main connection. */
    bool (*applied)(preview_hooks *self, const warehouse *w, const batch *b, dv_error *err);
};

#endif
