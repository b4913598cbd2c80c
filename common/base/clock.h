/* Points in time and durations. */
#ifndef DV_COMMON_BASE_CLOCK_H
#define DV_COMMON_BASE_CLOCK_H

#include <stdint.h>

#include "common/base/memory.h"

/* Microseconds since 1970 in UTC. */
typedef int64_t instant;

#define NO_INSTANT INT64_MIN
#define MICROSECONDS INT64_C(1000000)
#define ONE_DAY (86400 * MICROSECONDS)

instant clock_now(void);

/* Seconds from an arbitrary start; never steps back. */
double clock_seconds(void);

/* The processor time that the calling thread has used. */
double clock_thread_seconds(void);

/* "2026-01-02T03:04:05.000006Z", which PostgreSQL reads too. NULL for NO_INSTANT. */
char *clock_iso(arena *a, instant when);

/* For people and for --from: "2026-01-02" at midnight, else "2026-01-02T03:04:05". */
char *clock_brief(arena *a, instant when);

/* The last microsecond of its day in UTC. */
instant clock_end_of_day(instant when);

/* Reads YYYY-MM-DD or YYYYMMDD with an optional time, in UTC: what the two functions above and
 * a dvload session of PostgreSQL write. NO_INSTANT for NULL and for any other text. */
instant clock_parse(const char *text);

#endif
