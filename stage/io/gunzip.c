/* Calls inflate itself, since gzread takes a truncated stream for a whole one. */
#include "stage/io/gunzip.h"

#include <stdlib.h>
#include <zlib.h>

#include "common/base/compression.h"

enum { PIECE_BYTES = 128 << 10, GZIP_ONLY = 16 + MAX_WBITS };

struct gunzip {
    byte_source input;
    const char *name;
    buffer piece;
    bool compressed;
    bool member_open;
    bool member_ended; /* there has been a whole one */
    bool padded;       /* zero bytes have followed it */
    z_stream stream;
};

static bool refill(gunzip *g, size_t most, dv_error *err)
{
    g->piece.length = 0;
    const bool ok = byte_source_read(g->input, &g->piece, most, err);
    g->stream.next_in = (Bytef *)g->piece.data;
    g->stream.avail_in = (uInt)g->piece.length;
    return ok;
}

gunzip *gunzip_open(byte_source input, const char *name, dv_error *err)
{
    gunzip *g = memory_new(1, sizeof *g);
    g->input = input;
    g->name = name;
    if (!refill(g, COMPRESSION_MAGIC_BYTES, err)) {
        gunzip_close(g);
        return NULL;
    }
    g->compressed =
        compression_of_name((span){name, strlen(name)}) == COMPRESSION_GZIP ||
        compression_of_bytes((span){g->piece.data, g->piece.length}) == COMPRESSION_GZIP;
    if (g->compressed && inflateInit2(&g->stream, GZIP_ONLY) != Z_OK) {
        error_set(err, DV_FAILED, "could not start to decompress file \"%s\"", name);
        gunzip_close(g);
        return NULL;
    }
    return g;
}

static bool fail_as(const gunzip *g, const char *fault, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "gzip file \"%s\" is %s", g->name, fault);
    if (g->stream.msg)
        error_detail(err, "zlib reports: %s.", g->stream.msg);
    return error_hint(err, "Have it delivered again.");
}

/* Tapes and some transfers fill the last block with zero bytes. Where more follows them, they are a
 * hole in the file. */
static bool skip_padding(gunzip *g, dv_error *err)
{
    z_stream *z = &g->stream;
    g->padded = true;
    for (; z->avail_in > 0; z->avail_in--)
        if (*z->next_in++ != 0)
            return fail_as(g, "damaged", err);
    return true;
}

static bool read_compressed(gunzip *g, buffer *out, size_t most, dv_error *err)
{
    z_stream *z = &g->stream;
    z->next_out = (Bytef *)buffer_reserve(out, most);
    z->avail_out = (uInt)most;
    while (z->avail_out > 0) {
        if (z->avail_in == 0 && !refill(g, PIECE_BYTES, err))
            return false;
        if (z->avail_in == 0 && !g->member_open)
            break;
        if (g->member_ended && !g->member_open && (g->padded || *z->next_in == 0)) {
            if (!skip_padding(g, err))
                return false;
            continue;
        }
        const int status = inflate(z, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return fail_as(g, status == Z_BUF_ERROR ? "cut short" : "damaged", err);
        g->member_open = status == Z_OK;
        g->member_ended |= !g->member_open;
        if (!g->member_open)
            inflateReset(z);
    }
    out->length += most - z->avail_out;
    return true;
}

static bool read_contents(void *context, buffer *out, size_t most, dv_error *err)
{
    gunzip *g = context;
    if (g->compressed)
        return read_compressed(g, out, most, err);
    /* The first bytes were read to look for gzip's magic number. */
    buffer_add(out, g->piece.data, g->piece.length);
    g->piece.length = 0;
    return byte_source_read(g->input, out, most, err);
}

byte_source gunzip_bytes(gunzip *g)
{
    return (byte_source){read_contents, g};
}

void gunzip_close(gunzip *g)
{
    if (!g)
        return;
    if (g->compressed)
        inflateEnd(&g->stream);
    buffer_free(&g->piece);
    free(g);
}
