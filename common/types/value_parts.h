/* What the value*.c files share. Each parser gets a text that is neither empty nor has blanks
 * around it, answers as value_parse does, and appends nothing unless it succeeds. */
#ifndef DV_COMMON_TYPES_VALUE_PARTS_H
#define DV_COMMON_TYPES_VALUE_PARTS_H

#include "common/base/calendar.h"
#include "common/types/value.h"

const char *value_parse_integer(char mark, span text, buffer *canonical, buffer *binary);
const char *value_parse_decimal(char mark, span text, buffer *canonical, buffer *binary);
const char *value_parse_time(const value_format *format, span text, buffer *canonical,
                             buffer *binary);

/* The part of a text that is still to be read. */
typedef struct {
    const char *at;
    const char *end;
} cursor;

static inline bool cursor_take(cursor *c, char expected)
{
    const bool there = c->at < c->end && *c->at == expected;
    c->at += there;
    return there;
}

static inline bool cursor_at_digit(const cursor *c)
{
    return c->at < c->end && *c->at >= '0' && *c->at <= '9';
}

/* Appends the low `bytes` of a number, most significant first. */
static inline void value_put(buffer *binary, int64_t number, size_t bytes)
{
    unsigned char *out = (unsigned char *)buffer_reserve(binary, bytes);
    for (size_t i = 0; i < bytes; i++)
        out[i] = (unsigned char)((uint64_t)number >> 8 * (bytes - 1 - i));
    binary->length += bytes;
}

/* A date and time as they are written, before any check of their ranges. */
typedef struct {
    calendar_date date;
    int hour;
    int minute;
    int second;
    int microsecond;
    bool has_offset;
    int32_t offset;
} written_time;

/* value_spelling.c: whether the whole text is a time in an unambiguous spelling, or by a pattern.
 */
bool value_read_plain_time(span text, written_time *out);
bool value_read_patterned_time(const char *pattern, int pivot_year, span text, written_time *out);

/* How many units of an epoch format make a second; 0 for any other pattern. */
int64_t value_epoch_units(const char *pattern);

/* value_pattern.c: as value_set_pattern, for a date or timestamp. */
const char *value_time_pattern(arena *a, const char *text, value_format *format);

#endif
