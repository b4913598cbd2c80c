/* Works through a work list, and stages each batch while the one before it loads. */
#ifndef DV_VAULT_RUN_SCHEDULER_H
#define DV_VAULT_RUN_SCHEDULER_H

#include "vault/run/command.h"
#include "vault/run/work_list.h"

/* A source that is stopped, held, or fails, stays there while the others go on; a failure is
 * returned at the end. `date` dates what is fetched, or is NO_INSTANT for now. */
bool scheduler_work(command *c, arena *a, work_list list, run_mode mode, instant date,
                    dv_error *err);

#endif
