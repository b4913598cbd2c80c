#include "stage/archive/digest.h"

enum { PIECE_BYTES = 256 << 10 };

static bool failed(dv_error *err)
{
    return error_set(err, DV_FAILED, "could not compute a checksum");
}

bool digest_start(running_digest *d, const char *algorithm, const char *properties, dv_error *err)
{
    EVP_MD *kind = EVP_MD_fetch(NULL, algorithm, properties);
    d->context = EVP_MD_CTX_new();
    const bool ok = kind && d->context && EVP_DigestInit_ex2(d->context, kind, NULL);
    EVP_MD_free(kind);
    if (!ok)
        return error_set(err, DV_FAILED, "OpenSSL does not offer %s here", algorithm);
    return true;
}

bool digest_add(running_digest *d, span bytes, dv_error *err)
{
    if (d->context && !EVP_DigestUpdate(d->context, bytes.data, bytes.length))
        return failed(err);
    return true;
}

bool digest_end(running_digest *d, dv_error *err)
{
    uint8_t sum[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (d->context && !EVP_DigestFinal_ex(d->context, sum, &size))
        return failed(err);
    text_hex(sum, size, d->hex);
    return true;
}

void digest_free(running_digest *d)
{
    EVP_MD_CTX_free(d->context);
    d->context = NULL;
}

static bool add_all(running_digest *d, byte_source from, zstd_sink *sink, void *context,
                    buffer *piece, dv_error *err)
{
    for (;;) {
        piece->length = 0;
        if (!byte_source_read(from, piece, PIECE_BYTES, err))
            return false;
        if (piece->length == 0)
            return digest_end(d, err);
        if (!digest_add(d, buffer_span(piece), err))
            return false;
        if (sink && !sink(context, buffer_span(piece), err))
            return false;
    }
}

bool digest_stream(byte_source from, zstd_sink *sink, void *context, char hex[DIGEST_HEX_BYTES],
                   dv_error *err)
{
    running_digest d = {0};
    buffer piece = {0};
    const bool ok =
        digest_start(&d, "SHA256", NULL, err) && add_all(&d, from, sink, context, &piece, err);
    memcpy(hex, d.hex, sizeof d.hex);
    buffer_free(&piece);
    digest_free(&d);
    return ok;
}
