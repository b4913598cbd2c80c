/* A refusal has no SQLSTATE that libpq would show, and a pooler has limits that no query tells. So
 * any failure to connect makes the connections that the pool has by then its limit. */
#include "common/db/pool.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

enum { MAX_IDLE = 64, RETRY_MS = 100 };

/* A connection that was just closed, or that shows the progress, counts a moment longer. */
static const double RETRY_SECONDS = 1;

struct pool {
    arena *a;
    const char *url;
    pool_setup *setup;
    const void *context;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    db *idle[MAX_IDLE];
    size_t idle_count;
    size_t count; /* idle, taken or being opened */
    size_t limit;
};

pool *pool_new(const char *url, pool_setup *setup, const void *context)
{
    arena *a = arena_new();
    pool *p = ARENA_NEW(a, pool, 1);
    *p = (pool){
        .a = a, .url = arena_copy(a, url), .setup = setup, .context = context, .limit = SIZE_MAX};
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->changed, NULL);
    return p;
}

void pool_free(pool *p)
{
    if (!p)
        return;
    for (size_t i = 0; i < p->idle_count; i++)
        db_close(p->idle[i]);
    pthread_cond_destroy(&p->changed);
    pthread_mutex_destroy(&p->lock);
    arena_free(p->a);
}

/* Gives an idle connection, or NULL for the right to open one. False if there is neither. */
static bool reserve(pool *p, bool waits, db **conn)
{
    pthread_mutex_lock(&p->lock);
    while (waits && p->idle_count == 0 && p->count >= p->limit)
        pthread_cond_wait(&p->changed, &p->lock);
    *conn = p->idle_count > 0 ? p->idle[--p->idle_count] : NULL;
    const bool opens = !*conn && p->count < p->limit;
    p->count += opens;
    pthread_mutex_unlock(&p->lock);
    return *conn || opens;
}

/* After a failure, `*alone` tells that there is no other connection to wait for. */
static db *open_reserved(pool *p, bool *alone, dv_error *err)
{
    db *conn = db_open_another(p->url, DB_CONNECT_SECONDS, err);
    if (conn && (!p->setup || p->setup(conn, p->context, err)))
        return conn;
    db_close(conn);
    pthread_mutex_lock(&p->lock);
    *alone = --p->count == 0;
    p->limit = *alone ? 1 : p->count;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

db *pool_take(pool *p, dv_error *err)
{
    const double deadline = clock_seconds() + RETRY_SECONDS;
    dv_error failure = {0};
    for (;;) {
        db *conn = NULL;
        bool alone = false;
        if (reserve(p, true, &conn) && !conn)
            conn = open_reserved(p, &alone, &failure);
        if (conn)
            return conn;
        if (failure.code != DV_DISCONNECTED || (alone && clock_seconds() >= deadline))
            break;
        if (alone)
            (void)poll(NULL, 0, RETRY_MS);
    }
    *err = failure;
    if (err->code == DV_DISCONNECTED)
        error_hint(err,
                   "dvload has one connection, and needs at least two. Check the server, the "
                   "CONNECTION LIMIT of the role and the database, and the size of any pool.");
    return NULL;
}

db *pool_try(pool *p)
{
    db *conn = NULL;
    bool alone = false;
    dv_error ignored = {0};
    if (reserve(p, false, &conn) && !conn)
        conn = open_reserved(p, &alone, &ignored);
    return conn;
}

void pool_give(pool *p, db *conn, bool sound)
{
    if (!conn)
        return;
    pthread_mutex_lock(&p->lock);
    if (sound && p->idle_count < MAX_IDLE) {
        p->idle[p->idle_count++] = conn;
    } else {
        db_close(conn);
        p->count--;
    }
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
}
