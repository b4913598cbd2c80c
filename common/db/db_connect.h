/* Makes libpq's connection for common/db/db_session.c, and keeps secrets out of its errors. */
#ifndef DV_COMMON_DB_DB_CONNECT_H
#define DV_COMMON_DB_DB_CONNECT_H

#include <libpq-fe.h>
#include <stdint.h>

#include "common/base/error.h"

/* Each end gives up on the other after two minutes without an answer from its host. */
#define DB_KEEPALIVE_IDLE "60"
#define DB_KEEPALIVE_INTERVAL "10"
#define DB_KEEPALIVE_COUNT "6"
#define DB_UNANSWERED_MS "120000"

typedef struct {
    const char *url;
    int64_t seconds; /* for each host, unless the URL or PGCONNECT_TIMEOUT says otherwise */
    bool secret;     /* no error may show any part of the URL; else only not its password */
} db_address;

/* NULL on failure, and at once after db_interrupt. */
PGconn *db_connect(db_address address, dv_error *err);

/* The connect_timeout that the connection was made under, or 0 for none. */
int64_t db_connect_timeout(PGconn *pg);

#endif
