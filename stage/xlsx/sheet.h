/* Streams one sheet as typed CSV (see stage/csv/typed_csv.h), with one record for each row. */
#ifndef DV_STAGE_XLSX_SHEET_H
#define DV_STAGE_XLSX_SHEET_H

#include "stage/io/byte_source.h"
#include "stage/xlsx/workbook.h"

typedef struct sheet sheet;

/* The last column in which one of the first rows has a value; 0 for a sheet without data. */
bool sheet_measure(const workbook *w, const worksheet *which, size_t *width, dv_error *err);

/* A row that has a value gets at least `width` fields. NULL on failure. A workbook can have one
 * open sheet at a time. */
sheet *sheet_open(const workbook *w, const worksheet *which, size_t width, dv_error *err);
byte_source sheet_bytes(sheet *s);
void sheet_close(sheet *s);

#endif
