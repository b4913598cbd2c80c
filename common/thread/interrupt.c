#include "common/thread/interrupt.h"

#include <poll.h>
#include <stdatomic.h>

#include "common/time/clock.h"

static atomic_bool interrupted;

void interrupt_request(void)
{
    atomic_store(&interrupted, true);
}

bool interrupt_check(dv_error *err)
{
    if (atomic_load(&interrupted))
        return error_set(err, DV_INTERRUPTED, "interrupted");
    return true;
}

bool interrupt_sleep_until(instant when, dv_error *err)
{
    enum { POLL_MS = 20 };
    const double end = clock_seconds() + (double)(when - clock_now()) / MICROSECONDS;
    while (clock_seconds() < end) {
        if (!interrupt_check(err))
            return false;
        (void)poll(NULL, 0, POLL_MS);
    }
    return true;
}
