/* The comments that say what each table, view and column is, and where it comes from. */
#ifndef DV_VAULT_DDL_COMMENTS_H
#define DV_VAULT_DDL_COMMENTS_H

#include "vault/ddl/schema_review.h"

/* Ends each of dvload's comments. Any other comment is a user's, and is never replaced. */
#define COMMENT_MARK " [dvload]"

/* Inside a transaction: brings the comments of the target's tables and views up to date. A column
 * that dvload did not add gets none; `added` are source columns that the ledger may not know yet.
 * The caller may hold exclusive locks, so this waits for no vacuum, and leaves it to the
 * next run. */
bool comments_write(const warehouse *w, arena *a, const target_review *r, names added,
                    dv_error *err);

#endif
