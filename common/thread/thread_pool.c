#include "common/thread/thread_pool.h"

#include <signal.h>
#include <time.h>

#include "common/thread/interrupt.h"
#include "common/time/clock.h"

static void *thread_main(void *context)
{
    async_call *call = context;
    call->run(call->context);
    call->cpu_seconds = clock_thread_seconds();
    return NULL;
}

static bool start_thread(async_call *call)
{
    call->running = pthread_create(&call->thread, NULL, thread_main, call) == 0;
    return call->running;
}

void async_call_start(async_call *call, bool own_thread, void (*run)(void *context), void *context)
{
    *call = (async_call){.run = run, .context = context};
    if (!own_thread || !start_thread(call))
        run(context);
}

bool async_call_start_background(async_call *call, void (*run)(void *context), void *context)
{
    *call = (async_call){.run = run, .context = context};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const bool started = start_thread(call);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

double async_call_wait(async_call *call)
{
    if (!call->running)
        return 0;
    pthread_join(call->thread, NULL);
    call->running = false;
    return call->cpu_seconds;
}

bool thread_pool_call_interruptibly(void *(*run)(void *context), void *context, void **result,
                                    dv_error *err)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, context) != 0) {
        *result = run(context);
        return true;
    }
    while (interrupt_check(err)) {
        const instant next_check = clock_now() + MICROSECONDS / 10;
        const struct timespec until = {next_check / MICROSECONDS, next_check % MICROSECONDS * 1000};
        if (pthread_timedjoin_np(thread, result, &until) == 0)
            return true;
    }
    pthread_detach(thread);
    return false;
}

bool thread_pool_may_continue(const atomic_bool *cancel, dv_error *err)
{
    if (cancel && atomic_load(cancel))
        return error_set(err, DV_INTERRUPTED, "staging was cancelled");
    return interrupt_check(err);
}

/* What the workers of one thread_pool_run share. */
typedef struct {
    const atomic_bool *cancel;
    thread_pool_job *job;
    void *context;
    size_t count;
    atomic_size_t next_item;
    atomic_size_t next_worker;
    atomic_bool failed;
    dv_error *err; /* of the first failure */
} item_queue;

static void work(void *context)
{
    item_queue *queue = context;
    const size_t worker = queue->next_worker++;
    dv_error err = {0};
    while (!queue->failed) {
        const size_t item = queue->next_item++;
        if (item >= queue->count)
            return;
        if (thread_pool_may_continue(queue->cancel, &err) &&
            queue->job(queue->context, worker, item, &err))
            continue;
        if (!atomic_exchange(&queue->failed, true))
            *queue->err = err;
    }
}

bool thread_pool_run(thread_pool *workers, size_t count, thread_pool_job *job, void *context,
                     dv_error *err)
{
    item_queue queue = {
        .cancel = workers->cancel, .job = job, .context = context, .count = count, .err = err};
    async_call others[THREAD_POOL_MAX_THREADS];
    const size_t threads = workers->threads < count ? workers->threads : count;
    for (size_t i = 1; i < threads; i++)
        async_call_start(&others[i], true, work, &queue);
    work(&queue);
    for (size_t i = 1; i < threads; i++)
        workers->cpu_seconds += async_call_wait(&others[i]);
    return !queue.failed;
}
