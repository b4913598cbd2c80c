/* Picks the member of a zip or tar that a source reads. */
#ifndef DV_STAGE_FORMAT_MEMBER_H
#define DV_STAGE_FORMAT_MEMBER_H

#include "stage/format/format.h"

/* The index of the one member that `wanted` matches, or with NULL of the only one. Else NOT_FOUND,
 * with an error that lists them. `name` is the container's, for messages. */
size_t member_choose(arena *a, const reader_options *options, const char *wanted, const char *name,
                     names members, dv_error *err);

#endif
