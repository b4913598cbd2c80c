/* The one module that starts threads: a single call beside its caller, or many items shared among
 * workers. Where no thread can be started, the caller's own thread does the work. */
#ifndef DV_COMMON_THREAD_THREAD_POOL_H
#define DV_COMMON_THREAD_THREAD_POOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/memory.h"

enum { THREAD_POOL_MAX_THREADS = 16 };

/* One call that runs beside its caller. Start it at {0}, and do not move it while it runs. */
typedef struct {
    void (*run)(void *context);
    void *context;
    pthread_t thread;
    bool running; /* it has a thread that has not been waited for */
    double cpu_seconds;
} async_call;

/* Without `own_thread`, the call is made before this returns. */
void async_call_start(async_call *call, bool own_thread, void (*run)(void *context), void *context);

/* For a call that runs until it is told to stop. Its thread gets no signals, since those must reach
 * a thread that works, to end its wait for a pipe. False if the call could not be started. */
bool async_call_start_background(async_call *call, void (*run)(void *context), void *context);

/* Returns the processor time that the call took on a thread of its own. */
double async_call_wait(async_call *call);

/* Makes a blocking call that no signal would end. After an interrupt it returns false at once and
 * leaves the call running, so `context` must then stay valid until the process ends. */
bool thread_pool_call_interruptibly(void *(*run)(void *context), void *context, void **result,
                                    dv_error *err);

typedef struct {
    size_t threads;            /* at most THREAD_POOL_MAX_THREADS, the caller's included */
    const atomic_bool *cancel; /* may be NULL */
    double cpu_seconds;        /* of the other threads, so far */
} thread_pool;

/* `worker` numbers the thread, from 0. */
typedef bool thread_pool_job(void *context, size_t worker, size_t item, dv_error *err);

/* Does items 0 to count - 1 in any order, until one fails. */
bool thread_pool_run(thread_pool *workers, size_t count, thread_pool_job *job, void *context,
                     dv_error *err);

/* False, with DV_INTERRUPTED, after a signal or once `cancel` is set. */
bool thread_pool_may_continue(const atomic_bool *cancel, dv_error *err);

#endif
