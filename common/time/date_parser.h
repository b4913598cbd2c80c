/* Reads dates and times: in a file's values, in a file's name, and as dvload writes them itself.
 *
 * The readers only split a text into fields, in a written_time that starts at {0}. They do not
 * check that such a day exists. strptime is no use here: it depends on the locale, has no
 * fractions, and reads "1112024" by %d%m%Y although that is ambiguous. */
#ifndef DV_COMMON_TIME_DATE_PARSER_H
#define DV_COMMON_TIME_DATE_PARSER_H

#include "common/base/text.h"
#include "common/time/calendar.h"

/* The first year that two digits can mean, unless the config sets pivot_year. */
enum { DEFAULT_PIVOT_YEAR = 1969 };

typedef struct {
    calendar_date date;
    int hour;
    int minute;
    int second;
    int microsecond;
    bool has_offset;
    int32_t offset; /* seconds east of UTC */
} written_time;

/* The fields as a time in UTC, or NO_INSTANT if there is no such day or time of day. */
instant date_instant(const written_time *t);

/* Whether the whole text is a time in an unambiguous spelling, such as 2024/1/2 or 2 Jan 2024. */
bool date_read_plain(span text, written_time *out);

/* Whether the whole text follows a pattern such as %d.%m.%Y or epoch_ms. A pivot_year of 0 is the
 * default. */
bool date_read_patterned(const char *pattern, int pivot_year, span text, written_time *out);

/* Whether the whole text is YYYY-MM-DD or YYYYMMDD, with an optional time in UTC. */
bool date_read_iso(span text, written_time *out);

/* How many units of an epoch pattern make a second; 0 for any other pattern. */
int64_t date_epoch_units(const char *pattern);

/* The year that two digits stand for. */
int date_full_year(int two_digits, int pivot_year);

/* The readers below look at the start of a text, and return the bytes that they read, or 0. */

typedef enum {
    DATE_TO_FRACTION,
    DATE_TO_SECOND,
    DATE_TO_MINUTE,
    DATE_TO_HOUR,
    DATE_TO_DAY,
} date_precision;

/* A date inside a file's name, such as 20240102_0930 or 2024-01-02T09-30-00.250. Only the rest of
 * the name shows where the date ends, so the caller tries each precision. */
size_t date_read_in_name(span text, date_precision precision, written_time *out);

/* An English month's name in any case, in full or by its first three letters. January is 1. */
size_t date_read_month_name(span text, bool in_full, int *month);

/* Z, UTC or GMT, an offset such as +2, +0200 or -03:30, or both. */
size_t date_read_offset(span text, int32_t *seconds);

#endif
