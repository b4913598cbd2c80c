/* The format of delimited and fixed-width text.
 *
 *   open        decoder (to UTF-8) -> header, which works out the dialect from the first lines
 *   next_chunk  decoder -> splitter, which finds the records -> trailer, which holds back the last
 *   decode      fields: libcsv or the widths, non-data rows, `trim` and the `null` words
 *   finish      trailer */
#ifndef DV_STAGE_CSV_CSV_FORMAT_H
#define DV_STAGE_CSV_CSV_FORMAT_H

#include "stage/csv/dialect.h"

extern const format_ops CSV_FORMAT;

/* Of a file that CSV_FORMAT has opened. */
const dialect *csv_format_dialect(const void *file);

#endif
