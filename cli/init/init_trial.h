/* Reads the samples to their ends as a load would, and counts what becomes of their rows. */
#ifndef DV_CLI_INIT_INIT_TRIAL_H
#define DV_CLI_INIT_INIT_TRIAL_H

#include "cli/init/init_pass.h"

typedef struct {
    size_t rows; /* that would load */
    size_t rejects;
    const char *first_reject; /* its place and its reason */

    /* Among the rejects. */
    size_t short_rows;
    size_t long_rows;
    size_t stray_quotes; /* rows with text after a closing quote */
    size_t totals;

    size_t quoted;              /* rows that would load and have a quote */
    const init_sample *empty;   /* one without rows, which as a full extract is held */
    size_t ends_in_totals;      /* samples */
    const init_sample *misread; /* one where the reader took another line for the header */
    dv_error fault;             /* the first that would hold a whole sample */
} init_trial;

/* The reader looks for the header by the columns that the model's source names. With `guided`, it
 * is told each sample's header instead. */
bool init_try(arena *a, const model *m, const init_sample *samples, size_t count, bool guided,
              init_trial *out, dv_error *err);

#endif
