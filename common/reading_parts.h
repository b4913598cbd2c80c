/* What the reading*.c files share. An empty value stands for a key that is not set. */
#ifndef DV_COMMON_READING_PARTS_H
#define DV_COMMON_READING_PARTS_H

#include "common/reading.h"

/* reading.c */

/* NULL if the list lacks the key; reading_value then gives an empty text. */
key_value *reading_find(key_values list, const char *key);
const char *reading_value(key_values list, const char *key);
void reading_put(arena *a, key_values *list, const char *key, const char *value);

const char *reading_line(arena *a, key_value line);

/* The source's settings, in their canonical spelling. */
key_values reading_describe(arena *a, const source *s);

/* The value that each key must have for `s` to read the batch as its `settings` say. Keys that do
 * not matter to this batch are left out. */
key_values reading_needs(arena *a, const source *s, const batch *b);

/* Whether a batch that needs `x` may be read with `y`. */
bool reading_same(const char *key, const char *x, const char *y);

/* The first of `needs` that `given` does not meet, or NULL. */
const key_value *reading_unmet(key_values needs, key_values given);

/* reading_query.c */

/* Without comments, final semicolons and needless blanks. */
const char *reading_query(arena *a, const char *query);

/* Whether they differ in no more than blanks and the case of words. */
bool reading_same_query(const char *x, const char *y);

/* reading_sections.c */

/* A batch, and what it takes to read it as it was. */
typedef struct {
    const batch *batch;
    key_values needs;
    key_values given; /* today, at its date */
    bool differs;
    bool fails; /* it differs and is replayed */
} reading;

/* Two batches of one extract date that need different values of a key. */
typedef struct {
    const batch *one;
    const batch *other;
    const char *key;
} reading_clash;

typedef struct {
    buffer text;
    names replaced; /* the titles that the config has already */
    reading_clash clash;
} reading_advice;

/* Adds the sections for one source, whose batches come by rising date. False after a clash. */
bool reading_sections(arena *a, const source *s, const reading *list, size_t count,
                      reading_advice *out);

#endif
