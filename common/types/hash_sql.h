/* The hash rules as functions in the warehouse, for users' own views. */
#ifndef DV_COMMON_TYPES_HASH_SQL_H
#define DV_COMMON_TYPES_HASH_SQL_H

#include "common/types/hash.h"

/* Statements that create or replace, in `schema` and for these settings,
 * hash_key(VARIADIC text[]), hash_key_exact(VARIADIC text[]) and hashdiff(VARIADIC text[]). */
const char *hash_sql_functions(arena *a, const char *schema, hash_settings settings, dv_error *err);

/* SQL for a key part as the rules see it before they fold its case, which is how a hub
 * stores it. */
const char *hash_sql_tidy(arena *a, hash_settings settings, const char *expression);

#endif
