/* Refuses the queries on the stage through which a key or its values cannot be followed. */
#ifndef DV_STAGE_ERASE_QUERY_CHECK_H
#define DV_STAGE_ERASE_QUERY_CHECK_H

#include "stage/erase/key_sites.h"

/* Of the queries that read or give the key: those that read `input`, or with NULL all. */
bool query_check(arena *a, const key_sites *sites, const char *input, dv_error *err);

#endif
