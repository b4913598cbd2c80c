/* Why a step was slow, and what would help: for history, profile and report. */
#ifndef DV_CLI_CAUSE_H
#define DV_CLI_CAUSE_H

#include "cli/session.h"

typedef struct {
    const char *step;
    const char *target; /* may be NULL */
    const char *text;   /* a phrase */
    const char *advice; /* a sentence or two */
    names triggers;     /* the user's own on that table, as the catalog has them now */
    names indexes;
} cause;

/* The step may also be parse or hash. */
bool cause_find(const session *s, const char *source_name, const step_cost *slow, cause *out,
                dv_error *err);

/* NULL gives null. */
json_t *cause_export(const cause *c);

/* "apply sat_customer". */
const char *cause_step_name(arena *a, const char *step, const char *table);

#endif
