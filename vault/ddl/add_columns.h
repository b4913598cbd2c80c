/* Adds columns to the targets' tables. That takes an exclusive lock until the transaction ends, so
 * a table that others can see gets them in a short transaction of its own. */
#ifndef DV_VAULT_DDL_ADD_COLUMNS_H
#define DV_VAULT_DDL_ADD_COLUMNS_H

#include "common/ledger/ledger.h"
#include "vault/ddl/schema.h"
#include "vault/load/task.h"

/* For each target, in the model's order: the payload columns that some batches will store. */
typedef struct {
    arena *a;
    names *columns;
} needed_columns;

needed_columns add_columns_needs_new(arena *a, const model *m);
/* Whether that has added a column to them. */
bool add_columns_needs_of_job(needed_columns *needs, const job *j);

/* Goes by the header that the batch was last staged with. */
bool add_columns_needs_of_batch(needed_columns *needs, const warehouse *w, const batch *b,
                                dv_error *err);

/* The targets whose tables exist and are kept, but lack a column that is needed or that the config
 * names, or have one to be widened. */
bool add_columns_find(const warehouse *w, arena *a, const schema_review *review,
                      needed_columns needs, names *targets, dv_error *err);

/* Outside a transaction: adds those columns, and marks the targets' views as outdated.
 * `*changed` says whether there were any. */
bool add_columns_and_commit(const warehouse *w, arena *a, const schema_review *review,
                            needed_columns needs, bool *changed, dv_error *err);

/* The same in the caller's transaction, for tables that it has made. */
bool add_columns_now(const warehouse *w, arena *a, const schema_review *review,
                     needed_columns needs, dv_error *err);

/* Outside a transaction: drops columns that were added for rows which never came, before any view
 * shows them. */
bool add_columns_take_back(const warehouse *w, arena *a, const target *t, names columns,
                           dv_error *err);

bool add_columns_is_needed(const task *t);

/* For tables that this transaction has made. */
bool add_columns_in_private(task *t, dv_error *err);

#endif
