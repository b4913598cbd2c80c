/* What a cell's number format says about its value. A workbook stores a date as a number of days,
 * and only the format tells it from any other number. */
#ifndef DV_STAGE_XLSX_NUMBER_FORMAT_H
#define DV_STAGE_XLSX_NUMBER_FORMAT_H

#include <stdint.h>

typedef enum {
    SHOWS_NUMBER,
    SHOWS_DATE,
    SHOWS_TIME,
    SHOWS_DATE_AND_TIME,
    SHOWS_DURATION, /* as [h]:mm, whose hours go past 24 */
} number_format;

/* Of a format that the workbook does not spell out. */
number_format number_format_built_in(uint32_t id);

/* Of a code such as `[$-407]d. mmmm yyyy;@` or `#,##0 "days"`. */
number_format number_format_of_code(const char *code);

#endif
