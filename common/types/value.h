/* Typed values: from a file's text to the canonical text that is hashed and the binary that COPY
 * takes. */
#ifndef DV_COMMON_TYPES_VALUE_H
#define DV_COMMON_TYPES_VALUE_H

#include "common/base/text.h"
#include "common/types/timezone.h"

typedef enum {
    TYPE_TEXT,
    TYPE_INTEGER,
    TYPE_DECIMAL,
    TYPE_DATE,
    TYPE_TIMESTAMP,
    TYPE_BOOLEAN,
} value_type;

typedef struct {
    value_type type;
    const char *pattern;        /* NULL: any spelling that is unambiguous */
    names alternatives;         /* of a date or timestamp: the pattern's parts between "or" */
    int pivot_year;             /* the first year that two digits can mean; 0 for the default */
    char decimal_mark;          /* 0 if unset */
    const timezone_rules *zone; /* for times without an offset; NULL is UTC */
} value_format;

/* Checks a format as the config gives it and sets the pattern, in which DD/MM/YYYY has become
 * %d/%m/%Y. Returns NULL, or what is wrong as a constant phrase that follows the format. */
const char *value_set_pattern(arena *a, value_format *format, const char *text);

/* Appends the canonical text to `canonical` and PostgreSQL's binary form, without its length, to
 * `binary`. A blank text appends nothing and is NULL. Returns NULL, or why the text does not fit,
 * as a constant phrase that follows it: "is not a date". Any thread may call it. */
const char *value_parse(const value_format *format, span text, buffer *canonical, buffer *binary);

/* The same for a number, a date or a boolean that a file holds as such. Its text has a decimal
 * point, is ISO 8601, or is true or false, whatever the format says. A number still follows a
 * pattern, such as %Y%m%d or 1/2. */
const char *value_parse_native(const value_format *format, span text, buffer *canonical,
                               buffer *binary);

/* As in the config (integer), and in SQL as format_type writes it (bigint, character varying). */
const char *value_type_name(value_type type);
const char *value_sql_type(value_type type);

/* SQL for the canonical text of a stored value, equal to what value_parse gives. */
const char *value_canonical_sql(arena *a, value_type type, const char *expression);

#endif
