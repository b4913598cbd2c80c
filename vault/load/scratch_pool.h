/* The scratch tables of a replay. Its one transaction keeps a lock on every table that it has
 * touched, even one that it has dropped, and the server has room for only some thousand locks. So
 * the batches share their scratch tables: one is emptied and used again wherever its
 * columns fit. */
#ifndef DV_VAULT_LOAD_SCRATCH_POOL_H
#define DV_VAULT_LOAD_SCRATCH_POOL_H

#include "common/ledger/warehouse.h"

/* The scratch tables of a killed dvload start with this. */
#define SCRATCH_PREFIX "__work_"

typedef struct scratch_pool scratch_pool;

/* It lives in the arena, and serves one transaction on the warehouse's main connection. */
scratch_pool *scratch_pool_new(const warehouse *w, arena *a);

/* The quoted name of an empty table with the columns of the SELECT, distributed as for
 * citus_distribute. */
const char *scratch_pool_take(scratch_pool *p, const char *select, db_args args,
                              const char *distribution_column, dv_error *err);

/* Empties the tables that were taken, for the next batch. */
bool scratch_pool_release(scratch_pool *p, dv_error *err);

/* Before the commit. */
bool scratch_pool_drop(const scratch_pool *p, dv_error *err);

#endif
