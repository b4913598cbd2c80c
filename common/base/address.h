/* Paths that name a remote store: s3://BUCKET/..., sftp://[USER@]HOST[:PORT]/... and
 * rclone:REMOTE:... */
#ifndef DV_COMMON_BASE_ADDRESS_H
#define DV_COMMON_BASE_ADDRESS_H

#include "common/base/text.h"

/* How long a remote store may be silent, unless a source says otherwise. */
enum { REMOTE_TIMEOUT_SECONDS = 120 };

typedef enum { ADDRESS_LOCAL, ADDRESS_S3, ADDRESS_SFTP, ADDRESS_RCLONE } address_kind;

typedef struct {
    address_kind kind;
    span name; /* the bucket, the host without brackets, or the remote */
    span user; /* these two are empty unless they are given */
    span port;
    size_t root_length; /* of the start that names the store, with its last slash or colon */
} store_address;

/* A faulty address counts as local, so check what the user wrote first. */
store_address address_of(const char *path);
bool address_is_remote(const char *path);

/* The last component of any path. */
const char *address_base_name(const char *path);

/* DV_USAGE for a faulty address. The error never quotes the path, which may hold a password. */
bool address_check(const char *path, dv_error *err);

#endif
