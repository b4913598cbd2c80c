/* One sheet of an XLSX workbook as typed CSV (see stage/csv/typed_csv.h).
 *
 *   part.c       the zip's XML files, streamed
 *   workbook.c   its sheets, date system, styles and shared strings, which alone stay in memory
 *   this file    which sheet to read
 *   sheet.c      rows and cells; cell_text.c and number_format.c give each value its text
 *
 * Faults of the workbook are DV_BAD_INPUT, and name it. */
#ifndef DV_STAGE_XLSX_XLSX_H
#define DV_STAGE_XLSX_XLSX_H

#include "stage/format/formats.h"

/* Unless the source has `sheet`, exactly one visible sheet must have data. */
extern const table_ops XLSX_TABLE;

#endif
