/* What a copy of a satellite, dimension or fact needs to be current again: an upsert or a delete
 * for each key that has changed since a cursor. docs/guide/downstream.md is the contract. */
#ifndef DV_VAULT_CHANGES_CHANGE_STREAM_H
#define DV_VAULT_CHANGES_CHANGE_STREAM_H

#include "common/ledger/warehouse.h"

/* Embed it in a struct of your own. The JSON object has no line break, and lasts for the call. */
typedef struct change_taker change_taker;
struct change_taker {
    bool (*take)(change_taker *self, const char *json, dv_error *err);
};

/* Outside a transaction. Hands over the changes, or without `since` every current row, and then
 * gives the next cursor; NULL on failure. A cursor that cannot be followed is a DV_USAGE, before
 * any change. It writes nothing, and holds no lock or snapshot while the taker works. */
const char *change_stream_read(const warehouse *w, arena *a, const target *t, const char *since,
                               change_taker *taker, dv_error *err);

#endif
