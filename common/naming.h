/* How headers and config names become SQL names. */
#ifndef DV_COMMON_NAMING_H
#define DV_COMMON_NAMING_H

#include "common/text.h"

/* Lower snake_case, with letters of any script kept. It never starts with an underscore, which
 * leaves those names to dvload's inner columns. Empty if the text has no letter or digit. */
const char *naming_normalise(arena *a, span text);

/* A column's name: normalised, with _src after a name of dvload's own, and within 63 bytes. It
 * gives its own results back unchanged. */
const char *naming_column(arena *a, span header);

#endif
