#include "common/pool.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_IDLE = 64 };

struct pool {
    arena *a;
    const char *url;
    const char *setup;
    pthread_mutex_t lock;
    db *idle[MAX_IDLE];
    size_t idle_count;
};

pool *pool_new(const char *url, const char *setup)
{
    arena *a = arena_new();
    pool *p = ARENA_NEW(a, pool, 1);
    *p = (pool){.a = a, .url = arena_copy(a, url), .setup = arena_copy(a, setup)};
    pthread_mutex_init(&p->lock, NULL);
    return p;
}

void pool_free(pool *p)
{
    if (!p)
        return;
    for (size_t i = 0; i < p->idle_count; i++)
        db_close(p->idle[i]);
    pthread_mutex_destroy(&p->lock);
    arena_free(p->a);
}

db *pool_take(pool *p, dv_error *err)
{
    pthread_mutex_lock(&p->lock);
    db *conn = p->idle_count > 0 ? p->idle[--p->idle_count] : NULL;
    pthread_mutex_unlock(&p->lock);
    if (conn)
        return conn;
    conn = db_open(p->url, err);
    if (conn && !db_run(conn, p->setup, err)) {
        db_close(conn);
        return NULL;
    }
    return conn;
}

void pool_give(pool *p, db *conn, bool sound)
{
    pthread_mutex_lock(&p->lock);
    const bool keep = conn && sound && p->idle_count < MAX_IDLE;
    if (keep)
        p->idle[p->idle_count++] = conn;
    pthread_mutex_unlock(&p->lock);
    if (!keep)
        db_close(conn);
}
