#include <time.h>

#include "common/time/calendar.h"
#include "tests/support/model_support.h"

/* A text and its canonical form, or after ! a word of the reason for refusing it. */
typedef const char *const example[2];

static void check(const char *type, const char *keys, const example *examples, size_t count)
{
    const model *m = parsed(
        arena_printf(a, "[source s]\nfiles = s\nextract = full\ntype.x = %s\n%s", type, keys));
    for (size_t i = 0; i < count; i++) {
        buffer canonical = {0};
        buffer binary = {0};
        const char *fault =
            value_parse(&m->sources->types->format, span_of(examples[i][0]), &canonical, &binary);
        assert_int_equal(canonical.length > 0, binary.length > 0);
        buffer_free(&binary);
        const char *got = buffer_finish(&canonical, a);
        const char *expected = examples[i][1];
        if (*expected == '!' ? !fault || !strstr(fault, expected + 1) || *got
                             : fault || strcmp(got, expected) != 0)
            fail_msg("%s \"%s\" gave \"%s\"", type, examples[i][0], fault ? fault : got);
    }
}

#define CHECK(type, keys, ...)                                                                     \
    check(type, keys, (example[]){__VA_ARGS__}, COUNT_OF(((example[]){__VA_ARGS__})))

static void integers(void **state)
{
    (void)state;
    CHECK("integer", "", {" +007\t", "7"}, {"-0", "0"}, {"12-", "-12"}, {" ", ""},
          {"9223372036854775807", "9223372036854775807"}, {"9223372036854775808", "!too large"},
          {"-9223372036854775808", "-9223372036854775808"}, {"18446744073709551617", "!too large"},
          {"1.5", "!integer"}, {"1e3", "!integer"}, {"-", "!integer"}, {"-1-", "!integer"},
          {"1 000", "!decimal_mark"}, {"1,213", "!decimal_mark"}, {"1200.0", "1200"},
          {"-0.00", "0"}, {"10.01", "!integer"}, {"1.000", "!decimal_mark"}, {"(12)", "-12"},
          {"\u22127", "-7"});
    CHECK("integer", "decimal_mark = ,", {"1.213", "1213"}, {"1'000'000", "1000000"},
          {"1,213", "!integer"}, {"1.000,000", "1000"}, {"1.21", "!three"});
}

static void decimals(void **state)
{
    (void)state;
    CHECK("decimal", "", {"1.50", "1.5"}, {".5", "0.5"}, {"5.", "5"}, {".0000", "0"}, {"-0.0", "0"},
          {"1e5", "100000"}, {"1.25E-3", "0.00125"}, {"12.30-", "-12.3"}, {"100", "100"},
          {"1,213", "!decimal_mark"}, {"1.2,3", "!not a decimal"}, {"NaN", "!decimal"},
          {".", "!decimal"}, {"e5", "!decimal"}, {"1e", "!decimal"}, {"1e99999999999", "!exponent"},
          {"$5", "!decimal"}, {"(0.75)", "-0.75"}, {"(-1)", "!decimal"}, {"()", "!decimal"},
          {"1)", "!decimal"});
    CHECK("decimal", "decimal_mark = .", {"1,213", "1213"}, {"-1,234,567.80", "-1234567.8"},
          {"1,21", "!three"}, {"1234,567", "!three"}, {"0,123", "!three"}, {",123", "!three"},
          {"1,234 567", "!three"}, {"1.234,5", "!three"});
    CHECK("decimal", "decimal_mark = comma", {"1,213", "1.213"}, {"1.234,50", "1234.5"},
          {"1\u202F234,5", "1234.5"}, {"1.5", "!decimal_mark"});
}

static void booleans(void **state)
{
    (void)state;
    CHECK("boolean", "", {"TRUE", "true"}, {"n", "false"}, {" 1", "true"}, {"Off", "false"},
          {"2", "!boolean"}, {"tru", "!boolean"});
    CHECK("boolean ja / nein", "", {"JA", "true"}, {"nein", "false"}, {"yes", "!format"});
}

