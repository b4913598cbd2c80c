/* The Gregorian calendar as arithmetic. libc's conversions take a lock, and these run for each
 * value of a file. Years are astronomical, from 0. */
#ifndef DV_COMMON_TIME_CALENDAR_H
#define DV_COMMON_TIME_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>

/* Microseconds since 1970 in UTC. */
typedef int64_t instant;

#define NO_INSTANT INT64_MIN
#define MICROSECONDS INT64_C(1000000)
#define DAY_SECONDS INT64_C(86400)
#define ONE_DAY (DAY_SECONDS * MICROSECONDS)

typedef struct {
    int year;
    int month; /* from 1 */
    int day;   /* from 1 */
} calendar_date;

bool calendar_is_leap(int year);
bool calendar_is_valid(calendar_date date);

/* Days since 1970-01-01, and back. */
int64_t calendar_days(calendar_date date);
calendar_date calendar_date_of(int64_t days);

/* Rounds down, also below zero. */
static inline int64_t calendar_divide(int64_t amount, int64_t unit)
{
    return amount / unit - (amount % unit < 0);
}

#endif
