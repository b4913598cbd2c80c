#include "common/base/clock.h"

#include <ctype.h>
#include <time.h>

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

/* Reads exactly `count` digits, after at most one of `separators`. -1 if they are not there. */
static int digits(const char **at, const char *separators, int count)
{
    const char *p = *at;
    if (*p && strchr(separators, *p))
        p++;
    int number = 0;
    for (int i = 0; i < count; i++, p++) {
        if (!isdigit((unsigned char)*p))
            return -1;
        number = number * 10 + (*p - '0');
    }
    *at = p;
    return number;
}

instant clock_end_of_day(instant when)
{
    return when - (when % ONE_DAY + ONE_DAY) % ONE_DAY + ONE_DAY - 1;
}

instant clock_parse(const char *text)
{
    if (!text)
        return NO_INSTANT;
    const int year = digits(&text, "", 4);
    const int month = digits(&text, "-", 2);
    const int day = digits(&text, "-", 2);
    const int hour = *text ? digits(&text, "T _", 2) : 0;
    const int minute = *text ? digits(&text, ":", 2) : 0;
    const int second = *text ? digits(&text, ":", 2) : 0;
    int64_t fraction = 0;
    if (*text == '.')
        for (int64_t unit = MICROSECONDS / 10; isdigit((unsigned char)*++text); unit /= 10)
            fraction += (*text - '0') * unit;
    if (year < 0 || (*text && strcmp(text, "Z") != 0 && strcmp(text, "+00") != 0))
        return NO_INSTANT;

    struct tm t = {.tm_year = year - 1900,
                   .tm_mon = month - 1,
                   .tm_mday = day,
                   .tm_hour = hour,
                   .tm_min = minute,
                   .tm_sec = second};
    const time_t seconds = timegm(&t);
    /* timegm carries 30 February over into March. */
    if (t.tm_mon != month - 1 || t.tm_mday != day || t.tm_hour != hour || t.tm_min != minute)
        return NO_INSTANT;
    return seconds * MICROSECONDS + fraction;
}
