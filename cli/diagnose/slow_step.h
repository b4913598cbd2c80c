/* Why a step was slow, and what would help: for history, profile and report. */
#ifndef DV_CLI_DIAGNOSE_SLOW_STEP_H
#define DV_CLI_DIAGNOSE_SLOW_STEP_H

#include "cli/session.h"

typedef struct {
    const char *step;
    const char *target; /* may be NULL */
    const char *text;   /* a phrase */
    const char *advice; /* a sentence or two */
    names triggers;     /* the user's own on that table, as the catalog has them now */
    names indexes;
} slow_step;

/* The step may also be parse or hash. */
bool slow_step_find(const session *s, const char *source_name, const step_cost *slow,
                    slow_step *out, dv_error *err);

/* NULL gives null. */
json_t *slow_step_export(const slow_step *c);

/* "apply sat_customer". */
const char *slow_step_label(arena *a, const char *step, const char *table);

#endif
