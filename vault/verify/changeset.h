/* What a loaded batch changed, read back from the targets. */
#ifndef DV_VAULT_VERIFY_CHANGESET_H
#define DV_VAULT_VERIFY_CHANGESET_H

#include <jansson.h>

#include "common/ledger/warehouse.h"

/* `key`, `before` and `after` are objects of strings and nulls, in the columns' order; `before` is
 * NULL for an insert and `after` for a delete. For a multi-active satellite those two are
 * {"rows": [...]}, with such an object for each row of the set. They last for the call. */
typedef struct {
    const char *target;
    const char *op; /* insert, update, delete, type1 or type2 */
    json_t *key;
    json_t *before;
    json_t *after;
} change;

/* Embed it in a struct of your own. */
typedef struct change_sink change_sink;
struct change_sink {
    bool (*take)(change_sink *self, const change *c, dv_error *err);
};

/* Streams the changes, target by target and in the order of their keys, in bounded memory. `only`
 * may be NULL. Call it inside a transaction; the batch is loaded, or applied in that transaction.
 * A key's changes come in the order in which they happened, a type1 before a type2, and each
 * one's `before` is the `after` of the one before. */
bool changeset_read(const warehouse *w, const batch *b, const target *only, change_sink *sink,
                    dv_error *err);

#endif
