#include "common/time/clock.h"

#include <time.h>

#include "common/time/date_parser.h"

instant clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_thread_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

char *clock_iso(arena *a, instant when)
{
    if (when == NO_INSTANT)
        return NULL;
    const int64_t fraction = (when % MICROSECONDS + MICROSECONDS) % MICROSECONDS;
    const time_t seconds = (when - fraction) / MICROSECONDS;
    struct tm t;
    gmtime_r(&seconds, &t);
    return arena_printf(a, "%04d-%02d-%02dT%02d:%02d:%02d.%06dZ", t.tm_year + 1900, t.tm_mon + 1,
                        t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec, (int)fraction);
}

char *clock_brief(arena *a, instant when)
{
    char *text = clock_iso(a, when);
    if (text)
        *strchr(text, when % ONE_DAY == 0 ? 'T' : '.') = '\0';
    return text;
}

instant clock_end_of_day(instant when)
{
    return when - (when % ONE_DAY + ONE_DAY) % ONE_DAY + ONE_DAY - 1;
}

instant clock_parse(const char *text)
{
    written_time t = {0};
    if (!text || !date_read_iso((span){text, strlen(text)}, &t))
        return NO_INSTANT;
    return date_instant(&t);
}
