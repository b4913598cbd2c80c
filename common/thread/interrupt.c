#include "common/thread/interrupt.h"

#include <stdatomic.h>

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
