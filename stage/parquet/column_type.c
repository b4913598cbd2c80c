#include "stage/parquet/column_type.h"

static bool take(const char **at, const char *word)
{
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

/* It is bare, or in double quotes with its own doubled. */
static const char *read_name(arena *a, const char **at)
{
    buffer name = {0};
    const bool quoted = take(at, "\"");
    while (**at && (quoted || **at != ' ')) {
        if (quoted && take(at, "\"") && **at != '"')
            break;
        buffer_add(&name, (*at)++, 1);
    }
    (void)take(at, " ");
    return buffer_finish(&name, a);
}

static bool read_scalar(arena *a, const char **at, column_type *out)
{
    const size_t length = strcspn(*at, "([,)");
    out->scalar = arena_copy_bytes(a, *at, length);
    *at += length;
    if (!take(at, "("))
        return length > 0;
    /* The arguments may have text in single quotes, as a geometry's coordinate system does. */
    for (bool in_quotes = false; **at && (in_quotes || **at != ')'); (*at)++)
        in_quotes ^= **at == '\'';
    return take(at, ")");
}

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */

static bool read_type(arena *a, const char **at, int depth, column_type *out);

static bool read_parts(arena *a, const char **at, int depth, column_type *out)
{
    do {
        column_type field = {.name = out->shape == COLUMN_STRUCT ? read_name(a, at) : NULL};
        if (!read_type(a, at, depth + 1, &field))
            return false;
        *ARENA_PUSH(a, out->parts, out->part_count) = field;
    } while (take(at, ", "));
    return take(at, ")") && (out->shape == COLUMN_STRUCT || out->part_count == 2);
}

static bool read_type(arena *a, const char **at, int depth, column_type *out)
{
    if (take(at, "STRUCT("))
        out->shape = COLUMN_STRUCT;
    else if (take(at, "MAP("))
        out->shape = COLUMN_MAP;
    if (depth > COLUMN_DEPTH_LIMIT)
        return false;
    if (!(out->shape == COLUMN_SCALAR ? read_scalar(a, at, out) : read_parts(a, at, depth, out)))
        return false;
    while (take(at, "[]") && depth++ <= COLUMN_DEPTH_LIMIT) {
        column_type *element = ARENA_NEW(a, column_type, 1);
        *element = *out;
        *out = (column_type){COLUMN_LIST, element->name, NULL, element, 1};
    }
    return depth <= COLUMN_DEPTH_LIMIT;
}

/* NOLINTEND(misc-no-recursion) */

bool column_type_parse(arena *a, const char *text, column_type *out)
{
    *out = (column_type){0};
    return read_type(a, &text, 0, out) && *text == '\0';
}
