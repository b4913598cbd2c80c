/* The CSV that a workbook or a Parquet file is turned into. It has commas, double quotes and LF,
 * and it keeps what the file knew of each value:
 *
 *   1.234,"1.234",2024-03-01,true,Smith
 *
 * A number, a date and a boolean have no quotes, and are read as such whatever `decimal_mark` or a
 * type's format says. Text that could be taken for one has quotes. Its lines are counted by rows,
 * so a line break within a value starts no new one. */
#ifndef DV_STAGE_CSV_TYPED_CSV_H
#define DV_STAGE_CSV_TYPED_CSV_H

#include "common/base/text.h"

/* Without quotes, it stands for a formula that has no stored result, and rejects its row. */
#define TYPED_CSV_UNCALCULATED "=?"

void typed_csv_add_text(buffer *out, span text);
void typed_csv_add_quoted(buffer *out, span text);

/* Whether a field without quotes is a number, a date or a boolean. */
bool typed_csv_is_native(span field);

/* How many rows end in the text. */
int64_t typed_csv_count_rows(span text);

/* The length of so many rows at its start, with their line ends. */
size_t typed_csv_skip_rows(span text, int64_t rows);

#endif
