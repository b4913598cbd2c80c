/* The setting that would let a rejected record load, as words to follow the reason: "; set ...".
 * Each function gives an empty text if none fits. For fields.c. */
#ifndef DV_STAGE_CSV_FORMAT_HINTS_H
#define DV_STAGE_CSV_FORMAT_HINTS_H

#include "stage/csv/dialect.h"

const char *format_hint_for_quotes(const dialect *d, const record *r);

/* `count` is the number of its fields, which is not that of the columns. */
const char *format_hint_for_count(const dialect *d, const record *r, size_t count);

#endif
