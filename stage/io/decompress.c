/* Calls each library's own stream function. gzread takes a truncated stream for a whole one, and
 * libarchive's bzip2 filter drops, without an error, all that follows a later stream's damaged
 * start. Its xz filter passes over a hole of zeros, and its zstd filter refuses zeros at the end.
 */
#include "stage/io/decompress.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* The largest window is that of "zstd --long", and twice that of "xz -9". */
enum { PIECE_BYTES = 128 << 10, GZIP_ONLY = 16 + MAX_WBITS, WINDOW_BITS = 27 };

typedef enum { STEP_MORE, STEP_STREAM_END, STEP_DAMAGED, STEP_WINDOW_TOO_LARGE } step_result;

struct decompressor {
    byte_source input;
    compression kind;
    const char *name;
    buffer piece;
    bool stream_open;
    bool stream_ended; /* there has been a whole one */
    bool padded;       /* zero bytes have followed it */

    /* A step takes from `in` and fills `out`, and lowers both counts. */
    char *in;
    size_t in_left;
    char *out;
    size_t out_left;

    z_stream gzip;
    ZSTD_DCtx *zstd;
    bz_stream bzip2;
    lzma_stream xz;
};

static step_result step_gzip(decompressor *d)
{
    z_stream *z = &d->gzip;
    if (!d->stream_open && (z->state ? inflateReset(z) : inflateInit2(z, GZIP_ONLY)) != Z_OK)
        memory_exhausted();
    z->next_in = (const Bytef *)d->in;
    z->avail_in = (uInt)d->in_left;
    z->next_out = (Bytef *)d->out;
    z->avail_out = (uInt)d->out_left;
    const int status = inflate(z, Z_NO_FLUSH);
    d->in_left = z->avail_in;
    d->out_left = z->avail_out;
    if (status == Z_STREAM_END)
        return STEP_STREAM_END;
    return status == Z_OK || status == Z_BUF_ERROR ? STEP_MORE : STEP_DAMAGED;
}

static step_result step_zstd(decompressor *d)
{
    if (!d->zstd) {
        d->zstd = ZSTD_createDCtx();
        if (!d->zstd)
            memory_exhausted();
        ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax, WINDOW_BITS);
    }
    ZSTD_inBuffer in = {d->in, d->in_left, 0};
    ZSTD_outBuffer out = {d->out, d->out_left, 0};
    const size_t wanted = ZSTD_decompressStream(d->zstd, &out, &in);
    d->in_left -= in.pos;
    d->out_left -= out.pos;
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_frameParameter_windowTooLarge)
        return STEP_WINDOW_TOO_LARGE;
    if (ZSTD_isError(wanted))
        return STEP_DAMAGED;
    return wanted == 0 ? STEP_STREAM_END : STEP_MORE;
}

static step_result step_bzip2(decompressor *d)
{
    bz_stream *z = &d->bzip2;
    if (!d->stream_open) {
        BZ2_bzDecompressEnd(z);
        if (BZ2_bzDecompressInit(z, 0, 0) != BZ_OK)
            memory_exhausted();
    }
    z->next_in = d->in;
    z->avail_in = (unsigned)d->in_left;
    z->next_out = d->out;
    z->avail_out = (unsigned)d->out_left;
    const int status = BZ2_bzDecompress(z);
    d->in_left = z->avail_in;
    d->out_left = z->avail_out;
    if (status == BZ_STREAM_END)
        return STEP_STREAM_END;
    return status == BZ_OK ? STEP_MORE : STEP_DAMAGED;
}

