/* Finds PostgreSQL's programs, and runs them cut off from this process: in their own session, with
 * none of our descriptors or PG* variables, and never as root. */
#ifndef DV_CLI_SERVER_SERVER_PROGRAM_H
#define DV_CLI_SERVER_SERVER_PROGRAM_H

#include "cli/server/server_home.h"

/* The home's pg/ as the programs see it. */
#define SERVER_PG "/proc/self/fd/3"

typedef struct {
    const server_home *home; /* whose `alive` lock each program shares until it ends */
    const char *bindir;
    uid_t uid;
    gid_t gid;
} server_programs;

/* Chooses the account, and the binaries: of the data's version if there are data. */
bool server_programs_find(arena *a, const server_home *home, server_programs *out, dv_error *err);

/* `argv` ends with NULL; a name without a slash is one of PostgreSQL's. Waits for the end and
 * gives what was written. NULL on failure. */
const char *server_programs_run(arena *a, const server_programs *p, const char *const *argv,
                                const char *input, dv_error *err);

/* Leaves the program running, no child of ours, writing to `log`. */
bool server_programs_launch(arena *a, const server_programs *p, const char *const *argv, int log,
                            dv_error *err);

/* The last lines of a file, from `start` on. */
const char *server_programs_output(arena *a, int file, off_t start);

#endif
