#include "common/time/date_parser.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/cursor.h"

enum { MAX_OFFSET_HOURS = 15, SEPTEMBER = 9 };
enum { NO_MERIDIEM = -1, MAX_EPOCH_DIGITS = 11, MAX_EPOCH_NUMBER_DIGITS = 18 };

static const char *const MONTHS[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const WEEKDAYS[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

static cursor cursor_of(span text)
{
    return (cursor){text.data, text.data + text.length};
}

static bool take_number(cursor *c, int least, int most, int *out)
{
    int count = 0;
    for (*out = 0; count < most && cursor_at_digit(c); count++)
        *out = *out * 10 + (*c->at++ - '0');
    return count >= least;
}

static bool take_one_of(cursor *c, const char *choices)
{
    if (c->at == c->end || !*c->at || !strchr(choices, *c->at))
        return false;
    c->at++;
    return true;
}

static bool take_any(cursor *c, const char *choices)
{
    const char *start = c->at;
    while (take_one_of(c, choices))
        continue;
    return c->at > start;
}

static bool take_blanks(cursor *c)
{
    const char *start = c->at;
    while (cursor_take(c, ' '))
        continue;
    return c->at > start;
}

static bool take_word(cursor *c, const char *word, size_t length)
{
    const bool there = (size_t)(c->end - c->at) >= length && strncasecmp(c->at, word, length) == 0;
    c->at += there ? length : 0;
    return there;
}

/* A name in full or by its first three letters. Its place counts from 1. */
static bool take_name(cursor *c, const char *const *words, int count, int *place)
{
    for (int i = 0; i < count && !cursor_at_digit(c); i++) {
        if (take_word(c, words[i], strlen(words[i])) ||
            (words[i] == MONTHS[SEPTEMBER - 1] && take_word(c, "sept", 4)) ||
            take_word(c, words[i], 3)) {
            *place = i + 1;
            return true;
        }
    }
    return false;
}

static bool take_month(cursor *c, written_time *t)
{
    return take_name(c, MONTHS, COUNT_OF(MONTHS), &t->date.month);
}

static bool take_weekday(cursor *c)
{
    int weekday = 0;
    return take_name(c, WEEKDAYS, COUNT_OF(WEEKDAYS), &weekday);
}

/* Digits past the sixth round, with a half going to the even neighbour as in PostgreSQL. */
static bool take_fraction(cursor *c, written_time *t)
{
    const char *start = c->at;
    take_number(c, 0, 6, &t->microsecond);
    for (ptrdiff_t count = c->at - start; count < 6; count++)
        t->microsecond *= 10;
    int next = 0;
    take_number(c, 0, 1, &next);
    bool more = false;
    while (cursor_at_digit(c))
        more |= *c->at++ != '0';
    t->microsecond += next > 5 || (next == 5 && (more || t->microsecond % 2 == 1));
    return c->at > start;
}

/* 0 for AM, 12 for PM. */
static int take_meridiem(cursor *c)
{
    if (take_word(c, "am", 2) || take_word(c, "a.m.", 4))
        return 0;
    return take_word(c, "pm", 2) || take_word(c, "p.m.", 4) ? 12 : NO_MERIDIEM;
}

static bool apply_meridiem(written_time *t, int meridiem)
{
    if (meridiem == NO_MERIDIEM)
        return true;
    const bool possible = t->hour <= 12 && (t->hour > 0 || meridiem == 0);
    t->hour = t->hour % 12 + meridiem;
    return possible;
}

static int digit_at(span text, size_t at)
{
    return at < text.length && isdigit((unsigned char)text.data[at]) ? text.data[at] - '0' : -1;
}

size_t date_read_offset(span text, int32_t *seconds)
{
    *seconds = 0;
    if (text.length > 0 && (text.data[0] == 'Z' || text.data[0] == 'z'))
        return 1;
    size_t at = 0;
    if (text.length >= 3 &&
        (strncasecmp(text.data, "UTC", 3) == 0 || strncasecmp(text.data, "GMT", 3) == 0))
        at = 3;
    if (digit_at(text, at + 1) < 0 || (text.data[at] != '+' && text.data[at] != '-'))
        return at;
    const int sign = text.data[at++] == '-' ? -1 : 1;
    int hours = digit_at(text, at++);
    if (digit_at(text, at) >= 0)
        hours = hours * 10 + digit_at(text, at++);
    int total = hours * 3600;
    for (int unit = 60; unit > 0; unit /= 60) {
        const size_t next = at + (at < text.length && text.data[at] == ':');
        const int tens = digit_at(text, next);
        if (tens < 0 || tens > 5 || digit_at(text, next + 1) < 0)
            break;
        total += (tens * 10 + digit_at(text, next + 1)) * unit;
        at = next + 2;
    }
    *seconds = sign * total;
    return hours <= MAX_OFFSET_HOURS ? at : 0;
}

static bool take_offset(cursor *c, written_time *t)
{
    const size_t length = date_read_offset((span){c->at, (size_t)(c->end - c->at)}, &t->offset);
    c->at += length;
    t->has_offset = length > 0;
    return t->has_offset;
}

/* 9:05, 09:05:30.25, 090530 or 09.05.30.25 */
static bool take_clock(cursor *c, written_time *t)
{
    const char *start = c->at;
    if (!take_number(c, 1, 2, &t->hour))
        return false;
    const bool colons = cursor_take(c, ':');
    const bool points = !colons && cursor_take(c, '.');
    if ((!colons && c->at - start < 2) || !take_number(c, 2, 2, &t->minute))
        return false;
    bool has_seconds = cursor_at_digit(c);
    if (colons || points)
        has_seconds = cursor_take(c, colons ? ':' : '.');
    if (!has_seconds)
        return !points;
    if (!take_number(c, 2, 2, &t->second))
        return false;
    if (cursor_take(c, '.') || cursor_take(c, ','))
        return take_fraction(c, t);
    return true;
}

/* Whatever follows a date: nothing, or a time with AM or PM and an offset. */
static bool take_rest(cursor *c, written_time *t)
{
    if (c->at == c->end)
        return true;
    if (!cursor_take(c, 'T') && !take_blanks(c) && !take_any(c, "t_,-:"))
        return false;
    take_blanks(c);
    /* 2024-01-02-05:00 is a date with an offset in XML, and no time. */
    if (c->at[-1] == '-' && memchr(c->at, ':', (size_t)(c->end - c->at)))
        return false;
    if (!take_clock(c, t))
        return false;
    take_blanks(c);
    if (c->at == c->end)
        return true;
    if (!apply_meridiem(t, take_meridiem(c)))
        return false;
    take_blanks(c);
    take_offset(c, t);
    return c->at == c->end;
}

/* 093000, as in 20240102093000. The seconds are required: thirteen digits in all would be
 * milliseconds since 1970, and twelve could start with a two-digit year. */
static bool take_joined_clock(cursor *c, written_time *t)
{
    if (!take_number(c, 2, 2, &t->hour) || !take_number(c, 2, 2, &t->minute) ||
        !take_number(c, 2, 2, &t->second))
        return false;
    if (cursor_take(c, '.') && !take_fraction(c, t))
        return false;
    if (c->at < c->end)
        take_offset(c, t);
    return c->at == c->end;
}

/* What follows the year in 2024-01-02, 2024/1/2, 2024-Jan-02 or 20240102. */
static bool take_year_first(cursor *c, written_time *t)
{
    if (c->at == c->end)
        return false;
    if (cursor_at_digit(c)) {
        if (!take_number(c, 2, 2, &t->date.month) || !take_number(c, 2, 2, &t->date.day))
            return false;
        if (cursor_at_digit(c))
            return take_joined_clock(c, t);
        return take_rest(c, t);
    }
    const char separator = *c->at++;
    if (separator != '-' && separator != '/' && separator != '.' && separator != ' ')
        return false;
    if (!take_number(c, 1, 2, &t->date.month) && !take_month(c, t))
        return false;
    if (!cursor_take(c, separator) || !take_number(c, 1, 2, &t->date.day))
        return false;
    return take_rest(c, t);
}

/* 2 Jan 2024, 02-JAN-2024, 02JAN2024 or January 2, 2024, perhaps after a weekday. */
static bool take_named_month(cursor *c, written_time *t)
{
    static const char BETWEEN[] = " ,.-/";
    if (take_weekday(c))
        take_any(c, BETWEEN);
    const bool month_first = take_month(c, t);
    if (month_first)
        take_any(c, BETWEEN);
    if (!take_number(c, 1, 2, &t->date.day) || cursor_at_digit(c))
        return false;
    take_any(c, BETWEEN);
    if (!month_first && !take_month(c, t))
        return false;
    take_any(c, BETWEEN);
    return take_number(c, 4, 4, &t->date.year) && take_rest(c, t);
}

bool date_read_plain(span text, written_time *out)
{
    const cursor whole = cursor_of(text);
    cursor c = whole;
    if (take_number(&c, 4, 4, &out->date.year))
        return take_year_first(&c, out);
    c = whole;
    return take_named_month(&c, out);
}

int date_full_year(int two_digits, int pivot_year)
{
    return pivot_year + (two_digits + 100 - pivot_year % 100) % 100;
}

typedef struct {
    cursor text;
    written_time *time;
    int pivot_year;
    int meridiem;
    int day_of_year; /* negative if the pattern has none */
} pattern_reader;

static bool take_count(cursor *c, int most_digits, int64_t *out)
{
    const char *start = c->at;
    for (*out = 0; cursor_at_digit(c) && c->at - start < most_digits; c->at++)
        *out = *out * 10 + (*c->at - '0');
    return c->at > start;
}

static void set_seconds_since_1970(written_time *t, int64_t seconds)
{
    const int64_t days = calendar_divide(seconds, DAY_SECONDS);
    const int clock = (int)(seconds - days * DAY_SECONDS);
    t->date = calendar_date_of(days);
    t->hour = clock / 3600;
    t->minute = clock / 60 % 60;
    t->second = clock % 60;
    t->has_offset = true;
}

static bool take_epoch(cursor *c, written_time *t)
{
    int64_t seconds = 0;
    if (!take_count(c, MAX_EPOCH_DIGITS, &seconds))
        return false;
    set_seconds_since_1970(t, seconds);
    return true;
}

int64_t date_epoch_units(const char *pattern)
{
    if (*pattern != 'e')
        return 0;
    if (strcmp(pattern, "epoch") == 0)
        return 1;
    if (strcmp(pattern, "epoch_ms") == 0)
        return 1000;
    return strcmp(pattern, "epoch_us") == 0 ? MICROSECONDS : 0;
}

/* A number of `units` to the second, perhaps with a sign and a fraction. */
static bool read_epoch_number(cursor c, int64_t units, written_time *t)
{
    const int64_t past_year_9999 = INT64_C(253402300800);
    const bool negative = cursor_take(&c, '-');
    int64_t count = 0;
    if (!take_count(&c, MAX_EPOCH_NUMBER_DIGITS, &count) || count / units >= past_year_9999)
        return false;
    if ((cursor_take(&c, '.') && !take_fraction(&c, t)) || c.at < c.end)
        return false;
    const int64_t magnitude = count * (MICROSECONDS / units) + (t->microsecond + units / 2) / units;
    const instant when = negative ? -magnitude : magnitude;
    const int64_t seconds = calendar_divide(when, MICROSECONDS);
    set_seconds_since_1970(t, seconds);
    t->microsecond = (int)(when - seconds * MICROSECONDS);
    return true;
}

/* A number that is `packed` against another needs its leading zeros. */
static bool take_directive(pattern_reader *r, char directive, bool packed)
{
    cursor *c = &r->text;
    written_time *t = r->time;
    const int least = packed ? 2 : 1;
    switch (directive) {
    case 'Y':
        return take_number(c, 4, 4, &t->date.year);
    case 'y':
        if (!take_number(c, 2, 2, &t->date.year))
            return false;
        t->date.year = date_full_year(t->date.year, r->pivot_year);
        return true;
    case 'm':
        return take_number(c, least, 2, &t->date.month);
    case 'd':
        return take_number(c, least, 2, &t->date.day);
    case 'j':
        return take_number(c, packed ? 3 : 1, 3, &r->day_of_year);
    case 'H':
    case 'I':
        return take_number(c, least, 2, &t->hour);
    case 'M':
        return take_number(c, least, 2, &t->minute);
    case 'S':
        return take_number(c, least, 2, &t->second);
    case 'f':
        return take_fraction(c, t);
    case 'b':
        return take_month(c, t);
    case 'a':
        return take_weekday(c);
    case 'p':
        r->meridiem = take_meridiem(c);
        return r->meridiem != NO_MERIDIEM;
    case 'z':
        return take_offset(c, t);
    case 's':
        return take_epoch(c, t);
    default:
        return directive == '%' && cursor_take(c, '%');
    }
}

static bool is_numeric(const char *pattern)
{
    return pattern[0] == '%' && pattern[1] && strchr("YymdjHIMSf", pattern[1]);
}

static bool follow_pattern(pattern_reader *r, const char *pattern)
{
    bool after_number = false;
    for (const char *p = pattern; *p; p++) {
        const bool numeric = is_numeric(p);
        if (*p == '%' && p[1]) {
            p++;
            if (!take_directive(r, *p, after_number || is_numeric(p + 1)))
                return false;
        } else if (*p == ' ') {
            if (!take_blanks(&r->text) && after_number && is_numeric(p + 1))
                return false;
        } else if (!take_word(&r->text, p, 1)) {
            /* Many programs leave out a fraction that is zero. */
            if (strncmp(p + 1, "%f", 2) != 0)
                return false;
            p += 2;
        }
        after_number = numeric;
    }
    return true;
}

bool date_read_patterned(const char *pattern, int pivot_year, span text, written_time *out)
{
    const cursor whole = cursor_of(text);
    const int64_t units = date_epoch_units(pattern);
    if (units > 0)
        return read_epoch_number(whole, units, out);
    pattern_reader r = {whole, out, pivot_year ? pivot_year : DEFAULT_PIVOT_YEAR, NO_MERIDIEM, -1};
    out->date.day = 1;
    if (!follow_pattern(&r, pattern) || !apply_meridiem(out, r.meridiem))
        return false;
    if (r.day_of_year >= 0) {
        const int year = out->date.year;
        out->date = calendar_date_of(calendar_days((calendar_date){year, 1, r.day_of_year}));
        if (r.day_of_year == 0 || out->date.year != year)
            return false;
    }
    if (r.text.at == r.text.end)
        return true;
    const bool has_clock = strstr(pattern, "%H") || strstr(pattern, "%I") || strstr(pattern, "%s");
    return !has_clock && take_rest(&r.text, out);
}

/* Two digits, after at most one of `separators`. */
static bool take_field(cursor *c, const char *separators, int *out)
{
    take_one_of(c, separators);
    return take_number(c, 2, 2, out);
}

/* Reads up to `most` digits of a second's fraction, drops those past the sixth, and counts all. */
static size_t take_truncated_fraction(cursor *c, size_t most, written_time *t)
{
    size_t count = 0;
    for (int unit = MICROSECONDS / 10; count < most && cursor_at_digit(c); unit /= 10, count++)
        t->microsecond += (*c->at++ - '0') * unit;
    return count;
}

bool date_read_iso(span text, written_time *out)
{
    cursor c = cursor_of(text);
    if (!take_number(&c, 4, 4, &out->date.year) || !take_field(&c, "-", &out->date.month) ||
        !take_field(&c, "-", &out->date.day))
        return false;
    if (c.at < c.end && !take_field(&c, "T _", &out->hour))
        return false;
    if (c.at < c.end && !take_field(&c, ":", &out->minute))
        return false;
    if (c.at < c.end && !take_field(&c, ":", &out->second))
        return false;
    if (cursor_take(&c, '.'))
        take_truncated_fraction(&c, SIZE_MAX, out);
    if (!cursor_take(&c, 'Z'))
        take_word(&c, "+00", 3);
    return c.at == c.end;
}

static bool take_clock_in_name(cursor *c, date_precision precision, written_time *t)
{
    const bool has_t = take_one_of(c, "Tt");
    if (!take_field(c, has_t ? "" : "_- .", &t->hour))
        return false;
    /* Without the T, two digits alone are more likely a counter than an hour. */
    if (precision == DATE_TO_HOUR)
        return has_t;
    if (!take_field(c, ":-_.", &t->minute))
        return false;
    if (precision == DATE_TO_MINUTE)
        return true;
    if (!take_field(c, ":-_.", &t->second))
        return false;
    if (precision == DATE_TO_SECOND)
        return true;
    /* Without a point, only milliseconds, microseconds or nanoseconds are a fraction. */
    const bool has_point = cursor_take(c, '.');
    const size_t digits = take_truncated_fraction(c, 9, t);
    return digits > 0 && (has_point || digits % 3 == 0);
}

size_t date_read_in_name(span text, date_precision precision, written_time *out)
{
    cursor c = cursor_of(text);
    if (!take_number(&c, 4, 4, &out->date.year))
        return 0;
    const bool dashes = cursor_take(&c, '-');
    if (!take_number(&c, 2, 2, &out->date.month))
        return 0;
    if (dashes && !cursor_take(&c, '-'))
        return 0;
    if (!take_number(&c, 2, 2, &out->date.day))
        return 0;
    if (precision != DATE_TO_DAY && !take_clock_in_name(&c, precision, out))
        return 0;
    return (size_t)(c.at - text.data);
}

size_t date_read_month_name(span text, bool in_full, int *month)
{
    cursor c = cursor_of(text);
    for (size_t i = 0; i < COUNT_OF(MONTHS); i++) {
        const size_t length = in_full ? strlen(MONTHS[i]) : 3;
        if (take_word(&c, MONTHS[i], length)) {
            *month = (int)i + 1;
            return length;
        }
    }
    return 0;
}

instant date_instant(const written_time *t)
{
    if (!calendar_is_valid(t->date) || t->hour > 23 || t->minute > 59 || t->second > 59)
        return NO_INSTANT;
    const int64_t clock = (t->hour * INT64_C(60) + t->minute) * 60 + t->second - t->offset;
    return calendar_days(t->date) * ONE_DAY + clock * MICROSECONDS + t->microsecond;
}
