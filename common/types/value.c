#include "common/types/value.h"

#include <strings.h>

#include "common/base/blank.h"
#include "common/types/value_parts.h"

static const struct {
    const char *name;
    const char *sql;
} TYPES[] = {
    [TYPE_TEXT] = {"text", "character varying"},
    [TYPE_INTEGER] = {"integer", "bigint"},
    [TYPE_DECIMAL] = {"decimal", "numeric"},
    [TYPE_DATE] = {"date", "date"},
    [TYPE_TIMESTAMP] = {"timestamp", "timestamp with time zone"},
    [TYPE_BOOLEAN] = {"boolean", "boolean"},
};

const char *value_type_name(value_type type)
{
    return TYPES[type].name;
}

const char *value_sql_type(value_type type)
{
    return TYPES[type].sql;
}

static bool is_word(span text, const char *word, size_t length)
{
    return text.length == length && strncasecmp(text.data, word, length) == 0;
}

/* `pair` is "yes-word/no-word". */
static bool match_pair(const char *pair, span text, bool *truth)
{
    const size_t length = strcspn(pair, "/");
    const char *no = pair + length + (pair[length] == '/');
    *truth = is_word(text, pair, length);
    return *truth || is_word(text, no, strlen(no));
}

static const char *parse_boolean(const char *pattern, span text, buffer *canonical, buffer *binary)
{
    static const char *const PAIRS[] = {"true/false", "t/f", "1/0", "y/n", "yes/no", "on/off"};
    bool truth = false;
    bool known = pattern && match_pair(pattern, text, &truth);
    for (size_t i = 0; !pattern && !known && i < COUNT_OF(PAIRS); i++)
        known = match_pair(PAIRS[i], text, &truth);
    if (!known)
        return pattern ? "is not a boolean in the declared format"
                       : "is not a boolean; give other words as a format, as in boolean ja/nein";
    buffer_add_text(canonical, truth ? "true" : "false");
    value_put(binary, truth, 1);
    return NULL;
}

static const char *boolean_pattern(arena *a, const char *text, const char **pattern)
{
    const char *slash = strchr(text, '/');
    int length = slash ? (int)(slash - text) : 0;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    const char *no = slash ? slash + 1 + strspn(slash + 1, " ") : "";
    if (length == 0 || !*no || strchr(no, '/') ||
        is_word((span){text, (size_t)length}, no, strlen(no)))
        return "is not two words with a slash between them, as in ja/nein";
    *pattern = arena_printf(a, "%.*s/%s", length, text, no);
    return NULL;
}

const char *value_set_pattern(arena *a, value_format *format, const char *text)
{
    if (format->type == TYPE_BOOLEAN)
        return boolean_pattern(a, text, &format->pattern);
    if (format->type == TYPE_DATE || format->type == TYPE_TIMESTAMP)
        return value_time_pattern(a, text, format);
    return "has no use: only a date, timestamp or boolean takes one; for numbers see decimal_mark";
}

const char *value_parse(const value_format *format, span text, buffer *canonical, buffer *binary)
{
    if (format->type == TYPE_TEXT) {
        buffer_add(canonical, text.data, text.length);
        buffer_add(binary, text.data, text.length);
        return NULL;
    }
    text = blank_trim(text);
    if (text.length == 0)
        return NULL;
    switch (format->type) {
    case TYPE_INTEGER:
        return value_parse_integer(format->decimal_mark, text, canonical, binary);
    case TYPE_DECIMAL:
        return value_parse_decimal(format->decimal_mark, text, canonical, binary);
    case TYPE_BOOLEAN:
        return parse_boolean(format->pattern, text, canonical, binary);
    default:
        return value_parse_time(format, text, canonical, binary);
    }
}

const char *value_parse_native(const value_format *format, span text, buffer *canonical,
                               buffer *binary)
{
    const bool is_date =
        text.length >= strlen("2024-03-01") && text.data[4] == '-' && text.data[7] == '-';
    const bool is_boolean = text.length > 0 && (text.data[0] == 't' || text.data[0] == 'f');
    value_format plain = *format;
    plain.decimal_mark = '.';
    if (is_date || is_boolean)
        plain.pattern = NULL;
    return value_parse(&plain, text, canonical, binary);
}

const char *value_canonical_sql(arena *a, value_type type, const char *expression)
{
    switch (type) {
    case TYPE_DECIMAL:
        return arena_printf(a, "trim_scale(%s)::text", expression);
    case TYPE_DATE:
        return arena_printf(a, "to_char((%s)::timestamp, 'YYYY-MM-DD')", expression);
    case TYPE_TIMESTAMP:
        return arena_printf(
            a,
            "(rtrim(rtrim(to_char((%s) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US'), '0'), '.')"
            " || CASE WHEN (%s) < '0001-01-01 00:00+00' THEN '+00 BC' ELSE '+00' END)",
            expression, expression);
    default:
        return arena_printf(a, "(%s)::text", expression);
    }
}
