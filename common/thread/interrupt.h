/* The flag by which a signal asks every thread to stop. */
#ifndef DV_COMMON_THREAD_INTERRUPT_H
#define DV_COMMON_THREAD_INTERRUPT_H

#include "common/base/error.h"
#include "common/time/calendar.h"

/* Safe in a signal handler. db_interrupt calls it, and also cancels running statements. */
void interrupt_request(void);

/* For every long loop: false, with DV_INTERRUPTED, once the program was asked to stop. */
bool interrupt_check(dv_error *err);

/* Returns at that time, or false as soon as the program is asked to stop. */
bool interrupt_sleep_until(instant when, dv_error *err);

#endif
