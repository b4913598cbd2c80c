/* A source's hard rules, fitted to one batch: where each finds its values, and in which order they
 * are evaluated. Any thread may read a plan.
 *
 * A name in an expression is, in this order: a column that another rule derives, a column of the
 * file, or a value of the batch. So "derive.email = lower(email)" reads the file's column, and the
 * other rules read the derived one. */
#ifndef DV_STAGE_RULES_RULE_PLAN_H
#define DV_STAGE_RULES_RULE_PLAN_H

#include "common/db/sql.h"
#include "stage/stage_types.h"

typedef enum {
    INPUT_COLUMN,  /* `index` is its place among the layout's columns */
    INPUT_DERIVED, /* `index` is the step that derives it */
    INPUT_ABSENT,  /* an optional column that the file lacks */
    INPUT_EXTRACT_DTS,
    INPUT_FILE_NAME,
    INPUT_FILE_PART,
} input_origin;

typedef struct {
    const char *name;
    value_type type;
    input_origin origin;
    size_t index;
} rule_input;

typedef struct {
    const hard_rule *rule;
    size_t *inputs; /* indexes into the plan's, which the steps share */
    size_t input_count;
    size_t column;       /* of the layout, for a derive */
    value_format format; /* in which the server spells that column's values */
} rule_step;

typedef struct {
    rule_input *inputs;
    size_t input_count;
    rule_step *steps; /* each after those that it reads */
    size_t step_count;
} rule_plan;

/* `l` is NULL where the header is not known. Then every name counts as a column of the file. */
rule_plan *rule_plan_make(arena *a, const source *s, const layout *l);

/* DV_BAD_INPUT if a rule reads file_part, and the name of one of several parts does not show it. */
bool rule_plan_check_parts(arena *a, const rule_plan *plan, const stage_request *request,
                           dv_error *err);

/* The value of one of the last three origins, as text; NULL for a file that is no part. */
const char *rule_plan_batch_value(arena *a, const stage_request *request, size_t part,
                                  input_origin origin);

/* All such values that the rules read. Equal records give equal rows only where this is equal. */
const char *rule_plan_batch_values(arena *a, const rule_plan *plan, const stage_request *request,
                                   size_t part);

/* Binds {inputs} to the step's names with their SQL types, and {expression} in parentheses. */
sql *rule_plan_bind(arena *a, const rule_plan *plan, const rule_step *step);

#endif
