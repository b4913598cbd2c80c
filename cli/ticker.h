/* A thread that shows how far a load has come: as a bar on a terminal, as an occasional line
 * elsewhere, and in dvload.runs for `status` in another process. */
#ifndef DV_CLI_TICKER_H
#define DV_CLI_TICKER_H

#include "common/warehouse.h"

typedef struct ticker ticker;

/* NULL if no thread could start; every function below takes that. */
ticker *ticker_start(const warehouse *w, const progress *counters);
void ticker_stop(ticker *t);

/* What is being done from now on, for the run with this id, or 0. If that is to read files of
 * `bytes` in all, the counters say how far it is. */
void ticker_announce(ticker *t, int64_t run_id, const char *activity, int64_t bytes);

/* Between these two the bar is off the screen, so that lines can be printed. */
void ticker_hide(ticker *t);
void ticker_show(ticker *t);

#endif
