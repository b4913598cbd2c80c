#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utf8proc.h>
#include <xxhash.h>

void names_add(arena *a, names *list, const char *name)
{
    *ARENA_PUSH(a, list->items, list->count) = name;
}

void names_add_new(arena *a, names *list, const char *name)
{
    if (!names_have(*list, name))
        names_add(a, list, name);
}

size_t names_find(names list, const char *name)
{
    for (size_t i = 0; i < list.count; i++)
        if (text_equal(list.items[i], name))
            return i;
    return NOT_FOUND;
}

bool names_have(names list, const char *name)
{
    return names_find(list, name) != NOT_FOUND;
}

bool names_equal(names x, names y)
{
    if (x.count != y.count)
        return false;
    for (size_t i = 0; i < x.count; i++)
        if (!text_equal(x.items[i], y.items[i]))
            return false;
    return true;
}

names names_union(arena *a, names x, names y)
{
    names both = {0};
    for (size_t i = 0; i < x.count; i++)
        names_add_new(a, &both, x.items[i]);
    for (size_t i = 0; i < y.count; i++)
        names_add_new(a, &both, y.items[i]);
    return both;
}

names names_without(arena *a, names x, names y)
{
    names rest = {0};
    for (size_t i = 0; i < x.count; i++)
        if (!names_have(y, x.items[i]))
            names_add(a, &rest, x.items[i]);
    return rest;
}

names names_copy(arena *a, names list)
{
    names copy = {0};
    for (size_t i = 0; i < list.count; i++)
        names_add(a, &copy, arena_copy(a, list.items[i]));
    return copy;
}

char *names_join(arena *a, names list, const char *separator)
{
    buffer joined = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? separator : "", list.items[i]);
    return buffer_finish(&joined, a);
}

bool text_equal(const char *x, const char *y)
{
    return x && y ? strcmp(x, y) == 0 : x == y;
}

size_t text_valid_length(const char *bytes, size_t length)
{
    const uint64_t ones = 0x0101010101010101;
    size_t at = 0;
    while (at < length) {
        /* Eight bytes at a time while none is NUL or above ASCII. */
        uint64_t word = 0;
        if (length - at >= sizeof word) {
            memcpy(&word, bytes + at, sizeof word);
            const uint64_t special = ((word - ones) | word) & (ones << 7);
            if (special == 0) {
                at += sizeof word;
                continue;
            }
            while ((signed char)bytes[at] > 0)
                at++;
        }
        utf8proc_int32_t letter = 0;
        const utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)bytes + at,
                                                       (utf8proc_ssize_t)(length - at), &letter);
        if (size <= 0 || letter == 0)
            break;
        at += (size_t)size;
    }
    return at;
}

void text_repair(char *bytes, size_t length)
{
    for (size_t at = 0; (at += text_valid_length(bytes + at, length - at)) < length; at++)
        bytes[at] = '?';
}

void text_hex(const uint8_t *bytes, size_t length, char *out)
{
    static const char DIGITS[] = "0123456789abcdef";
    for (size_t i = 0; i < length; i++) {
        out[2 * i] = DIGITS[bytes[i] >> 4];
        out[2 * i + 1] = DIGITS[bytes[i] & 15];
    }
    out[2 * length] = '\0';
}

char *text_random(arena *a)
{
    uint64_t number = 0;
    arc4random_buf(&number, sizeof number);
    return arena_printf(a, "%016" PRIx64, number);
}

char *text_digest(arena *a, const char *text)
{
    return arena_printf(a, "%016" PRIx64, XXH3_64bits(text, strlen(text)));
}

char *text_number(arena *a, int64_t number)
{
    return arena_printf(a, "%" PRId64, number);
}

size_t text_edit_distance(const char *x, const char *y)
{
    enum { LONGEST = 63 };
    const size_t x_length = strnlen(x, LONGEST);
    const size_t y_length = strnlen(y, LONGEST);
    /* The last three rows of the table of distances between all beginnings of the two words. */
    size_t rows[3][LONGEST + 1] = {0};
    for (size_t i = 0; i <= x_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        for (size_t j = 0; j <= y_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            size_t best = MIN(above[j], row[j - 1]) + 1;
            best = MIN(best, above[j - 1] + (x[i - 1] != y[j - 1]));
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                best = MIN(best, rows[(i + 1) % 3][j - 2] + 1);
            row[j] = best;
        }
    }
    return rows[x_length % 3][y_length];
}
