/* The trial that diff, explain and profile share. */
#ifndef DV_CLI_REHEARSAL_H
#define DV_CLI_REHEARSAL_H

#include "cli/session.h"
#include "vault/trial.h"

/* Tries the batch that the session's source and --batch choose, and says so if there is none. A
 * batch that would be held is reported on standard error; if that kept it from being applied, the
 * exit status is EXIT_HELD. */
bool rehearse(session *s, trial_options options, trial_result *out, dv_error *err);

#endif
