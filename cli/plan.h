/* Reads the JSON of PostgreSQL's EXPLAIN. */
#ifndef DV_CLI_PLAN_H
#define DV_CLI_PLAN_H

#include <jansson.h>

#include "common/text.h"

typedef struct {
    names lines;  /* one for each node, indented */
    names spills; /* the nodes that ran out of memory and used the disk */
} plan_digest;

plan_digest plan_read(arena *a, json_t *plan);

#endif
