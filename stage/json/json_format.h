/* The format of JSON Lines and JSON arrays.
 *
 *   open        splitter -> columns, from the first rows or from all; then it starts again
 *   next_chunk  splitter, which finds the rows
 *   decode      row: yajl; then `trim` and the `null` words
 *
 * With guess_columns the text is read once. A decoder that meets a key without a column notes it,
 * and the next call of next_chunk or finish fails with CAUSE_MORE_COLUMNS. */
#ifndef DV_STAGE_JSON_JSON_FORMAT_H
#define DV_STAGE_JSON_JSON_FORMAT_H

#include "stage/format/format.h"

extern const format_ops JSON_FORMAT;

#endif
