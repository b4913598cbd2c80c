/* How headers and config names become SQL names. */
#ifndef DV_COMMON_MODEL_IDENTIFIER_H
#define DV_COMMON_MODEL_IDENTIFIER_H

#include "common/base/text.h"

/* PostgreSQL cuts a longer identifier. */
enum { IDENTIFIER_MAX_BYTES = 63 };

/* Lower snake_case, with letters of any script kept. It never starts with an underscore, which
 * leaves those names to dvload's auxiliary columns. Empty if the text has no letter or digit. */
const char *identifier_normalise(arena *a, span text);

/* A column's name: normalised, with _src after a name of dvload's own, and within 63 bytes. It
 * gives its own results back unchanged. */
const char *identifier_column(arena *a, span header);

/* What a column is called whose header is a name of dvload's own. */
const char *identifier_set_apart(arena *a, const char *name);

/* The name that identifier_set_apart would turn into this one, or NULL. */
const char *identifier_before_set_apart(arena *a, const char *column);

/* The choice that a mistyped name most likely means, or NULL if none is near. */
const char *identifier_nearest(const char *name, names choices);

/* A copy in byte order, and a quick search of one. */
names identifier_sorted(arena *a, names list);
bool identifier_among(names sorted, const char *name);

/* The column for the hash key of a target or role of this name. */
const char *identifier_hash_key(arena *a, const char *name);

#endif
