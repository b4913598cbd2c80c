/* Threads for work that needs no connection. Where none can be started, the caller does the work.
 */
#ifndef DV_STAGE_CREW_H
#define DV_STAGE_CREW_H

#include <pthread.h>
#include <stdatomic.h>

#include "common/memory.h"

enum { CREW_MAX_THREADS = 16 };

/* One call that runs beside its caller. Start it at {0}. */
typedef struct {
    void (*run)(void *context);
    void *context;
    pthread_t thread;
    bool running;
    double cpu_seconds;
} errand;

/* Unless `aside`, the call is made before this returns. */
void errand_start(errand *e, bool aside, void (*run)(void *context), void *context);

/* The processor time that it took on a thread of its own. */
double errand_wait(errand *e);

typedef struct {
    size_t threads;            /* at most CREW_MAX_THREADS, the caller's included */
    const atomic_bool *cancel; /* may be NULL */
    double cpu_seconds;        /* of the other threads, so far */
} crew;

/* `hand` numbers the thread, from 0. */
typedef bool crew_job(void *context, size_t hand, size_t item, dv_error *err);

/* Does items 0 to count - 1 in any order, until one fails. */
bool crew_run(crew *c, size_t count, crew_job *job, void *context, dv_error *err);

/* False, with DV_INTERRUPTED, after a signal or once `cancel` is set. */
bool crew_may_continue(const atomic_bool *cancel, dv_error *err);

#endif
