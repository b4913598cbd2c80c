/* What the value*.c files share. Each parser gets a text that is neither empty nor has blanks
 * around it, answers as value_parse does, and appends nothing unless it succeeds. */
#ifndef DV_COMMON_TYPES_VALUE_PARTS_H
#define DV_COMMON_TYPES_VALUE_PARTS_H

#include "common/base/cursor.h"
#include "common/time/date_parser.h"
#include "common/types/value.h"

const char *value_parse_integer(char mark, span text, buffer *canonical, buffer *binary);
const char *value_parse_decimal(char mark, span text, buffer *canonical, buffer *binary);
const char *value_parse_time(const value_format *format, span text, buffer *canonical,
                             buffer *binary);

/* Appends the low `bytes` of a number, most significant first. */
static inline void value_put(buffer *binary, int64_t number, size_t bytes)
{
    unsigned char *out = (unsigned char *)buffer_reserve(binary, bytes);
    for (size_t i = 0; i < bytes; i++)
        out[i] = (unsigned char)((uint64_t)number >> 8 * (bytes - 1 - i));
    binary->length += bytes;
}

/* value_pattern.c: as value_set_pattern, for a date or timestamp. */
const char *value_time_pattern(arena *a, const char *text, value_format *format);

#endif
