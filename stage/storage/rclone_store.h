/* How rclone is told to reach the store behind an address. No option that could be secret goes on
 * its command line: all come from its config and the environment. */
#ifndef DV_STAGE_STORAGE_RCLONE_STORE_H
#define DV_STAGE_STORAGE_RCLONE_STORE_H

#include "common/base/address.h"

typedef struct {
    address_kind kind;
    const char *root;   /* the start of its paths: "sftp://me@host/" */
    const char *prefix; /* and rclone's spelling of that: ":sftp:/" */
    names environment;  /* as in a child_spec */
    bool is_bucket;     /* its objects appear whole, and a folder exists only through them */

    /* For hints about an SFTP server. */
    const char *host;
    const char *port;
    const char *known_hosts;
} rclone_store;

/* `config` is the output of "rclone config dump", which only rclone:REMOTE: needs. */
rclone_store rclone_store_of(arena *a, const char *path, span config);

/* What rclone calls a path of this store. */
const char *rclone_store_spell(arena *a, const rclone_store *store, const char *path);

/* The changes to the environment that every call of rclone needs. */
names rclone_store_common_environment(arena *a);

#endif
