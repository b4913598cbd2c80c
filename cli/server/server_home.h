/* The private server's folder, and the way to its socket.
 *
 *   .dvload/server/   the user's own and closed to all others, which is what guards the socket
 *       turn          locked by the one dvload that is starting or stopping the server
 *       alive         locked for as long as any PostgreSQL process works on the folder
 *       log
 *       shortcut      names a link in /tmp, where libpq cannot use the socket's real path
 *       pg/           the socket and data/. It belongs to the account that PostgreSQL runs as
 *
 * PostgreSQL reaches pg/ through an inherited descriptor. So it needs no right to the folders
 * above, and their names and depth do not matter to it. */
#ifndef DV_CLI_SERVER_SERVER_HOME_H
#define DV_CLI_SERVER_SERVER_HOME_H

#include <sys/types.h>

#include "common/base/memory.h"

#define SERVER_PORT "5432"
#define SERVER_SOCKET ".s.PGSQL." SERVER_PORT
#define SERVER_WAREHOUSE "warehouse" /* the database, and the ordinary role that owns it */

typedef struct {
    const char *path;
    int folder; /* -1 if there is none */
    int pg;     /* likewise */
    int alive;  /* -1 unless this process holds that lock */
} server_home;

/* Close the result also after a failure. */
bool server_home_open(arena *a, const char *config_folder, bool create, server_home *out,
                      dv_error *err);
void server_home_close(server_home *home);

/* The start of a small file under pg/; empty if there is none. */
const char *server_home_read(arena *a, const server_home *home, const char *name);

/* Whether a server listens on the socket. `*pid` is 0 if it runs in another container. */
bool server_home_answers(const server_home *home, pid_t *pid);

/* A URL that no PG* variable of this process can redirect. NULL on failure. */
const char *server_home_url(arena *a, const server_home *home, dv_error *err);

void server_home_remove_shortcut(arena *a, const server_home *home);

#endif
