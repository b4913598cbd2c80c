/* All that must be known of a workbook before one of its sheets can be read. */
#ifndef DV_STAGE_XLSX_WORKBOOK_H
#define DV_STAGE_XLSX_WORKBOOK_H

#include "stage/xlsx/cell_text.h"
#include "stage/xlsx/part.h"

typedef struct {
    const char *name;
    const char *part;
    bool hidden;
} worksheet;

typedef struct {
    package zip;
    worksheet *sheets; /* in the order of their tabs, without chart and macro sheets */
    size_t sheet_count;
    date_system dates;
    bool zero_is_uncalculated; /* its writer stores 0 for a formula that it has not calculated */

    number_format *styles;
    size_t style_count;

    buffer strings;     /* the shared strings, end to end */
    buffer string_ends; /* a uint32_t for each */
} workbook;

/* The zip's file stays the caller's. Free the workbook whatever this gives. */
bool workbook_read(arena *a, package zip, workbook *out, dv_error *err);
void workbook_free(workbook *w);

/* False if there is no such string. */
bool workbook_string(const workbook *w, uint32_t index, span *out);

#endif
