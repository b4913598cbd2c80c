#include "stage/io/background_sink.h"

#include <stdlib.h>

#include "common/thread/thread_pool.h"

enum { BLOCK_BYTES = 3 << 20 };

struct background_sink {
    zstd_sink *sink;
    void *context;
    bool own_thread;
    buffer filling;
    async_call call;
    /* While the call runs, these three are its own. */
    buffer full;
    bool has_failed;
    dv_error failure;
};

background_sink *background_sink_new(zstd_sink *sink, void *context, bool own_thread)
{
    background_sink *s = memory_new(1, sizeof *s);
    s->sink = sink;
    s->context = context;
    s->own_thread = own_thread;
    return s;
}

static void take_block(void *context)
{
    background_sink *s = context;
    s->has_failed = !s->sink(s->context, buffer_span(&s->full), &s->failure);
    s->full.length = 0;
}

static bool wait_for_sink(background_sink *s, dv_error *err)
{
    async_call_wait(&s->call);
    if (s->has_failed)
        *err = s->failure;
    return !s->has_failed;
}

static bool hand_over(background_sink *s, bool own_thread, dv_error *err)
{
    if (!wait_for_sink(s, err))
        return false;
    const buffer empty = s->full;
    s->full = s->filling;
    s->filling = empty;
    async_call_start(&s->call, own_thread, take_block, s);
    return true;
}

bool background_sink_write(background_sink *s, span bytes, dv_error *err)
{
    if (!s->own_thread)
        return s->sink(s->context, bytes, err);
    buffer_add(&s->filling, bytes.data, bytes.length);
    return s->filling.length < BLOCK_BYTES || hand_over(s, true, err);
}

bool background_sink_flush(background_sink *s, dv_error *err)
{
    if (s->filling.length > 0 && !hand_over(s, false, err))
        return false;
    return wait_for_sink(s, err);
}

void background_sink_free(background_sink *s)
{
    if (!s)
        return;
    async_call_wait(&s->call);
    buffer_free(&s->filling);
    buffer_free(&s->full);
    free(s);
}
