/* Users' foreign keys and policies on dvload's tables, where they would do harm unnoticed. */
#ifndef DV_VAULT_DDL_USER_OBJECTS_H
#define DV_VAULT_DDL_USER_OBJECTS_H

#include "common/ledger/warehouse.h"

typedef enum {
    REWRITES_OF_LOAD,   /* dimensions, facts, pits and bridges */
    REWRITES_OF_REPLAY, /* every target */
} rewrite_scope;

/* dvload deletes rows and writes them again. Fails if a foreign key would pass such a delete on. */
bool user_objects_check_foreign_keys(const warehouse *w, arena *a, rewrite_scope scope,
                                     dv_error *err);
void user_objects_ask_for_foreign_keys(const warehouse *w, arena *a,
                                       rewrite_scope scope); /* ahead */

bool user_objects_is_foreign_key_error(const dv_error *err);

/* Adds a hint to an error that a user's foreign key or trigger may have caused. Gives false. */
bool user_objects_explain(dv_error *err);

/* Outside a transaction. A view reads with its owner's rights, to whom no policy applies. So where
 * a table has row-level security, dvload's views on it are made to use the reader's rights, unless
 * an administrator has decided either way. */
bool user_objects_guard_views(const warehouse *w, arena *a, dv_error *err);

#endif
