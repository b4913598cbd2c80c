/* Hands the terminal over to psql. */
#ifndef DV_CLI_COMMAND_PSQL_H
#define DV_CLI_COMMAND_PSQL_H

#include "common/base/memory.h"

/* Replaces this process, so it returns only on failure. `url` is one that db_open took. */
bool psql_start(arena *a, const char *url, dv_error *err);

#endif
