/* Time by step and changes by target, for the newest loaded batches. */
#include <math.h>
#include <stdlib.h>

#include "cli/output/html.h"
#include "cli/output/humanize.h"
#include "cli/output/print.h"
#include "cli/report/report.h"
#include "common/ledger/ledger_query.h"

enum { WIDTH = 500, PLOT_LEFT = 62, PLOT_TOP = 8, PLOT_HEIGHT = 170, FEWEST_SLOTS = 12 };
enum { ROW_HEIGHT = 22, NAME_WIDTH = 160, NAME_COLUMNS = 20, FIGURE_WIDTH = 74 };

typedef struct {
    const char *name;
    const char *colour;
} series;

static const series STEPS[] = {{"lock", "c0"}, {"fetch", "c1"}, {"read", "c2"},
                               {"copy", "c3"}, {"cut", "c8"},   {"check", "c4"},
                               {"diff", "c5"}, {"apply", "c6"}, {"commit", "c7"}};
static const series CHANGES[] = {{"inserted", "c6"},
                                 {"updated", "c3"},
                                 {"deleted", "c0"},
                                 {"overwritten", "c5"},
                                 {"inferred", "c1"}};

typedef struct {
    const char *date;
    double seconds[COUNT_OF(STEPS)];
    double total;
} day_times;

static void add_legend(buffer *page, const series *list, size_t count, const bool *used)
{
    html(page, "</svg><p class='legend'>");
    for (size_t i = 0; i < count; i++)
        if (used[i])
            html(page, "<span><i class='%s'></i>%s</span>", list[i].colour, list[i].name);
    html(page, "</p></section>\n");
}

/* A round number that four grid lines divide well. */
static double axis_top(double seconds)
{
    static const double ROUND[] = {1, 2, 4, 6, 8, 10};
    const double unit = seconds > 3600 ? 3600 : seconds > 60 ? 60 : 1;
    const double value = fmax(seconds, 0.004) / unit;
    const double power = pow(10, floor(log10(value)));
    size_t i = 0;
    while (i + 1 < COUNT_OF(ROUND) && ROUND[i] * power < value)
        i++;
    return ROUND[i] * power * unit;
}

static day_times *sum_days(arena *a, const db_rows *rows, size_t *count)
{
    day_times *days = ARENA_NEW(a, day_times, rows->count);
    for (size_t row = 0; row < rows->count; row++) {
        if (*count == 0 || !text_equal(days[*count - 1].date, db_text(rows, row, TIME_DATE)))
            days[(*count)++].date = db_text(rows, row, TIME_DATE);
        day_times *day = &days[*count - 1];
        for (size_t step = 0; step < COUNT_OF(STEPS); step++)
            if (text_equal(STEPS[step].name, db_text(rows, row, TIME_STEP)))
                day->total += day->seconds[step] = strtod(db_text(rows, row, TIME_SECONDS), NULL);
    }
    return days;
}

static void add_times(arena *a, buffer *page, const db_rows *rows)
{
    size_t count = 0;
    const day_times *days = sum_days(a, rows, &count);
    double top = 0;
    for (size_t i = 0; i < count; i++)
        top = fmax(top, days[i].total);
    top = axis_top(top);
    const int floor_y = PLOT_TOP + PLOT_HEIGHT;
    html(page,
         "<section id='times'><h2>Time by step<small>for each extract date</small></h2>"
         "<svg role='img' aria-label='Time by step' viewBox='0 0 %d %d'>",
         WIDTH, floor_y + 20);
    for (int i = 0; i <= 4; i++) {
        const double y = floor_y - PLOT_HEIGHT * i / 4.0;
        html(page,
             "<line x1='%d' x2='%d' y1='%f' y2='%f'/><text class='end' x='%d' y='%f'>%s</text>",
             PLOT_LEFT, WIDTH, y, y, PLOT_LEFT - 6, y + 4,
             i > 0 ? humanize_seconds(a, top * i / 4) : "0");
    }
    const double slot = (WIDTH - PLOT_LEFT) / fmax((double)count, FEWEST_SLOTS);
    bool used[COUNT_OF(STEPS)] = {false};
    for (size_t i = 0; i < count; i++) {
        const double x = PLOT_LEFT + slot * (double)i;
        double y = floor_y;
        for (size_t step = 0; step < COUNT_OF(STEPS); step++) {
            const double height = days[i].seconds[step] / top * PLOT_HEIGHT;
            if (height <= 0)
                continue;
            used[step] = true;
            y -= height;
            html(
                page,
                "<rect class='%s' x='%f' y='%f' width='%f' height='%f'><title>%s, %s: %s of %s</title></rect>",
                STEPS[step].colour, x + 1, y, slot - 2, height, days[i].date, STEPS[step].name,
                humanize_seconds(a, days[i].seconds[step]), humanize_seconds(a, days[i].total));
        }
        if (i % (size_t)ceil(100 / slot) == 0 && x < WIDTH - 70)
            html(page, "<text x='%f' y='%d'>%s</text>", x, floor_y + 15, days[i].date);
    }
    add_legend(page, STEPS, COUNT_OF(STEPS), used);
}

static void add_changes(arena *a, buffer *page, const db_rows *rows)
{
    const size_t total_column = COUNT_OF(CHANGES) + 1;
    const int64_t targets = db_integer(rows, 0, total_column + 1);
    const double scale =
        (WIDTH - NAME_WIDTH - FIGURE_WIDTH) / fmax(1, (double)db_integer(rows, 0, total_column));
    html(page,
         "<section id='changes'><h2>Changes by target<small>over the same dates%s</small></h2>"
         "<svg role='img' aria-label='Changes by target' viewBox='0 0 %d %zu'>",
         targets > (int64_t)rows->count
             ? arena_printf(a, ", top %zu of %s", rows->count, humanize_number(a, targets))
             : "",
         WIDTH, rows->count * ROW_HEIGHT);
    bool used[COUNT_OF(CHANGES)] = {false};
    for (size_t row = 0; row < rows->count; row++) {
        const char *table = db_text(rows, row, 0);
        const size_t y = row * ROW_HEIGHT;
        double x = NAME_WIDTH;
        html(page, "<text class='name end' x='%d' y='%zu'>%s<title>%s</title></text>",
             NAME_WIDTH - 8, y + 15, print_shorten(a, table, NAME_COLUMNS), table);
        for (size_t kind = 0; kind < COUNT_OF(CHANGES); kind++) {
            const int64_t amount = db_integer(rows, row, kind + 1);
            if (amount == 0)
                continue;
            used[kind] = true;
            const double width = fmax(1, (double)amount * scale);
            html(
                page,
                "<rect class='%s' x='%f' y='%zu' width='%f' height='15'><title>%s: %s %s</title></rect>",
                CHANGES[kind].colour, x, y + 3, width, table, humanize_number(a, amount),
                CHANGES[kind].name);
            x += width;
        }
        html(page, "<text x='%f' y='%zu'>%s</text>", x + 5, y + 15,
             humanize_number(a, db_integer(rows, row, total_column)));
    }
    add_legend(page, CHANGES, COUNT_OF(CHANGES), used);
}

bool report_charts(const session *s, buffer *page, dv_error *err)
{
    recent_activity recent;
    if (!ledger_query_recent(s->warehouse, s->a, &recent, err))
        return false;
    if (!recent.times)
        return true;
    html(page, "<div class='pair'>");
    add_times(s->a, page, recent.times);
    if (recent.changes->count > 0)
        add_changes(s->a, page, recent.changes);
    html(page, "</div>\n");
    return true;
}
