/* Surrogate keys that outlive an undo, so that a version which is loaded again gets its key back.
 *
 * Without an undo, keys follow from the order of the batches alone. At each undo, every key that a
 * dimension has given is written to <archive>/keys/<table>.tsv; the keys after that again follow
 * from the order. So the archive can rebuild them all. */
#ifndef DV_VAULT_REPLAY_SURROGATE_KEYS_H
#define DV_VAULT_REPLAY_SURROGATE_KEYS_H

#include "common/ledger/warehouse.h"

/* Keeps the keys of the versions that the batches {ids} of `q` wrote. */
bool surrogate_keys_add(const warehouse *w, arena *a, const sql *q, const target *dimension,
                        dv_error *err);

/* Writes the dimension's keys to a temporary file, which is then put in place or discarded. */
bool surrogate_keys_export(const warehouse *w, arena *a, const target *dimension, dv_error *err);
bool surrogate_keys_publish(const warehouse *w, arena *a, const char *table_name, dv_error *err);
void surrogate_keys_discard(const warehouse *w, arena *a, const char *table_name);

/* Outside a transaction: exports and publishes them, if the dimension has a table yet. */
bool surrogate_keys_save_again(const warehouse *w, arena *a, const target *dimension,
                               dv_error *err);

bool surrogate_keys_import(const warehouse *w, arena *a, const target *dimension, dv_error *err);

/* Where the archive keeps the dimension's keys. */
const char *surrogate_keys_path(arena *a, const model *m, const char *table_name);

#endif
