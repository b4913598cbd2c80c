/* libc knows one zone at a time, so each zone's changes of offset are tabulated when it
 * is loaded. */
#include "common/types/timezone.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/time/date_parser.h"

/* No zone changes before the first year. From the second on only yearly rules apply, and the years
 * from there to the last have every calendar. No offset has lasted less than the step. */
enum { FIRST_YEAR = 1840, RULE_YEAR = 2101, LAST_YEAR = 2130, STEP_DAYS = 3 };

typedef struct {
    int64_t local_start;
    int32_t offset;
} offset_period;

struct timezone_rules {
    const char *name;
    offset_period *periods;
    size_t count;
};

static int64_t year_start(int year)
{
    return calendar_days((calendar_date){year, 1, 1}) * DAY_SECONDS;
}

static int32_t libc_offset(time_t when)
{
    struct tm local = {0};
    localtime_r(&when, &local);
    return (int32_t)local.tm_gmtoff;
}

static void tabulate(arena *a, timezone_rules *zone)
{
    time_t known = year_start(FIRST_YEAR);
    int32_t offset = libc_offset(known);
    zone->periods[0].offset = offset;
    for (const time_t end = year_start(LAST_YEAR + 1); known < end;) {
        time_t next = known + STEP_DAYS * DAY_SECONDS;
        if (libc_offset(next) != offset) {
            while (next - known > 1) {
                const time_t middle = known + (next - known) / 2;
                *(libc_offset(middle) == offset ? &known : &next) = middle;
            }
            offset = libc_offset(next);
            *ARENA_PUSH(a, zone->periods, zone->count) = (offset_period){next + offset, offset};
        }
        known = next;
    }
}

/* libc takes any name that it cannot find for UTC. */
static bool is_zone_file(const char *path)
{
    char magic[4] = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const bool read = fread(magic, sizeof magic, 1, file) == 1;
    (void)fclose(file);
    return read && memcmp(magic, "TZif", sizeof magic) == 0;
}

const timezone_rules *timezone_load(arena *a, const char *name)
{
    timezone_rules *zone = ARENA_NEW(a, timezone_rules, 1);
    zone->name = arena_copy(a, name);
    offset_period *first = ARENA_PUSH(a, zone->periods, zone->count);
    if (*name && date_read_offset((span){name, strlen(name)}, &first->offset) == strlen(name))
        return zone;

    /* The small letters rule out "localtime", which differs between machines, and "right/". */
    const char *folder = getenv("TZDIR");
    const char *path = arena_printf(a, ":%s/%s", folder ? folder : "/usr/share/zoneinfo", name);
    if (!isupper((unsigned char)*name) || strchr(name, '.') || !is_zone_file(path + 1))
        return NULL;
    const char *own = arena_copy(a, getenv("TZ"));
    if (setenv("TZ", path, 1) != 0)
        return NULL;
    tzset();
    tabulate(a, zone);
    if (own)
        setenv("TZ", own, 1);
    else
        unsetenv("TZ");
    tzset();
    return zone;
}

const char *timezone_name(const timezone_rules *zone)
{
    return zone->name;
}

/* The same moment of a tabulated year that has the same calendar. */
static int64_t tabulated(int64_t seconds)
{
    const int year = calendar_date_of(seconds / DAY_SECONDS).year;
    const int64_t start = year_start(year);
    int twin = RULE_YEAR;
    while (calendar_is_leap(twin) != calendar_is_leap(year) ||
           (start - year_start(twin)) % (7 * DAY_SECONDS) != 0)
        twin++;
    return seconds - start + year_start(twin);
}

int32_t timezone_offset(const timezone_rules *zone, int64_t local_seconds)
{
    if (local_seconds >= year_start(LAST_YEAR))
        local_seconds = tabulated(local_seconds);
    size_t low = 0;
    for (size_t high = zone->count; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        if (zone->periods[middle].local_start <= local_seconds)
            low = middle;
        else
            high = middle;
    }
    return zone->periods[low].offset;
}
