/* Threads for work that needs no connection. Where none can be started, the caller does the work.
 */
#ifndef DV_COMMON_BASE_THREAD_POOL_H
#define DV_COMMON_BASE_THREAD_POOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/memory.h"

enum { THREAD_POOL_MAX_THREADS = 16 };

/* One call that runs beside its caller. Start it at {0}. */
typedef struct {
    void (*run)(void *context);
    void *context;
    pthread_t thread;
    bool running;
    double cpu_seconds;
} async_call;

/* Unless `aside`, the call is made before this returns. */
void async_call_start(async_call *e, bool aside, void (*run)(void *context), void *context);

/* The processor time that it took on a thread of its own. */
double async_call_wait(async_call *e);

typedef struct {
    size_t threads;            /* at most THREAD_POOL_MAX_THREADS, the caller's included */
    const atomic_bool *cancel; /* may be NULL */
    double cpu_seconds;        /* of the other threads, so far */
} thread_pool;

/* `hand` numbers the thread, from 0. */
typedef bool thread_pool_job(void *context, size_t hand, size_t item, dv_error *err);

/* Does items 0 to count - 1 in any order, until one fails. */
bool thread_pool_run(thread_pool *c, size_t count, thread_pool_job *job, void *context,
                     dv_error *err);

/* False, with DV_INTERRUPTED, after a signal or once `cancel` is set. */
bool thread_pool_may_continue(const atomic_bool *cancel, dv_error *err);

#endif
