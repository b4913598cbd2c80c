/* Strings, lists of them, and pieces of larger texts. */
#ifndef DV_COMMON_BASE_TEXT_H
#define DV_COMMON_BASE_TEXT_H

#include <stdint.h>

#include "common/base/memory.h"

/* One value of a row. `data` is NULL for SQL's NULL, and is not NUL-terminated. */
typedef struct {
    const char *data;
    size_t length;
} span;

/* An empty buffer gives NULL. */
static inline span buffer_span(const buffer *b)
{
    return b->length > 0 ? (span){b->data, b->length} : (span){0};
}

/* Borrowed strings. Start it at {0} and grow it only with the functions below. Growing a copy
 * would overwrite what the original adds later, so take names_union of it first. */
typedef struct {
    const char **items;
    size_t count;
} names;

#define NOT_FOUND SIZE_MAX

void names_add(arena *a, names *list, const char *name);
void names_add_new(arena *a, names *list, const char *name); /* unless it is there */
size_t names_find(names list, const char *name);
bool names_have(names list, const char *name);
bool names_equal(names x, names y);
names names_union(arena *a, names x, names y);
names names_without(arena *a, names x, names y);
names names_copy(arena *a, names list); /* with its strings */
char *names_join(arena *a, names list, const char *separator);

/* NULL equals only NULL. */
bool text_equal(const char *x, const char *y);

/* How many bytes must be added, dropped, changed or swapped with a neighbour to turn one word into
 * the other. Only the first 63 bytes of each count. */
size_t text_edit_distance(const char *x, const char *y);

/* How many leading bytes are UTF-8 that PostgreSQL accepts, which rules out NUL. */
size_t text_valid_length(const char *bytes, size_t length);

/* Overwrites each byte that PostgreSQL would not accept with a question mark. */
void text_repair(char *bytes, size_t length);

/* Lower-case hex; `out` takes 2 * length + 1 bytes. */
void text_hex(const uint8_t *bytes, size_t length, char *out);

/* 16 hex digits: at random, and as a digest of a text that is the same in every release. */
char *text_random(arena *a);
char *text_digest(arena *a, const char *text);

char *text_number(arena *a, int64_t number);

#endif
