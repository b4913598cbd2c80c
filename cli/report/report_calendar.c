/* A year of deliveries, one square a day, coloured by the worst state of that day's batches. */
#include <time.h>

#include "cli/output/html.h"
#include "cli/output/humanize.h"
#include "cli/report/report.h"

enum { WEEKS = 53, CELL = 19, LEFT = 34, TOP = 18, NAMED_SOURCES = 5 };
enum { DAY, LOADED, STUCK, STAGED, SET_ASIDE, ROWS, STUCK_SOURCES };

/* Days count from 1970. */
static const char DAYS[] =
    "SELECT extract_dts::date - date '1970-01-01', count(*) FILTER (WHERE status = 'loaded'),\n"
    "       count(*) FILTER (WHERE status IN ('held', 'failed', 'rolled_back')),\n"
    "       count(*) FILTER (WHERE status = 'staged'),\n"
    "       count(*) FILTER (WHERE status IN ('skipped', 'replaced')),\n"
    "       sum(rows_read) FILTER (WHERE status = 'loaded'),\n"
    "       array_agg(source) FILTER (WHERE status IN ('held', 'failed', 'rolled_back'))\n"
    "  FROM {ledger}.batches\n"
    " WHERE extract_dts > (SELECT max(extract_dts) FROM {ledger}.batches) - interval '372 days'\n"
    " GROUP BY 1 ORDER BY 1";

static const char *describe(arena *a, const db_rows *days, size_t row)
{
    names parts = {0};
    if (db_integer(days, row, LOADED) > 0)
        names_add(a, &parts,
                  arena_printf(a, "%s loaded with %s",
                               humanize_count(a, db_integer(days, row, LOADED), "batch"),
                               humanize_count(a, db_integer(days, row, ROWS), "row")));
    if (db_integer(days, row, STUCK) > 0)
        names_add(
            a, &parts,
            arena_printf(a, "%s stuck (%s)", db_text(days, row, STUCK),
                         humanize_list(a, db_array(a, days, row, STUCK_SOURCES), NAMED_SOURCES)));
    if (db_integer(days, row, STAGED) > 0)
        names_add(a, &parts, arena_printf(a, "%s staged", db_text(days, row, STAGED)));
    if (db_integer(days, row, SET_ASIDE) > 0)
        names_add(a, &parts,
                  arena_printf(a, "%s skipped or replaced", db_text(days, row, SET_ASIDE)));
    return names_join(a, parts, "; ");
}

static const char *colour(const db_rows *days, size_t row)
{
    if (db_integer(days, row, STUCK) > 0)
        return "c0";
    if (db_integer(days, row, STAGED) > 0)
        return "c3";
    return db_integer(days, row, LOADED) > 0 ? "c6" : "c5";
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
    const int64_t last = db_integer(days, days->count - 1, DAY);
    const int64_t weekday = ((last + 3) % 7 + 7) % 7; /* 1970 began on a Thursday */
    const int64_t first = last - weekday - (WEEKS - 1) * 7;
    int64_t fullest = 1;
    for (size_t row = 0; row < days->count; row++)
        if (db_integer(days, row, LOADED) > fullest)
            fullest = db_integer(days, row, LOADED);
    add_labels(page, first, last);
    size_t row = 0;
    for (int64_t day = first; day <= last; day++) {
        while (db_integer(days, row, DAY) < day)
            row++;
        const bool any = db_integer(days, row, DAY) == day;
        const char *class = any ? colour(days, row) : "none";
        const double share = (double)db_integer(days, row, LOADED) / (double)fullest;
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
    const db_rows *days = warehouse_query(s->warehouse, s->a, DAYS, DB_NO_ARGS, err);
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
