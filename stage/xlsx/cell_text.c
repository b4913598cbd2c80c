/*   stored                   format        text
 *   1.1000000000000001       0.00          1.1
 *   4.0063813339309998E+12   General       4006381333931
 *   45352                    d.m.yy        2024-03-01
 *   45352.354166666664       d.m.yy        2024-03-01T08:30:00
 *   0.75                     h:mm          18:00:00
 *   1.5208333333333333       [h]:mm        PT36H30M0S
 *
 * A format never hides a part of the value. Times are rounded to the millisecond, which is the
 * finest that a spreadsheet shows, and coarser than the error of a stored number of days. */
#include "stage/xlsx/cell_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "common/time/date_parser.h"

enum {
    EXACT_DIGITS = 15,    /* so many come back from any double as they went in */
    DISTINCT_DIGITS = 17, /* so many tell all doubles apart */
    NUMBER_BYTES = 400,
    DAY_MS = 86400000,
    LEAP_DAY_1900 = 60, /* a day that never was, but which spreadsheets count */
    UNIX_DAY_FROM_1900 = 25569,
    UNIX_DAY_FROM_1904 = 24107,
    UNIX_DAY_OF_10000 = 2932897,
    ESCAPE_BYTES = sizeof "_x000D_" - 1,
};

static size_t count_digits(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return (size_t)(at - start);
}

/* Most numbers are. A whole number keeps all its digits, also more than a double has. */
static bool is_shortest(span number)
{
    const char *end = number.data + number.length;
    const char *at = number.data + (number.data[0] == '-');
    const size_t whole = count_digits(at, end);
    if (whole == 0 || (*at == '0' && whole > 1))
        return false;
    if (at + whole == end)
        return *at != '0' || at == number.data;
    const size_t fraction = count_digits(at + whole + 1, end);
    return at[whole] == '.' && fraction > 0 && at + whole + 1 + fraction == end && end[-1] != '0' &&
           whole + fraction <= EXACT_DIGITS;
}

static bool read_double(span number, double *out)
{
    char text[NUMBER_BYTES];
    if (number.length >= sizeof text)
        return false;
    memcpy(text, number.data, number.length);
    text[number.length] = '\0';
    char *end = NULL;
    *out = strtod(text, &end);
    return end == text + number.length && isfinite(*out) && !strpbrk(text, "xX");
}

static void add_zeros(buffer *out, int count)
{
    for (; count > 0; count--)
        buffer_add(out, "0", 1);
}

/* The fewest digits that give the same double, without an exponent. */
static void add_shortest(buffer *out, double number)
{
    char text[32]; /* d.ddde+xx */
    int count = EXACT_DIGITS;
    for (;; count++) {
        (void)snprintf(text, sizeof text, "%.*e", count - 1, fabs(number));
        if (count == DISTINCT_DIGITS || strtod(text, NULL) == fabs(number))
            break;
    }
    const int whole = (int)strtol(text + count + 2, NULL, 10) + 1;
    text[1] = text[0];
    const char *digits = text + 1;
    while (count > 1 && digits[count - 1] == '0')
        count--;
    buffer_add(out, "-", number < 0);
    if (whole <= 0) {
        buffer_add_text(out, "0.");
        add_zeros(out, -whole);
        buffer_add(out, digits, (size_t)count);
    } else if (whole < count) {
        buffer_add(out, digits, (size_t)whole);
        buffer_add_text(out, ".");
        buffer_add(out, digits + whole, (size_t)(count - whole));
    } else {
        buffer_add(out, digits, (size_t)count);
        add_zeros(out, whole - count);
    }
}

/* Without printf, which would take longer than parsing the cell. */
static void add_field(buffer *out, const char *before, int64_t number, size_t width)
{
    buffer_add(out, before, *before != '\0');
    char *digits = buffer_reserve(out, width);
    out->length += width;
    for (; width-- > 0; number /= 10)
        digits[width] = (char)('0' + number % 10);
}

static void add_date(buffer *out, calendar_date date)
{
    add_field(out, "", date.year, 4);
    add_field(out, "-", date.month, 2);
    add_field(out, "-", date.day, 2);
}

static void add_fraction(buffer *out, int64_t ms)
{
    if (ms % 1000 == 0)
        return;
    add_field(out, ".", ms % 1000, 3);
    while (out->data[out->length - 1] == '0')
        out->length--;
}

static void add_time(buffer *out, const char *before, int64_t ms)
{
    add_field(out, before, ms / 3600000, 2);
    add_field(out, ":", ms / 60000 % 60, 2);
    add_field(out, ":", ms / 1000 % 60, 2);
    add_fraction(out, ms);
}

static void add_date_and_time(buffer *out, calendar_date date, int64_t ms, number_format shows)
{
    add_date(out, date);
    if (ms > 0 || shows != SHOWS_DATE)
        add_time(out, "T", ms);
}

