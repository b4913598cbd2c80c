/* Spare connections to the warehouse, opened when first needed and kept for the next batch. */
#ifndef DV_COMMON_DB_POOL_H
#define DV_COMMON_DB_POOL_H

#include "common/db/db.h"

/* Any thread may use a pool. */
typedef struct pool pool;

typedef bool pool_setup(db *conn, const void *context, dv_error *err);

/* `setup`, if not NULL, runs on each new connection. db_open must have accepted the URL. */
pool *pool_new(const char *url, pool_setup *setup, const void *context);
void pool_free(pool *p);

/* Once the server gives no more connections, this waits for one to come back. So hold nothing
 * meanwhile that a thread with a connection may wait for. */
db *pool_take(pool *p, dv_error *err);

/* For work that others can do as well: NULL where pool_take would wait or fail. */
db *pool_try(pool *p);

/* Takes the connection back, or closes it if it is not `sound`, as after any failure on it. */
void pool_give(pool *p, db *conn, bool sound);

#endif
