/* Checksums of streams of bytes. */
#ifndef DV_STAGE_ARCHIVE_DIGEST_H
#define DV_STAGE_ARCHIVE_DIGEST_H

#include <openssl/evp.h>

#include "stage/io/zstd_stream.h"

enum { DIGEST_HEX_BYTES = 2 * EVP_MAX_MD_SIZE + 1 };

/* Start it at {0}. One that was never started takes bytes, and does nothing. */
typedef struct {
    EVP_MD_CTX *context;
    char hex[DIGEST_HEX_BYTES]; /* after digest_end */
} running_digest;

/* `algorithm` and `properties` are OpenSSL's. */
bool digest_start(running_digest *d, const char *algorithm, const char *properties, dv_error *err);
bool digest_add(running_digest *d, span bytes, dv_error *err);
bool digest_end(running_digest *d, dv_error *err);
void digest_free(running_digest *d);

/* The hex SHA-256 of all that `from` gives. The bytes also go to `sink`, unless that is NULL. */
bool digest_stream(byte_source from, zstd_sink *sink, void *context, char hex[DIGEST_HEX_BYTES],
                   dv_error *err);

#endif
