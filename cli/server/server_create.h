/* Makes the private server's data folder, with the warehouse and settings that fit the machine. */
#ifndef DV_CLI_SERVER_SERVER_CREATE_H
#define DV_CLI_SERVER_SERVER_CREATE_H

#include "cli/server/server_program.h"

/* pg/data appears complete and durable, or not at all. */
bool server_create(arena *a, const server_programs *p, dv_error *err);

#endif