static void plain_dates(void **state)
{
    (void)state;
    static const char *const SPELLINGS[] = {
        "2024-02-09",
        "20240209",
        "2024/2/9",
        "2024.02.09",
        "9 Feb 2024",
        "09-FEB-2024",
        "09FEB2024",
        "February 9, 2024",
        "2024-Feb-09",
        "Fri, 09 Feb 2024",
        "2024-02-09T00:00:00Z",
        "2024-02-09 12:00:00.000 AM",
    };
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++)
        CHECK("date", "timezone = Asia/Tokyo", {SPELLINGS[i], "2024-02-09"});
    CHECK("date", "", {"13/01/2024", "!format"}, {"01.02.24", "!day-first"},
          {"01022024", "!calendar"}, {"2023-02-29", "!calendar"}, {"0000-00-00", "!calendar"},
          {"09-FEB-24", "!format"}, {"2024-02-09 10:00", "!timestamp"}, {"2024-02", "!date"},
          {"2024-02/09", "!date"}, {"Feb 2024", "!date"}, {"45000", "!date"});
}

static void plain_timestamps(void **state)
{
    (void)state;
    CHECK("timestamp", "", {"2024-02-09", "2024-02-09 00:00:00+00"},
          {"2024-02-09T10:20:30.500Z", "2024-02-09 10:20:30.5+00"},
          {"2024-02-09 01:00+05:30", "2024-02-08 19:30:00+00"},
          {"2024-02-09 01:00:00 -0100", "2024-02-09 02:00:00+00"},
          {"20240209T102030", "2024-02-09 10:20:30+00"},
          {"20240209102030", "2024-02-09 10:20:30+00"},
          {"2024-02-09-10.20.30.000001", "2024-02-09 10:20:30.000001+00"},
          {"Feb  9 2024  1:05PM", "2024-02-09 13:05:00+00"},
          {"2024-02-09 10:20:30.1234567", "2024-02-09 10:20:30.123457+00"},
          {"2024-02-29 24:00:00", "2024-03-01 00:00:00+00"}, {"2024-02-09 25:00", "!time of day"},
          {"2024-02-09 13:00 PM", "!timestamp"}, {"2024-02-09 10:00 CET", "!timestamp"},
          {"2024-02-09-05:00", "!timestamp"}, {"1707474030", "!format epoch"},
          {"1701010101", "!format epoch"}, {"2/9/2024 10:00", "!day-first"});
}

static void patterns(void **state)
{
    (void)state;
    CHECK("date %d/%m/%Y", "", {"1/2/2024", "2024-02-01"}, {"01/02/2024 0:00", "2024-02-01"},
          {"01/02/24", "!format"}, {"01/13/2024", "!calendar"}, {"2024-02-01", "!format"});
    CHECK("date %d%m%Y", "", {"01112024", "2024-11-01"}, {"1112024", "!format"});
    CHECK("date dd-mon-yy", "", {"01-FEB-68", "2068-02-01"}, {"01-Feb-69", "1969-02-01"});
    CHECK("date %Y%j", "", {"2024366", "2024-12-31"}, {"2023366", "!format"});
    CHECK("timestamp MM/DD/YYYY hh:mm:ss.SSS AM", "",
          {"2/9/2024 12:05:01.25 am", "2024-02-09 00:05:01.25+00"},
          {"2/9/2024 1:05:01 PM", "2024-02-09 13:05:01+00"});
    CHECK("timestamp %FT%T%z", "timezone = +09:00",
          {"2024-02-09T10:00:00+0100", "2024-02-09 09:00:00+00"});
    CHECK("timestamp %FT%TZ", "timezone = +09:00",
          {"2024-02-09T10:00:00Z", "2024-02-09 10:00:00+00"});
    CHECK("timestamp %s", "timezone = +09:00", {"1707474030", "2024-02-09 10:20:30+00"});
}

static void the_first_format_that_fits_counts(void **state)
{
    (void)state;
    CHECK("date %m/%d/%Y or %m/%d/%y", "", {"02/17/2026", "2026-02-17"}, {"02/18/26", "2026-02-18"},
          {"19.02.2026", "!after \"or\""});
    CHECK("date MM/DD/YY  OR  MM/DD/YYYY or %F", "", {"02/17/2026", "2026-02-17"},
          {"2026-02-19", "2026-02-19"});
    CHECK("date %d/%m/%Y or %m/%d/%Y", "", {"03/02/2026", "2026-02-03"},
          {"02/17/2026", "2026-02-17"}, {"13/13/2026", "!calendar"});
    CHECK("timestamp %F %T%z or epoch_ms or %F", "timezone = +01:00",
          {"1000", "1970-01-01 00:00:01+00"}, {"2026-02-19", "2026-02-18 23:00:00+00"});
}

