/* What the read_settings*.c files share. An empty value stands for a key that is not set. */
#ifndef DV_COMMON_SETTINGS_READ_SETTINGS_PARTS_H
#define DV_COMMON_SETTINGS_READ_SETTINGS_PARTS_H

#include "common/settings/read_settings.h"

/* read_settings.c */

/* NULL if the list lacks the key; read_settings_value then gives an empty text. */
key_value *read_settings_find(key_values list, const char *key);
const char *read_settings_value(key_values list, const char *key);
void read_settings_put(arena *a, key_values *list, const char *key, const char *value);

const char *read_settings_line(arena *a, key_value line);

/* The source's settings, in their canonical spelling. */
key_values read_settings_describe(arena *a, const source *s);

/* The value that each key must have for `s` to read the batch as its `settings` say. Keys that do
 * not matter to this batch are left out. */
key_values read_settings_needs(arena *a, const source *s, const batch *b);

/* Whether a batch that needs `x` may be read with `y`. */
bool read_settings_same(const char *key, const char *x, const char *y);

/* The first of `needs` that `given` does not meet, or NULL. */
const key_value *read_settings_unmet(key_values needs, key_values given);

/* read_settings_query.c */

/* Without comments, final semicolons and needless blanks. */
const char *read_settings_query(arena *a, const char *query);

/* Whether they differ in no more than blanks and the case of words. */
bool read_settings_same_query(const char *x, const char *y);

/* read_settings_sections.c */

/* A batch, and what it takes to read it as it was. */
typedef struct {
    const batch *batch;
    key_values needs;
    key_values given; /* today, at its date */
    bool differs;
    bool fails; /* it differs and is replayed */
} batch_needs;

/* Two batches of one extract date that need different values of a key. */
typedef struct {
    const batch *one;
    const batch *other;
    const char *key;
} read_settings_clash;

typedef struct {
    buffer text;
    names replaced; /* the titles that the config has already */
    read_settings_clash clash;
} read_settings_advice;

/* Adds the sections for one source, whose batches come by rising date. False after a clash. */
bool read_settings_sections(arena *a, const source *s, const batch_needs *list, size_t count,
                            read_settings_advice *out);

#endif
