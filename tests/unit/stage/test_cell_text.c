#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "stage/xlsx/cell_text.h"

static const char *text_of(const char *stored, const char *code, date_system dates)
{
    static char text[512];
    buffer out = {0};
    const span value = {stored, strlen(stored)};
    const number_format shows = number_format_of_code(code);
    const bool ok = strchr(stored, 'T') ? cell_text_iso(&out, value, shows)
                                        : cell_text_number(&out, value, shows, dates);
    (void)snprintf(text, sizeof text, "%.*s", (int)out.length, ok ? out.data : "");
    buffer_free(&out);
    return text;
}

static void test_formats_tell_dates_from_numbers(void **state)
{
    (void)state;
    static const struct {
        number_format shows;
        const char *codes[12];
    } CASES[] = {
        {SHOWS_NUMBER,
         {"General", "[Red]General", "0.00E+00", "#,##0 \"days\"", "\"yd\"", "\\d\\m", "0.0 m", "@",
          "[Magenta][$-F800]0", "_(* #,##0_);[Red]d", "# ?/?", ""}},
        {SHOWS_DATE,
         {"yyyy-mm-dd", "D.M.YY;@", "mmm", "mm", "[$-411]ggge\"年\"m\"月\"", "[$-x-sysdate]dddd",
          "\"0\"yyyy", "TT.MM.JJJJ", "aaa"}},
        {SHOWS_TIME, {"h:mm", "mm:ss.000", "hh:mm:ss,00", "[$-409]h AM/PM", "h\"d\""}},
        {SHOWS_DATE_AND_TIME, {"m/d/yy h:mm", "yyyy-mm-dd\\Thh:mm:ss.000"}},
        {SHOWS_DURATION, {"[h]:mm", "[Blue][mm]:ss", "[ss].00", "[HH]"}},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        for (size_t n = 0; n < COUNT_OF(CASES[i].codes) && CASES[i].codes[n]; n++)
            if (number_format_of_code(CASES[i].codes[n]) != CASES[i].shows)
                fail_msg("format %s", CASES[i].codes[n]);
}

static void test_values_have_one_text(void **state)
{
    (void)state;
    static const char *const CASES[][3] = {
        {"1.50", "0", "1.5"},
        {"-0", "0", "0"},
        {"0.30000000000000004", "0", "0.30000000000000004"},
        {"0.100000000000000005551", "0", "0.1"},
        {"9.9999999999999995E-8", "0", "0.0000001"},
        {"-1E+21", "0", "-1000000000000000000000"},
        {"12345678901234567891", "0", "12345678901234567891"},
        {"NaN", "0", ""},
        {"0x10", "0", ""},
        {"0", "d", "1900-01-00"},
        {"1", "d", "1900-01-01"},
        {"59", "d", "1900-02-28"},
        {"60", "d", "1900-02-29"},
        {"61", "d", "1900-03-01"},
        {"45352.5", "d", "2024-03-01T12:00:00"},
        {"45352.99999999999", "d h", "2024-03-02T00:00:00"},
        {"2958465.9999999995", "d", "9999-12-31T23:59:59.999"},
        {"2958466", "d", "2958466"},
        {"-1", "d", "-1"},
        {"0", "h", "00:00:00"},
        {"0.75", "d h", "18:00:00"},
        {"-0.0625", "[h]", "PT-1H-30M-0S"},
        {"2024-03-01T08:29:59.9999999", "d", "2024-03-01T08:30:00"},
        {"2024-03-01T08:30:00Z", "d", "2024-03-01T08:30:00Z"},
        {"1899-12-31T08:30:00", "h", "08:30:00"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(text_of(CASES[i][0], CASES[i][1], DATES_FROM_1900), CASES[i][2]);
    assert_string_equal(text_of("0", "d", DATES_FROM_1904), "1904-01-01");
    assert_string_equal(text_of("60", "d", DATES_FROM_1904), "1904-03-01");
}

/* Excel stores 17 digits of what was typed with at most 15. */
static void test_numbers_come_back_as_typed(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 5000; i++) {
        char typed[64];
        char stored[64];
        (void)snprintf(typed, sizeof typed, "%ld.%0*ld%ld", nrand48(seed) % 10000000,
                       1 + (int)(nrand48(seed) % 7), nrand48(seed) % 10, 1 + nrand48(seed) % 9);
        (void)snprintf(stored, sizeof stored, "%.17G", strtod(typed, NULL));
        assert_string_equal(text_of(stored, "0", DATES_FROM_1900), typed);

        const double any = ldexp(erand48(seed) - 0.5, (int)(nrand48(seed) % 400) - 200);
        (void)snprintf(stored, sizeof stored, "%.17G", any);
        assert_true(strtod(text_of(stored, "0", DATES_FROM_1900), NULL) == any);
    }
}

static void test_escapes_become_characters(void **state)
{
    (void)state;
    buffer text = {0};
    buffer_add_text(&text, "_x0041_|_x0009__xD83D__xDE00__xD83D_ _x005f_x0041_ _x00G1_ _x004");
    cell_text_unescape(&text, 1);
    buffer_add(&text, "", 1);
    assert_string_equal(text.data, "_x0041_|\t😀_xD83D_ _x0041_ _x00G1_ _x004");
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_formats_tell_dates_from_numbers),
        cmocka_unit_test(test_values_have_one_text),
        cmocka_unit_test(test_numbers_come_back_as_typed),
        cmocka_unit_test(test_escapes_become_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