static void epoch_numbers(void **state)
{
    (void)state;
    CHECK("timestamp epoch", "timezone = +09:00", {"1772366400", "2026-03-01 12:00:00+00"},
          {"1772366400.25", "2026-03-01 12:00:00.25+00"}, {"0", "1970-01-01 00:00:00+00"},
          {"-0.5", "1969-12-31 23:59:59.5+00"}, {"253402300799", "9999-12-31 23:59:59+00"},
          {"253402300800", "!format"}, {"-99999999999", "!calendar"},
          {"1772366400250", "!epoch_ms"}, {"1.7e9", "!format"}, {"-", "!format"},
          {"1.", "!format"});
    CHECK("timestamp epoch_ms", "", {"1772366400250", "2026-03-01 12:00:00.25+00"},
          {"1772366400250.075", "2026-03-01 12:00:00.250075+00"},
          {"-1", "1969-12-31 23:59:59.999+00"}, {"1772366400250075", "!epoch_us"});
    CHECK("timestamp EPOCH_US", "", {"1772366400250075", "2026-03-01 12:00:00.250075+00"},
          {"1772366400250075000", "!format"}, {"999999999999999999", "!format"});
    CHECK("date epoch", "", {"86400", "1970-01-02"}, {"86401", "!time of day"});
    CHECK("timestamp %s", "", {"1772366400250", "!epoch_ms"});
}

static void two_digits_count_from_the_pivot_year(void **state)
{
    (void)state;
    CHECK("date %d.%m.%y", "pivot_year = 1930", {"1.6.29", "2029-06-01"}, {"1.6.30", "1930-06-01"},
          {"29.2.00", "2000-02-29"});
    CHECK("date %d.%m.%y", "pivot_year = 1900", {"1.6.99", "1999-06-01"}, {"29.2.00", "!calendar"});
    CHECK("date %d.%m.%Y or %d.%m.%y", "pivot_year = 2000", {"1.6.99", "2099-06-01"},
          {"1.6.1999", "1999-06-01"});
}

static void an_open_end_stays_in_9999(void **state)
{
    (void)state;
    static const char LAST[] = "9999-12-31 23:59:59.999999+00";
    CHECK("timestamp", "", {"9999-12-31 23:59:59.9999999", LAST},
          {"9999-12-31-24.00.00.000000", LAST}, {"9999-12-31 23:59:60", LAST},
          {"9998-12-31 23:59:59.9999999", "9999-01-01 00:00:00+00"});
}

static void zones_ignore_the_process(void **state)
{
    (void)state;
    setenv("TZ", "Asia/Tokyo", 1);
    CHECK("timestamp", "timezone = Europe/Berlin", {"2024-03-31 02:30", "2024-03-31 01:30:00+00"},
          {"2024-10-27 02:30", "2024-10-27 01:30:00+00"},
          {"2024-07-01 12:00Z", "2024-07-01 12:00:00+00"},
          {"0001-01-01", "0001-12-31 23:06:32+00 BC"});
    CHECK("timestamp", "timezone = -03:30", {"9999-12-31 23:00", "10000-01-01 02:30:00+00"});
    assert_string_equal(getenv("TZ"), "Asia/Tokyo");
}

static void the_calendar_agrees_with_libc(void **state)
{
    (void)state;
    for (int64_t days = -719528; days < 2933000; days += 1 + below(20)) {
        const time_t seconds = days * DAY_SECONDS;
        struct tm t;
        gmtime_r(&seconds, &t);
        const calendar_date date = calendar_date_of(days);
        assert_true(date.year == t.tm_year + 1900 && date.month == t.tm_mon + 1 &&
                    date.day == t.tm_mday && calendar_days(date) == days);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers),
        cmocka_unit_test(decimals),
        cmocka_unit_test(booleans),
        cmocka_unit_test(plain_dates),
        cmocka_unit_test(plain_timestamps),
        cmocka_unit_test(patterns),
        cmocka_unit_test(the_first_format_that_fits_counts),
        cmocka_unit_test(epoch_numbers),
        cmocka_unit_test(two_digits_count_from_the_pivot_year),
        cmocka_unit_test(an_open_end_stays_in_9999),
        cmocka_unit_test(zones_ignore_the_process),
        cmocka_unit_test(the_calendar_agrees_with_libc),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
