#include "stage/io/zstd_stream.h"

#include <stdlib.h>
#include <zstd.h>

/* The fastest level, since the copy is made while the file is staged. A larger hash table than its
 * own saves a little more at the same speed. */
enum { LEVEL = 1, HASH_LOG = 16, NARROW_WINDOW_LOG = 15, PIECE_BYTES = 64 << 10 };

struct zstd_reader {
    byte_source input;
    ZSTD_DCtx *context;
    buffer packed;
    size_t packed_used;
    bool frame_open;
};

struct zstd_writer {
    zstd_sink *sink;
    void *sink_context;
    ZSTD_CCtx *context;
    buffer packed;
};

zstd_reader *zstd_reader_new(byte_source input)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return NULL;
    zstd_reader *z = memory_new(1, sizeof *z);
    *z = (zstd_reader){.input = input, .context = context};
    return z;
}

unpack_result zstd_reader_read(zstd_reader *z, buffer *out, size_t most, dv_error *err)
{
    ZSTD_outBuffer plain = {buffer_reserve(out, most), most, 0};
    while (plain.pos == 0) {
        if (z->packed_used == z->packed.length) {
            z->packed_used = z->packed.length = 0;
            if (!byte_source_read(z->input, &z->packed, PIECE_BYTES, err))
                return UNPACK_FAILED;
            if (z->packed.length == 0 && !z->frame_open)
                break;
        }
        ZSTD_inBuffer in = {z->packed.data, z->packed.length, z->packed_used};
        const size_t wanted = ZSTD_decompressStream(z->context, &plain, &in);
        if (ZSTD_isError(wanted) || (in.size == 0 && plain.pos == 0))
            return UNPACK_DAMAGED;
        z->packed_used = in.pos;
        z->frame_open = wanted > 0;
    }
    out->length += plain.pos;
    return UNPACK_OK;
}

void zstd_reader_free(zstd_reader *z)
{
    if (!z)
        return;
    ZSTD_freeDCtx(z->context);
    buffer_free(&z->packed);
    free(z);
}

zstd_writer *zstd_writer_new(zstd_sink *sink, void *context)
{
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    if (!packer)
        return NULL;
    ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    zstd_writer *z = memory_new(1, sizeof *z);
    *z = (zstd_writer){.sink = sink, .sink_context = context, .context = packer};
    return z;
}

void zstd_writer_narrow(zstd_writer *z)
{
    ZSTD_CCtx_setParameter(z->context, ZSTD_c_windowLog, NARROW_WINDOW_LOG);
}

static bool pack(zstd_writer *z, span bytes, ZSTD_EndDirective step, dv_error *err)
{
    ZSTD_inBuffer in = {bytes.data, bytes.length, 0};
    const size_t room = ZSTD_CStreamOutSize();
    size_t unflushed = 0;
    do {
        ZSTD_outBuffer out = {buffer_reserve(&z->packed, room), room, 0};
        unflushed = ZSTD_compressStream2(z->context, &out, &in, step);
        if (ZSTD_isError(unflushed))
            return error_set(err, DV_FAILED, "could not compress for the archive: %s",
                             ZSTD_getErrorName(unflushed));
        if (!z->sink(z->sink_context, (span){out.dst, out.pos}, err))
            return false;
    } while (step == ZSTD_e_end ? unflushed > 0 : in.pos < in.size);
    return true;
}

bool zstd_writer_write(zstd_writer *z, span bytes, dv_error *err)
{
    return pack(z, bytes, ZSTD_e_continue, err);
}

bool zstd_writer_end(zstd_writer *z, dv_error *err)
{
    return pack(z, (span){"", 0}, ZSTD_e_end, err);
}

void zstd_writer_free(zstd_writer *z)
{
    if (!z)
        return;
    ZSTD_freeCCtx(z->context);
    buffer_free(&z->packed);
    free(z);
}

size_t zstd_compressed_size(span bytes)
{
    const size_t room = ZSTD_compressBound(bytes.length);
    char *packed = memory_new(room, 1);
    const size_t size = ZSTD_compress(packed, room, bytes.data, bytes.length, LEVEL);
    free(packed);
    return ZSTD_isError(size) ? bytes.length : size;
}
