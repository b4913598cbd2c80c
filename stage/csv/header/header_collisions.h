/* Headers that give one name, such as "Change" and "Change %". */
#ifndef DV_STAGE_CSV_HEADER_HEADER_COLLISIONS_H
#define DV_STAGE_CSV_HEADER_HEADER_COLLISIONS_H

#include "stage/csv/dialect.h"

/* The name of each label, before aliases. A label that header.<column> spells is that column. Of
 * the others, the second with a name gets _2, the third _3, and so on. */
names header_collisions_name(arena *a, const file_format *format, names labels);

/* For each label: its text as header.<column> takes it, if a label that is spelled otherwise gives
 * the same name, and else an empty text. */
names header_collisions_rivals(arena *a, names labels);

/* DV_BAD_INPUT if those numbers would give a column to another label than in the file before. */
bool header_collisions_check(arena *a, const reader_options *options, names labels, dv_error *err);

#endif
