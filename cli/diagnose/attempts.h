/* Each time that a run worked on a batch, and whether that took unusually long. */
#ifndef DV_CLI_DIAGNOSE_ATTEMPTS_H
#define DV_CLI_DIAGNOSE_ATTEMPTS_H

#include "cli/diagnose/slow_step.h"
#include "common/ledger/ledger_query.h"

typedef struct {
    int64_t run_id;
    int64_t batch_id;
    const char *source;
    const char *status;
    instant extract_dts;
    instant ended_at;
    int64_t rows;
    double seconds;
    step_cost slowest;    /* with name, target and seconds; the name may be NULL */
    double usual_seconds; /* below 0 if there is too little to compare it with */
    bool slow;
    step_costs steps; /* these two if it is slow, or if its batch was asked for */
    const slow_step *cause;
} attempt;

typedef struct {
    attempt *items; /* the newest first */
    size_t count;
} attempts;

bool attempts_find(const session *s, const attempt_filter *filter, attempts *out, dv_error *err);

/* "took 3.0 s, usually 20 ms". */
const char *attempts_slowness(arena *a, const attempt *one);

#endif
