/* Spare connections to the warehouse, opened when first needed and kept for the next batch. */
#ifndef DV_COMMON_POOL_H
#define DV_COMMON_POOL_H

#include "common/db.h"

/* Any thread may use a pool. */
typedef struct pool pool;

/* `setup` runs on each new connection. Both strings are copied. */
pool *pool_new(const char *url, const char *setup);
void pool_free(pool *p);

db *pool_take(pool *p, dv_error *err);

/* Takes the connection back, or closes it if it is not `sound`, as after any failure on it. */
void pool_give(pool *p, db *conn, bool sound);

#endif