static step_result step_xz(decompressor *d)
{
    lzma_stream *z = &d->xz;
    const uint64_t memory = (UINT64_C(1) << WINDOW_BITS) + (1 << 20);
    if (!d->stream_open && lzma_stream_decoder(z, memory, 0) != LZMA_OK)
        memory_exhausted();
    z->next_in = (const uint8_t *)d->in;
    z->avail_in = d->in_left;
    z->next_out = (uint8_t *)d->out;
    z->avail_out = d->out_left;
    const lzma_ret status = lzma_code(z, LZMA_RUN);
    d->in_left = z->avail_in;
    d->out_left = z->avail_out;
    if (status == LZMA_STREAM_END)
        return STEP_STREAM_END;
    if (status == LZMA_MEMLIMIT_ERROR)
        return STEP_WINDOW_TOO_LARGE;
    return status == LZMA_OK || status == LZMA_BUF_ERROR ? STEP_MORE : STEP_DAMAGED;
}

static step_result (*const STEPS[])(decompressor *d) = {[COMPRESSION_GZIP] = step_gzip,
                                                        [COMPRESSION_ZSTD] = step_zstd,
                                                        [COMPRESSION_BZIP2] = step_bzip2,
                                                        [COMPRESSION_XZ] = step_xz};

decompressor *decompress_open(byte_source input, compression kind, const char *name)
{
    decompressor *d = memory_new(1, sizeof *d);
    *d = (decompressor){.input = input, .kind = kind, .name = name};
    return d;
}

static bool fail_as(const decompressor *d, const char *fault, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "%s file \"%s\" is %s", compression_name(d->kind), d->name, fault);
    if (d->gzip.msg)
        error_detail(err, "zlib reports: %s.", d->gzip.msg);
    return error_hint(err, "Have it delivered again.");
}

static bool window_too_large(const decompressor *d, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "%s file \"%s\" needs more than %d MiB of memory to decompress",
              compression_name(d->kind), d->name, 1 << (WINDOW_BITS - 20));
    return error_hint(err, "Have it compressed with a smaller window, or set \"convert = %s\".",
                      d->kind == COMPRESSION_XZ ? "xz -d" : "zstd -d --long=31");
}

/* Tapes and some transfers fill the last block with zero bytes. Where more follows them, they are a
 * hole in the file. */
static bool skip_padding(decompressor *d, dv_error *err)
{
    d->padded = true;
    for (size_t i = 0; i < d->in_left; i++)
        if (d->in[i] != 0)
            return fail_as(d, "damaged", err);
    d->in_left = 0;
    return true;
}

static bool take_step(decompressor *d, dv_error *err)
{
    if (d->stream_ended && !d->stream_open && (d->padded || *d->in == 0))
        return skip_padding(d, err);
    const size_t offered = d->in_left;
    const size_t room = d->out_left;
    const step_result result = STEPS[d->kind](d);
    if (result == STEP_WINDOW_TOO_LARGE)
        return window_too_large(d, err);
    if (result == STEP_DAMAGED)
        return fail_as(d, "damaged", err);
    if (result == STEP_MORE && offered == 0 && d->out_left == room)
        return fail_as(d, "cut short", err);
    d->stream_open = result == STEP_MORE;
    d->stream_ended |= !d->stream_open;
    return true;
}

static bool read_contents(void *context, buffer *out, size_t most, dv_error *err)
{
    decompressor *d = context;
    char *room = buffer_reserve(out, most);
    for (d->out_left = most; d->out_left > 0;) {
        if (d->in_left == 0) {
            d->piece.length = 0;
            if (!byte_source_read(d->input, &d->piece, PIECE_BYTES, err))
                return false;
            d->in_left = d->piece.length;
        }
        if (d->in_left == 0 && !d->stream_open)
            break;
        d->in = d->piece.data + d->piece.length - d->in_left;
        d->out = room + most - d->out_left;
        if (!take_step(d, err))
            return false;
    }
    out->length += most - d->out_left;
    return true;
}

byte_source decompress_bytes(decompressor *d)
{
    return (byte_source){read_contents, d};
}

void decompress_close(decompressor *d)
{
    if (!d)
        return;
    inflateEnd(&d->gzip);
    ZSTD_freeDCtx(d->zstd);
    BZ2_bzDecompressEnd(&d->bzip2);
    lzma_end(&d->xz);
    buffer_free(&d->piece);
    free(d);
}
