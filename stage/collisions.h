/* Headers that give one name, such as "Change" and "Change %". For heading.c. */
#ifndef DV_STAGE_COLLISIONS_H
#define DV_STAGE_COLLISIONS_H

#include "stage/reader.h"

/* Two such headers that may have changed places, and the columns that they have become. */
typedef struct {
    const char *first; /* NULL if there are none */
    const char *second;
    const char *first_column;
    const char *second_column;
} collision;

/* Makes the names in `header` unique. A label that header.<column> spells is that column. Of the
 * others, the second with a name gets _2, the third _3, and so on. */
collision collisions_resolve(arena *a, const file_format *format, names labels, names *header);

/* DV_BAD_INPUT, for a header on `line`. */
bool collisions_refuse(collision doubt, const char *file_name, int64_t line, dv_error *err);

#endif
