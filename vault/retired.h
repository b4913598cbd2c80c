/* Surrogate keys that outlive an undo, so that a version which is loaded again gets its key back.
 *
 * Without an undo, keys follow from the order of the batches alone. At each undo, every key that a
 * dimension has given is written to <archive>/keys/<table>.tsv; the keys after that again follow
 * from the order. So the archive can rebuild them all. */
#ifndef DV_VAULT_RETIRED_H
#define DV_VAULT_RETIRED_H

#include "common/warehouse.h"

/* Keeps the keys of the versions that the batches {ids} of `q` wrote. */
bool retired_add(const warehouse *w, arena *a, const sql *q, const target *dimension,
                 dv_error *err);

/* Writes the dimension's keys to a draft, which is then put in place or discarded. */
bool retired_export(const warehouse *w, arena *a, const target *dimension, dv_error *err);
bool retired_publish(const warehouse *w, arena *a, const char *table_name, dv_error *err);
void retired_discard(const warehouse *w, arena *a, const char *table_name);

/* Exports and publishes them, if the dimension has a table yet. */
bool retired_save_again(const warehouse *w, arena *a, const target *dimension, dv_error *err);

bool retired_import(const warehouse *w, arena *a, const target *dimension, dv_error *err);

#endif
