/* A year of deliveries, one square a day, coloured by the worst state of that day's batches. */
#include <time.h>

#include "cli/output/html.h"
#include "cli/output/humanize.h"
#include "cli/report/report.h"
#include "common/ledger/ledger_query.h"

enum { WEEKS = 53, CELL = 19, LEFT = 34, TOP = 18, NAMED_SOURCES = 5 };

static const char *describe(arena *a, const db_rows *days, size_t row)
{
    names parts = {0};
    if (db_integer(days, row, DAY_LOADED) > 0)
        names_add(a, &parts,
                  arena_printf(a, "%s loaded with %s",
                               humanize_count(a, db_integer(days, row, DAY_LOADED), "batch"),
                               humanize_count(a, db_integer(days, row, DAY_ROWS), "row")));
    if (db_integer(days, row, DAY_STUCK) > 0)
        names_add(a, &parts,
                  arena_printf(
                      a, "%s stuck (%s)", db_text(days, row, DAY_STUCK),
                      humanize_list(a, db_array(a, days, row, DAY_STUCK_SOURCES), NAMED_SOURCES)));
    if (db_integer(days, row, DAY_STAGED) > 0)
        names_add(a, &parts, arena_printf(a, "%s staged", db_text(days, row, DAY_STAGED)));
    if (db_integer(days, row, DAY_SET_ASIDE) > 0)
        names_add(a, &parts,
                  arena_printf(a, "%s skipped or replaced", db_text(days, row, DAY_SET_ASIDE)));
    return names_join(a, parts, "; ");
}

static const char *colour(const db_rows *days, size_t row)
{
    if (db_integer(days, row, DAY_STUCK) > 0)
        return "c0";
    if (db_integer(days, row, DAY_STAGED) > 0)
        return "c3";
    return db_integer(days, row, DAY_LOADED) > 0 ? "c6" : "c5";
}

static void add_labels(buffer *page, int64_t first, int64_t last)
{
    static const char *const WEEKDAYS[] = {"Mon", "Wed", "Fri", "Sun"};
    for (int i = 0; i < (int)COUNT_OF(WEEKDAYS); i++)
        html(page, "<text x='0' y='%d'>%s</text>", TOP + 2 * i * CELL + 12, WEEKDAYS[i]);
    for (int64_t day = first; day <= last; day += 7) {
        const time_t seconds = day * DAY_SECONDS;
        struct tm t;
        char month[16];
        if (gmtime_r(&seconds, &t) && t.tm_mday <= 7 &&
            strftime(month, sizeof month, t.tm_mon == 0 ? "%Y" : "%b", &t))
            html(page, "<text x='%d' y='11'>%s</text>", LEFT + (int)(day - first) / 7 * CELL,
                 month);
    }
}

static void add_days(arena *a, buffer *page, const db_rows *days)
{
    const int64_t last = db_integer(days, days->count - 1, DAY_NUMBER);
    const int64_t weekday = ((last + 3) % 7 + 7) % 7; /* 1970 began on a Thursday */
    const int64_t first = last - weekday - (WEEKS - 1) * 7;
    int64_t fullest = 1;
    for (size_t row = 0; row < days->count; row++)
        if (db_integer(days, row, DAY_LOADED) > fullest)
            fullest = db_integer(days, row, DAY_LOADED);
    add_labels(page, first, last);
    size_t row = 0;
    for (int64_t day = first; day <= last; day++) {
        while (db_integer(days, row, DAY_NUMBER) < day)
            row++;
        const bool any = db_integer(days, row, DAY_NUMBER) == day;
        const char *class = any ? colour(days, row) : "none";
        const double share = (double)db_integer(days, row, DAY_LOADED) / (double)fullest;
        html(page,
             "<rect class='%s' x='%d' y='%d' width='%d' height='%d' rx='3' opacity='%f'>"
             "<title>%s: %s</title></rect>",
             class, LEFT + (int)(day - first) / 7 * CELL, TOP + (int)(day - first) % 7 * CELL,
             CELL - 3, CELL - 3, text_equal(class, "c6") ? 0.3 + 0.7 * share * share : 1,
             clock_brief(a, day * DAY_SECONDS * MICROSECONDS),
             any ? describe(a, days, row) : "nothing");
    }
}

bool report_calendar(const session *s, buffer *page, dv_error *err)
{
    if (!s->warehouse->exists)
        return true;
    const db_rows *days = ledger_query_days(s->warehouse, s->a, err);
    if (!days || days->count == 0)
        return days != NULL;
    html(
        page,
        "<section id='calendar'><h2>Deliveries<small>by extract date</small></h2><div class='scroll'>"
        "<svg class='wide' role='img' aria-label='Calendar of deliveries' viewBox='0 0 %d %d'>",
        LEFT + WEEKS * CELL + 8, TOP + 7 * CELL);
    add_days(s->a, page, days);
    html(
        page,
        "</svg></div><p class='legend'><span><i class='c6'></i>loaded (fainter: fewer batches)</span>"
        "<span><i class='c0'></i>held, failed or rolled back</span><span><i class='c3'></i>staged</span>"
        "<span><i class='c5'></i>only skipped or replaced</span><span><i class='none'></i>nothing</span>"
        "</p></section>\n");
    return true;
}
