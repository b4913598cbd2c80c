#include "common/base/thread_pool.h"

#include "common/base/clock.h"
#include "common/base/interrupt.h"

typedef struct {
    const thread_pool *crew;
    thread_pool_job *job;
    void *context;
    size_t count;
    atomic_size_t next_item;
    atomic_size_t next_hand;
    atomic_bool failed;
    dv_error *err;
} shift;

static void *run_errand(void *context)
{
    async_call *e = context;
    e->run(e->context);
    e->cpu_seconds = clock_thread_seconds();
    return NULL;
}

void async_call_start(async_call *e, bool aside, void (*run)(void *context), void *context)
{
    *e = (async_call){.run = run, .context = context};
    e->running = aside && pthread_create(&e->thread, NULL, run_errand, e) == 0;
    if (!e->running)
        run(context);
}

double async_call_wait(async_call *e)
{
    if (!e->running)
        return 0;
    pthread_join(e->thread, NULL);
    e->running = false;
    return e->cpu_seconds;
}

bool thread_pool_may_continue(const atomic_bool *cancel, dv_error *err)
{
    if (cancel && atomic_load(cancel))
        return error_set(err, DV_INTERRUPTED, "staging was cancelled");
    return interrupt_check(err);
}

static void work(void *context)
{
    shift *s = context;
    const size_t hand = s->next_hand++;
    dv_error err = {0};
    for (size_t item = 0; !s->failed && (item = s->next_item++) < s->count;) {
        const bool ok =
            thread_pool_may_continue(s->crew->cancel, &err) && s->job(s->context, hand, item, &err);
        if (!ok && !atomic_exchange(&s->failed, true))
            *s->err = err;
    }
}

bool thread_pool_run(thread_pool *c, size_t count, thread_pool_job *job, void *context,
                     dv_error *err)
{
    shift s = {.crew = c, .job = job, .context = context, .count = count, .err = err};
    async_call others[THREAD_POOL_MAX_THREADS];
    const size_t threads = c->threads < count ? c->threads : count;
    for (size_t i = 1; i < threads; i++)
        async_call_start(&others[i], true, work, &s);
    work(&s);
    for (size_t i = 1; i < threads; i++)
        c->cpu_seconds += async_call_wait(&others[i]);
    return !s.failed;
}
