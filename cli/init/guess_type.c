#include "cli/init/guess_type.h"

#include <ctype.h>

#include "cli/init/format/cell.h"

enum { FIRST_PAIR = 5 };

/* From FIRST_PAIR on, each is followed by its twin with the month first. */
static const value_format FORMATS[] = {
    {.type = TYPE_INTEGER},
    {.type = TYPE_DECIMAL},
    {.type = TYPE_DATE},
    {.type = TYPE_TIMESTAMP},
    {.type = TYPE_BOOLEAN},
    {.type = TYPE_DATE, .pattern = "%d/%m/%Y"},
    {.type = TYPE_DATE, .pattern = "%m/%d/%Y"},
    {.type = TYPE_DATE, .pattern = "%d/%m/%Y or %d/%m/%y"},
    {.type = TYPE_DATE, .pattern = "%m/%d/%Y or %m/%d/%y"},
    {.type = TYPE_TIMESTAMP, .pattern = "%d/%m/%Y %H:%M"},
    {.type = TYPE_TIMESTAMP, .pattern = "%m/%d/%Y %H:%M"},
    {.type = TYPE_TIMESTAMP, .pattern = "%d/%m/%Y %H:%M:%S"},
    {.type = TYPE_TIMESTAMP, .pattern = "%m/%d/%Y %H:%M:%S"},
};

type_scratch type_scratch_new(arena *a)
{
    value_format *formats = ARENA_NEW(a, value_format, COUNT_OF(FORMATS));
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        formats[i].type = FORMATS[i].type;
        if (FORMATS[i].pattern)
            (void)value_set_pattern(a, &formats[i], FORMATS[i].pattern);
    }
    return (type_scratch){.formats = formats};
}

void type_scratch_free(type_scratch *scratch)
{
    buffer_free(&scratch->canonical);
    buffer_free(&scratch->binary);
}

/* 007 and +4930 are codes: as numbers they would lose their first character. */
static bool is_code(span v)
{
    return v.length > 1 && (v.data[0] == '0' || v.data[0] == '+') &&
           isdigit((unsigned char)v.data[1]);
}

static bool is_null_word(type_evidence *e, span value)
{
    if (value.length >= sizeof e->null_word)
        return false;
    if (!e->null_word[0] && cell_means_missing(value))
        memcpy(e->null_word, value.data, value.length);
    return strlen(e->null_word) == value.length &&
           memcmp(e->null_word, value.data, value.length) == 0;
}

static bool fits(const value_format *format, span value, bool native, type_scratch *scratch)
{
    /* The next time will not be midnight. */
    if (format->type == TYPE_DATE && native && memchr(value.data, ':', value.length))
        return false;
    /* 500.00 is an integer, but the next amount will not be. */
    if (format->type == TYPE_INTEGER && memchr(value.data, '.', value.length))
        return false;
    if ((format->type == TYPE_INTEGER || format->type == TYPE_DECIMAL) && is_code(value))
        return false;
    scratch->canonical.length = scratch->binary.length = 0;
    return !value_parse(format, value, &scratch->canonical, &scratch->binary);
}

static bool possible(const type_evidence *e, size_t format)
{
    return !(e->ruled_out & 1U << format);
}

void guess_type_add_value(type_evidence *e, span value, bool native, type_scratch *scratch)
{
    if (value.length == 0 || e->ruled_out == (1U << COUNT_OF(FORMATS)) - 1 ||
        is_null_word(e, value))
        return;
    e->filled = true;
    e->has_text |= !native;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (possible(e, i) && !fits(&scratch->formats[i], value, native, scratch))
            e->ruled_out |= 1U << i;
}

value_format guess_type(const type_evidence *e)
{
    for (size_t i = 0; e->filled && i < FIRST_PAIR; i++)
        if (possible(e, i))
            return FORMATS[i];
    for (size_t i = FIRST_PAIR; i < COUNT_OF(FORMATS); i += 2)
        if (possible(e, i) != possible(e, i + 1))
            return FORMATS[possible(e, i) ? i : i + 1];
    return (value_format){.type = TYPE_TEXT};
}
