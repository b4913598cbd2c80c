/* Points in time and durations. */
#ifndef DV_COMMON_TIME_CLOCK_H
#define DV_COMMON_TIME_CLOCK_H

#include "common/base/memory.h"
#include "common/time/calendar.h"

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
