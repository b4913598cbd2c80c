/* The two ways in which `changes` knows a row. Its id finds it in the table: the hash key, or a
 * dimension's surrogate key. Its key is what a consumer knows it by, a JSON object with the
 * business key and, for a dimension's version, the surrogate key. */
#ifndef DV_VAULT_CHANGES_CHANGE_KEY_H
#define DV_VAULT_CHANGES_CHANGE_KEY_H

#include "common/db/sql.h"
#include "common/model/model.h"

const char *change_key_id(arena *a, const target *t);

/* The key's columns among those of the target's table or, for a satellite, of one of its views.
 * They are read from there, since the config may already have another key. */
names change_key_columns(arena *a, const target *t, names stored);

/* SQL for the JSON text of `row`, a subquery with these columns. */
const char *change_key_json(arena *a, const model *m, const char *row, names columns);

/* Binds {id} and {key}, over the row `s`. {key} needs {key_join} behind that row's table. */
void change_key_bind(arena *a, const model *m, sql *q, const target *t, names key_columns);

#endif
