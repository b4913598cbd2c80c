/* Reads the JSON of PostgreSQL's EXPLAIN. */
#ifndef DV_CLI_DIAGNOSE_EXPLAIN_PLAN_H
#define DV_CLI_DIAGNOSE_EXPLAIN_PLAN_H

#include <jansson.h>

#include "common/base/text.h"

typedef struct {
    names lines;  /* one for each node, indented */
    names spills; /* the nodes that ran out of memory and used the disk */
} explain_plan;

explain_plan explain_plan_read(arena *a, json_t *plan);

#endif
