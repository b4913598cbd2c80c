/* Rows in the text format of COPY: tabs between the values, \N for NULL, and backslash escapes. */
#ifndef DV_VAULT_BASELINE_COPY_TEXT_H
#define DV_VAULT_BASELINE_COPY_TEXT_H

#include "common/base/text.h"

/* Appends the row and its line end. */
void copy_text_add_row(buffer *out, const span *row, size_t count);

/* Splits a line, without its end, and takes the escapes out in place. False unless it has `count`
 * values. */
bool copy_text_split(char *line, size_t length, span *row, size_t count);

#endif
