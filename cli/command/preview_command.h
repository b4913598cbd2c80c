/* The preview that diff, explain and profile share. */
#ifndef DV_CLI_COMMAND_PREVIEW_COMMAND_H
#define DV_CLI_COMMAND_PREVIEW_COMMAND_H

#include "cli/session.h"
#include "vault/preview/preview.h"

/* Tries the batch that the session's source and --batch choose, and says so if there is none. A
 * batch that would be held is reported on standard error; if that kept it from being applied, the
 * exit status is EXIT_HELD. */
bool preview_command_run(session *s, preview_options options, preview_result *out, dv_error *err);

#endif
