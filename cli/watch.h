/* Tells the user what the warehouse's observer hears, and keeps it for the result. */
#ifndef DV_CLI_WATCH_H
#define DV_CLI_WATCH_H

#include <jansson.h>

#include "common/warehouse.h"

typedef struct watch watch;

/* With `json`, nothing goes to standard output. */
watch *watch_new(arena *a, bool json);
void watch_free(watch *w);
observer *watch_observer(watch *w);

/* Between these, progress is shown. With `log`, batches are reported as they settle, and lines that
 * do not go to a terminal carry the time. */
void watch_start(watch *w, const warehouse *target_warehouse, bool log);
void watch_stop(watch *w);

/* A message on standard error, and a line of the result. */
void watch_note(watch *w, const char *text);
void watch_line(watch *w, const char *text);

names watch_notes(const watch *w);

/* A new array of the batches that have settled, each as it last was. */
json_t *watch_batches(const watch *w);

/* On a terminal, the table of what changed in each target. */
void watch_print_totals(const watch *w);

#endif
