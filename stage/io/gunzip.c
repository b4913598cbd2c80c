/* Calls inflate itself, since gzread takes a cut stream for a whole one. */
#include "stage/io/gunzip.h"

#include <stdlib.h>
#include <strings.h>
#include <zlib.h>

enum { PIECE_BYTES = 128 << 10, GZIP_ONLY = 16 + MAX_WBITS };

struct gunzip {
    file_stream *input;
    const char *name;
    buffer piece;
    bool compressed;
    bool member_open;
    bool member_ended; /* there has been a whole one */
    bool padded;       /* zero bytes have followed it */
    z_stream stream;
};

bool gunzip_named(const char *name)
{
    const char *ending = strrchr(name, '.');
    return ending && strcasecmp(ending, ".gz") == 0;
}

static bool refill(gunzip *g, size_t most, dv_error *err)
{
    g->piece.length = 0;
    const bool ok = file_stream_read(g->input, &g->piece, most, err);
    g->stream.next_in = (Bytef *)g->piece.data;
    g->stream.avail_in = (uInt)g->piece.length;
    return ok;
}

gunzip *gunzip_open(file_stream *input, const char *name, dv_error *err)
{
    gunzip *g = memory_new(1, sizeof *g);
    g->input = input;
    g->name = name;
    bool ok = refill(g, 2, err);
    g->compressed =
        gunzip_named(name) || (g->piece.length == 2 && memcmp(g->piece.data, GZIP_MAGIC, 2) == 0);
    if (ok && g->compressed && inflateInit2(&g->stream, GZIP_ONLY) != Z_OK)
        ok = error_set(err, DV_FAILED, "could not start to decompress file \"%s\"", name);
    if (ok)
        return g;
    gunzip_close(g);
    return NULL;
}

static bool refuse(const gunzip *g, const char *fault, dv_error *err)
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
            return refuse(g, "damaged", err);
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
            return refuse(g, status == Z_BUF_ERROR ? "cut short" : "damaged", err);
        g->member_open = status == Z_OK;
        g->member_ended |= !g->member_open;
        if (!g->member_open)
            inflateReset(z);
    }
    out->length += most - z->avail_out;
    return true;
}

bool gunzip_read(gunzip *g, buffer *out, size_t most, dv_error *err)
{
    if (g->compressed)
        return read_compressed(g, out, most, err);
    buffer_add(out, g->piece.data, g->piece.length);
    g->piece.length = 0;
    return file_stream_read(g->input, out, most, err);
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
