/* A date or time as written -> checked -> UTC -> canonical text and binary. */
#include <sys/param.h>

#include "common/time/clock.h"
#include "common/types/value_parts.h"

/* PostgreSQL counts from 2000-01-01. */
enum { POSTGRES_EPOCH_DAYS = 10957, MAX_YEAR = 9999 };

static char *put_digits(char *out, int64_t number, int width)
{
    for (int i = width; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + width;
}

static char *put_field(char *out, char before, int64_t number)
{
    *out = before;
    return put_digits(out + 1, number, 2);
}

/* An offset can move the first and the last day into 1 BC and the year 10000. */
static void put_date(buffer *canonical, calendar_date date)
{
    char *const start = buffer_reserve(canonical, sizeof "10000-01-01");
    char *out = put_digits(start, MAX(date.year, 1), date.year > MAX_YEAR ? 5 : 4);
    out = put_field(put_field(out, '-', date.month), '-', date.day);
    canonical->length += (size_t)(out - start);
}

static void put_timestamp(buffer *canonical, instant when)
{
    const int64_t days = calendar_divide(when, ONE_DAY);
    const calendar_date date = calendar_date_of(days);
    put_date(canonical, date);
    const int64_t clock = when - days * ONE_DAY;
    const int64_t seconds = clock / MICROSECONDS;
    char *const start = buffer_reserve(canonical, sizeof " 00:00:00.000000");
    char *out = put_field(start, ' ', seconds / 3600);
    out = put_field(put_field(out, ':', seconds / 60 % 60), ':', seconds % 60);
    if (clock % MICROSECONDS != 0) {
        *out = '.';
        out = put_digits(out + 1, clock % MICROSECONDS, 6);
        while (out[-1] == '0')
            out--;
    }
    canonical->length += (size_t)(out - start);
    buffer_add_text(canonical, date.year < 1 ? "+00 BC" : "+00");
}

/* Whether it starts like 01/02/2024 or 1.2.24. */
static bool has_unknown_order(span text)
{
    cursor c = {text.data, text.data + text.length};
    for (int field = 0; field < 2; field++) {
        const char *start = c.at;
        while (cursor_at_digit(&c))
            c.at++;
        if (c.at == start || c.at - start > 2 ||
            !(cursor_take(&c, '/') || cursor_take(&c, '.') || cursor_take(&c, '-')))
            return false;
    }
    return cursor_at_digit(&c);
}

/* The digits of a whole number without a sign; 0 for any other text. */
static size_t digit_count(span text)
{
    cursor c = {text.data, text.data + text.length};
    while (cursor_at_digit(&c))
        c.at++;
    return c.at == c.end ? text.length : 0;
}

/* The lengths are those of the years from 2001 to 2033. A first 2 is more likely that of
 * 2024010112. */
static const char *epoch_misfit(span text)
{
    const size_t digits = text.data[0] == '1' ? digit_count(text) : 0;
    if (digits == 10)
        return "is a number; if it counts seconds since 1970, give its type the format epoch";
    if (digits == 13)
        return "is a number; if it counts milliseconds since 1970, give its type the format epoch_ms";
    if (digits == 16)
        return "is a number; if it counts microseconds since 1970, give its type the format epoch_us";
    return NULL;
}

#define UNKNOWN_ORDER "may be day-first or month-first; give its type a format, as in "

/* With an example that has the text's separator. */
static const char *order_misfit(bool date, span text)
{
    cursor c = {text.data, text.data + text.length};
    while (cursor_at_digit(&c))
        c.at++;
    if (cursor_take(&c, '.'))
        return date ? UNKNOWN_ORDER "date %d.%m.%Y" : UNKNOWN_ORDER "timestamp %d.%m.%Y %H:%M:%S";
    if (cursor_take(&c, '-'))
        return date ? UNKNOWN_ORDER "date %d-%m-%Y" : UNKNOWN_ORDER "timestamp %d-%m-%Y %H:%M:%S";
    return date ? UNKNOWN_ORDER "date %d/%m/%Y" : UNKNOWN_ORDER "timestamp %d/%m/%Y %H:%M:%S";
}

/* As in 10:20 CET. */
static bool ends_in_zone_name(span text)
{
    size_t start = text.length;
    while (start > 0 && text.data[start - 1] >= 'A' && text.data[start - 1] <= 'Z')
        start--;
    return text.length - start >= 3 && text.data[text.length - 1] == 'T' &&
           memchr(text.data, ':', start);
}

static const char *misfit(const value_format *format, span text)
{
    const bool date = format->type == TYPE_DATE;
    if (epoch_misfit(text))
        return epoch_misfit(text);
    if (digit_count(text) == strlen("46082"))
        return "is not a date; have a spreadsheet's day numbers exported as dates, or give a year and its day the format %y%j";
    if (!date && ends_in_zone_name(text))
        return "is not a timestamp with an offset; give its type a format that ends in the zone's name, and set timezone";
    if (format->pattern)
        return date ? "is not a date in the declared format; add its format after \"or\""
                    : "is not a timestamp in the declared format; add its format after \"or\"";
    if (has_unknown_order(text))
        return order_misfit(date, text);
    return date ? "is not a date; give its type a format"
                : "is not a timestamp; give its type a format";
}

static int64_t seconds_of_day(const written_time *t)
{
    return (t->hour * INT64_C(60) + t->minute) * 60 + t->second;
}

static const char *range_fault(const written_time *t)
{
    if (t->date.year < 1 || t->date.year > MAX_YEAR || !calendar_is_valid(t->date))
        return "is not a date of the calendar; if its fields are in another order, give its type that format";
    /* As in PostgreSQL, 24:00:00 and a leap second run over. */
    if (t->minute > 59 || t->second > 60 ||
        seconds_of_day(t) * MICROSECONDS + t->microsecond > ONE_DAY)
        return "is not a time of day";
    return NULL;
}

/* By the first format that makes a real date and time of the text. */
static const char *read_time(const value_format *format, span text, written_time *out)
{
    if (!format->pattern)
        return date_read_plain(text, out) ? range_fault(out) : misfit(format, text);
    const char *first_fault = NULL;
    for (size_t i = 0; i < format->alternatives.count; i++) {
        *out = (written_time){0};
        if (!date_read_patterned(format->alternatives.items[i], format->pivot_year, text, out))
            continue;
        const char *fault = range_fault(out);
        if (!fault)
            return NULL;
        if (!first_fault)
            first_fault = fault;
    }
    return first_fault ? first_fault : misfit(format, text);
}

const char *value_parse_time(const value_format *format, span text, buffer *canonical,
                             buffer *binary)
{
    written_time t = {0};
    const char *fault = read_time(format, text, &t);
    if (fault)
        return fault;
    int64_t clock = seconds_of_day(&t);
    /* The end of 9999 marks an open end, and must not run over into another year. */
    if (t.date.year == MAX_YEAR && t.date.month == 12 && t.date.day == 31 &&
        clock * MICROSECONDS + t.microsecond == ONE_DAY) {
        clock = DAY_SECONDS - 1;
        t.microsecond = MICROSECONDS - 1;
    }
    const int64_t days = calendar_days(t.date);

    if (format->type == TYPE_DATE) {
        if (clock != 0 || t.microsecond != 0)
            return "is not a date: it has a time of day; declare the column as timestamp";
        put_date(canonical, t.date);
        value_put(binary, days - POSTGRES_EPOCH_DAYS, sizeof(int32_t));
        return NULL;
    }
    const int64_t local = days * DAY_SECONDS + clock;
    if (!t.has_offset && format->zone)
        t.offset = timezone_offset(format->zone, local);
    const instant when = (local - t.offset) * MICROSECONDS + t.microsecond;
    put_timestamp(canonical, when);
    value_put(binary, when - POSTGRES_EPOCH_DAYS * ONE_DAY, sizeof(int64_t));
    return NULL;
}
