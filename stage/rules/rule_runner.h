/* Has the server evaluate a plan's rules for the rows of one chunk. For one thread and one file.
 *
 *   rule_runner_start, rule_runner_add for each row, rule_runner_run
 *   then for each row rule_runner_derive and rule_runner_judge */
#ifndef DV_STAGE_RULES_RULE_RUNNER_H
#define DV_STAGE_RULES_RULE_RUNNER_H

#include "stage/rules/rule_plan.h"

typedef struct rule_runner rule_runner;

rule_runner *rule_runner_new(const rule_plan *plan, const stage_request *request, size_t part);
void rule_runner_free(rule_runner *r);

/* Forgets the chunk before. `capacity` is the number of records in this one. */
void rule_runner_start(rule_runner *r, size_t capacity);

/* A column of a row: its text, and what value_parse made of it if it has a type. */
typedef struct {
    span text;
    span binary;
    bool is_unfit;
} rule_operand;

/* `columns` are in the layout's order; only those that the plan reads count. */
void rule_runner_add(rule_runner *r, size_t record_number, const rule_operand *columns);

/* The connection must be the same at each call, and not be in a COPY. */
bool rule_runner_run(rule_runner *r, db *conn, dv_error *err);

/* Puts the record's derived values into `values`, and marks in `unknown` those that could not be
 * derived. */
void rule_runner_derive(const rule_runner *r, size_t record_number, span *values, bool *unknown);

typedef enum { RULES_PASSED, RULES_FILTERED, RULES_REJECTED } rules_verdict;

/* For a rejected row it appends to `reason`. A rule that reads a value which does not fit its type
 * is passed over, since the row is rejected for that value. */
rules_verdict rule_runner_judge(const rule_runner *r, size_t record_number, bool is_delete,
                                buffer *reason);

#endif