/* Each part has the sign, as PostgreSQL reads an interval. */
static void add_duration(buffer *out, int64_t signed_ms)
{
    const char *sign = signed_ms < 0 ? "-" : "";
    const int64_t ms = llabs(signed_ms);
    buffer_printf(out, "PT%s%" PRId64 "H%s%" PRId64 "M%s%" PRId64, sign, ms / 3600000, sign,
                  ms / 60000 % 60, sign, ms / 1000 % 60);
    add_fraction(out, ms);
    buffer_add_text(out, "S");
}

/* Days 0 and 60 are written as a spreadsheet shows them, and no typed column takes them. */
static calendar_date date_of(int64_t day, date_system dates)
{
    if (dates == DATES_FROM_1904)
        return calendar_date_of(day - UNIX_DAY_FROM_1904);
    if (day == 0)
        return (calendar_date){1900, 1, 0};
    if (day == LEAP_DAY_1900)
        return (calendar_date){1900, 2, 29};
    return calendar_date_of(day + (day < LEAP_DAY_1900) - UNIX_DAY_FROM_1900);
}

/* False for a number that is no date, for which a spreadsheet shows #####. */
static bool add_days(buffer *out, double days, number_format shows, date_system dates)
{
    const int end =
        UNIX_DAY_OF_10000 + (dates == DATES_FROM_1904 ? UNIX_DAY_FROM_1904 : UNIX_DAY_FROM_1900);
    if (fabs(days) >= end)
        return false;
    int64_t ms = llround(days * DAY_MS);
    if (shows == SHOWS_DURATION || (shows == SHOWS_TIME && ms < 0)) {
        add_duration(out, ms);
        return true;
    }
    if (ms < 0)
        return false;
    ms -= ms == (int64_t)end * DAY_MS;
    const bool no_day = shows == SHOWS_TIME || (dates == DATES_FROM_1900 && ms > 0);
    if (ms < DAY_MS && no_day)
        add_time(out, "", ms);
    else
        add_date_and_time(out, date_of(ms / DAY_MS, dates), ms % DAY_MS, shows);
    return true;
}

bool cell_text_number(buffer *out, span stored, number_format shows, date_system dates)
{
    if (stored.length == 0)
        return false;
    if (shows == SHOWS_NUMBER && is_shortest(stored)) {
        buffer_add(out, stored.data, stored.length);
        return true;
    }
    double number = 0;
    if (!read_double(stored, &number))
        return false;
    if (shows == SHOWS_NUMBER || !add_days(out, number, shows, dates))
        add_shortest(out, number);
    return true;
}

bool cell_text_iso(buffer *out, span stored, number_format shows)
{
    written_time t = {0};
    if (!date_read_plain(stored, &t) || date_instant(&t) == NO_INSTANT)
        return false;
    if (t.has_offset) {
        buffer_add(out, stored.data, stored.length);
        return true;
    }
    const int64_t ms = calendar_divide(date_instant(&t) + 500, 1000);
    const int64_t day = calendar_divide(ms, DAY_MS);
    if (day >= UNIX_DAY_OF_10000)
        add_date_and_time(out, t.date, DAY_MS - 1, shows);
    else if (shows == SHOWS_TIME && t.date.year < 1900)
        add_time(out, "", ms - day * DAY_MS);
    else
        add_date_and_time(out, calendar_date_of(day), ms - day * DAY_MS,
                          shows == SHOWS_NUMBER ? SHOWS_DATE : shows);
    return true;
}

/* The UTF-16 unit of the escape that starts here, or -1. */
static int32_t escape_at(const char *at, const char *end)
{
    if (end - at < ESCAPE_BYTES || at[0] != '_' || at[1] != 'x' || at[ESCAPE_BYTES - 1] != '_')
        return -1;
    for (int i = 2; i < ESCAPE_BYTES - 1; i++)
        if (!isxdigit((unsigned char)at[i]))
            return -1;
    return (int32_t)strtol(at + 2, NULL, 16);
}

void cell_text_unescape(buffer *text, size_t start)
{
    char *out = start < text->length ? memchr(text->data + start, '_', text->length - start) : NULL;
    if (!out)
        return;
    const char *end = text->data + text->length;
    for (const char *at = out; at < end;) {
        int32_t code = escape_at(at, end);
        size_t bytes = ESCAPE_BYTES;
        const int32_t low = code >= 0xd800 && code < 0xdc00 ? escape_at(at + bytes, end) : -1;
        if (low >= 0xdc00 && low <= 0xdfff) {
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
            bytes += ESCAPE_BYTES;
        }
        if (utf8proc_codepoint_valid(code)) {
            out += utf8proc_encode_char(code, (utf8proc_uint8_t *)out);
            at += bytes;
        } else {
            *out++ = *at++;
        }
    }
    text->length = (size_t)(out - text->data);
}
