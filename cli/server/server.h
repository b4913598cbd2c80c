/* The private PostgreSQL under .dvload/ beside the config, on a socket that only its owner can
 * reach. */
#ifndef DV_CLI_SERVER_SERVER_H
#define DV_CLI_SERVER_SERVER_H

#include "common/model/model.h"

typedef struct {
    bool exists;
    bool running;
    bool started; /* by this call */
    const char *directory;
    const char *url; /* NULL unless it runs; has no password */
} server_state;

bool server_status(arena *a, const model *m, server_state *out, dv_error *err);

/* Creates and starts it as far as needed, also after a crash, and leaves it running. */
bool server_start(arena *a, const model *m, server_state *out, dv_error *err);
bool server_stop(arena *a, const model *m, server_state *out, dv_error *err);

#endif
