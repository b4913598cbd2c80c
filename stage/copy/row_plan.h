/* Where each key, payload, type and constant finds its columns. Any thread may read a plan. */
#ifndef DV_STAGE_COPY_ROW_PLAN_H
#define DV_STAGE_COPY_ROW_PLAN_H

#include "stage/rules/rule_plan.h"

/* Indexes into the layout's columns; NOT_FOUND for one that is absent. */
typedef struct {
    size_t *columns;
    bool *exact;
    size_t count;
} column_list;

typedef struct {
    const char *name;
    const value_format *format;
    size_t column;
    bool is_derived;
    bool feeds_rule;
} typed_plan;

typedef struct {
    size_t column;
    span value;
    column_list beside;
} constant_plan;

typedef struct {
    const stage_request *request;
    const source *source;
    const rule_plan *rules;
    hash_settings settings;
    size_t hash_bytes;
    stage_depth depth;
    bool with_part;
    names columns;            /* the layout's */
    size_t width;             /* of the layout's columns */
    size_t delivered;         /* the first of those, which the file has */
    constant_plan *constants; /* the source's */
    column_list *lists;       /* the keys, then the payloads */
    size_t list_count;
    size_t longest_list;
    typed_plan *typed; /* those that are not absent */
    size_t typed_count;
    column_list order_by;
    bool dates_versions; /* the first of those is the valid_from of a dimension's versions */
    size_t delete_column;
} row_plan;

/* `rules` is NULL if there are none to evaluate. */
const row_plan *row_plan_make(arena *a, const stage_request *request, const layout *l,
                              const rule_plan *rules);

#endif
