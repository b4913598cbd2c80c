/* From what a workbook stores for a cell to the text that is staged. */
#ifndef DV_STAGE_XLSX_CELL_TEXT_H
#define DV_STAGE_XLSX_CELL_TEXT_H

#include "common/base/text.h"
#include "stage/xlsx/number_format.h"

typedef enum { DATES_FROM_1900, DATES_FROM_1904 } date_system;

/* Appends a number, or the date, time or duration that it stands for. False, with nothing appended,
 * if `stored` is no number. */
bool cell_text_number(buffer *out, span stored, number_format shows, date_system dates);

/* Appends a cell that is stored in ISO 8601, in the same form. False if it is no date and time. */
bool cell_text_iso(buffer *out, span stored, number_format shows);

/* Turns each escape such as _x000D_ from `start` on into its character. */
void cell_text_unescape(buffer *text, size_t start);

#endif
