/* A thread that shows how far a load has come: as a bar on a terminal, as an occasional line
 * elsewhere, and in dvload.runs for `status` in another process. */
#ifndef DV_CLI_OUTPUT_PROGRESS_BAR_H
#define DV_CLI_OUTPUT_PROGRESS_BAR_H

#include "common/ledger/warehouse.h"

typedef struct progress_bar progress_bar;

/* NULL if no thread could start; every function below takes that. */
progress_bar *progress_bar_start(const warehouse *w, const progress *counters);
void progress_bar_stop(progress_bar *t);

/* What is being done from now on, for the run with this id, or 0. If that is to read files of
 * `bytes` in all, the counters say how far it is. */
void progress_bar_announce(progress_bar *t, int64_t run_id, const char *activity, int64_t bytes);

/* Between these two the bar is off the screen, so that lines can be printed. */
void progress_bar_hide(progress_bar *t);
void progress_bar_show(progress_bar *t);

#endif
