#include "common/time/calendar.h"

enum { DAYS_FROM_YEAR_0_TO_1970 = 719528, DAYS_IN_400_YEARS = 146097 };

bool calendar_is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static int days_before_month(int year, int month)
{
    static const int DAYS[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return DAYS[month - 1] + (month > 2 && calendar_is_leap(year));
}

static int64_t year_start(int year)
{
    const int leap_years = (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
    return INT64_C(365) * year + leap_years - DAYS_FROM_YEAR_0_TO_1970;
}

bool calendar_is_valid(calendar_date date)
{
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= days_before_month(date.year, date.month + 1) -
                           days_before_month(date.year, date.month);
}

int64_t calendar_days(calendar_date date)
{
    return year_start(date.year) + days_before_month(date.year, date.month) + date.day - 1;
}

calendar_date calendar_date_of(int64_t days)
{
    int year = (int)((days + DAYS_FROM_YEAR_0_TO_1970) * 400 / DAYS_IN_400_YEARS) + 1;
    while (year_start(year) > days)
        year--;
    const int day = (int)(days - year_start(year));
    int month = day / 32 + 1;
    if (days_before_month(year, month + 1) <= day)
        month++;
    return (calendar_date){year, month, day - days_before_month(year, month) + 1};
}
