/* For a review: tells a change from integer to decimal, which needs no replay, from other changes
 * of type. vault/rebuild/widen.h carries it out. */
#ifndef DV_VAULT_DDL_SCHEMA_WIDENING_H
#define DV_VAULT_DDL_SCHEMA_WIDENING_H

#include "vault/ddl/table.h"

/* Of two SQL types. */
bool schema_widening_of_type(const char *stored, const char *wanted);

/* Whether two entries of a key definition differ only by such types. */
bool schema_widening_of_entry(const char *was, const char *is);

/* The table with the columns that `original` has, in their order; none if that does not exist.
 * Those that the config widens get their new type, and are added to `widened`. */
bool schema_widening_describe(const warehouse *w, arena *a, const target *of, const char *original,
                              table *t, names *widened, dv_error *err);

/* The table as it is wanted, but with these columns still as integers. */
table schema_widening_undone(arena *a, const table *t, names widened);

/* NULL, or why a replay would derive other values once these columns are decimals. */
const char *schema_widening_obstacle(arena *a, const target *t, names widened);

#endif
