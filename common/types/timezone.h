/* From wall-clock time in a named zone to UTC, on any thread and whatever the process's TZ. */
#ifndef DV_COMMON_TYPES_TIMEZONE_H
#define DV_COMMON_TYPES_TIMEZONE_H

#include "common/base/text.h"

typedef struct timezone_rules timezone_rules;

/* An IANA name, or an offset east of Greenwich such as +02:00. NULL if it is neither. It sets TZ
 * for a moment, so no other thread may run. */
const timezone_rules *timezone_load(arena *a, const char *name);

const char *timezone_name(const timezone_rules *zone);

/* Seconds east of UTC at a wall-clock time, given as seconds since 1970. As in PostgreSQL, a time
 * that the clocks skip has the offset before the change, and one that they repeat the one after. */
int32_t timezone_offset(const timezone_rules *zone, int64_t local_seconds);

#endif
