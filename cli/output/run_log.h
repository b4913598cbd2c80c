/* Tells the user what the warehouse's observer hears, and keeps it for the result. */
#ifndef DV_CLI_OUTPUT_RUN_LOG_H
#define DV_CLI_OUTPUT_RUN_LOG_H

#include <jansson.h>

#include "common/ledger/warehouse.h"

typedef struct run_log run_log;

/* With `json`, nothing goes to standard output. */
run_log *run_log_new(arena *a, bool json);
void run_log_free(run_log *w);
observer *run_log_observer(run_log *w);

/* Between these, progress is shown. With `log`, batches are reported as they settle, and lines that
 * do not go to a terminal carry the time. */
void run_log_start(run_log *w, const warehouse *target_warehouse, bool log);
void run_log_stop(run_log *w);

/* A message on standard error, and a line of the result. */
void run_log_note(run_log *w, const char *text);
void run_log_line(run_log *w, const char *text);

names run_log_notes(const run_log *w);

/* A new array of the batches that have settled, each as it last was. */
json_t *run_log_batches(const run_log *w);

/* On a terminal, the table of what changed in each target. */
void run_log_print_totals(const run_log *w);

#endif
