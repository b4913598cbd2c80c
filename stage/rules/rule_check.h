/* Has the server check the expressions of hard rules. Call these outside a transaction. */
#ifndef DV_STAGE_RULES_RULE_CHECK_H
#define DV_STAGE_RULES_RULE_CHECK_H

#include "stage/rules/rule_plan.h"

/* DV_USAGE, with the line, if a rule of the model is not valid SQL for its columns' types, or could
 * give another answer at a replay. */
bool rule_check_model(db *conn, const model *m, dv_error *err);

/* The plan for a file with this layout. DV_BAD_INPUT if it lacks a column that a rule reads. */
const rule_plan *rule_check_layout(db *conn, arena *a, const source *s, const layout *l,
                                   dv_error *err);

#endif
