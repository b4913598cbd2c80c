/* The input is three texts with the byte 0xff between them. As a base, instructions and new bytes,
 * they must be read without a fault. And the second must come back from its difference from the
 * first. */
#include <stdlib.h>

#include "stage/archive/difference.h"
#include "tests/support/byte_streams.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static buffer restore(span base, byte_source instructions, byte_source new_bytes)
{
    difference_reader *r =
        difference_reader_new((byte_source){read_span, &base}, instructions, new_bytes);
    buffer out = {0};
    for (size_t before = SIZE_MAX; out.length != before;) {
        before = out.length;
        (void)difference_reader_read(r, &out, 37, &(dv_error){0});
    }
    difference_reader_free(r);
    return out;
}

static bool comes_back(span base, span file)
{
    dv_error err = {0};
    buffer frames[2] = {0};
    zstd_writer *writers[] = {zstd_writer_new(collect, &frames[0]),
                              zstd_writer_new(collect, &frames[1])};
    span unread = base;
    difference_writer *w =
        difference_writer_new((byte_source){read_span, &unread}, writers[0], writers[1]);
    bool ok = difference_writer_write(w, file, &err) && difference_writer_end(w, &err);
    difference_writer_free(w);
    span packed[2];
    zstd_reader *readers[2];
    for (size_t i = 0; i < 2; i++) {
        ok &= zstd_writer_end(writers[i], &err);
        packed[i] = buffer_span(&frames[i]);
        readers[i] = zstd_reader_new((byte_source){read_span, &packed[i]});
    }
    buffer got =
        restore(base, (byte_source){read_frame, readers[0]}, (byte_source){read_frame, readers[1]});
    ok &= got.length == file.length && memcmp(got.data, file.data, file.length) == 0;
    buffer_free(&got);
    for (size_t i = 0; i < 2; i++) {
        zstd_writer_free(writers[i]);
        zstd_reader_free(readers[i]);
        buffer_free(&frames[i]);
    }
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    span texts[3];
    span rest = {(const char *)data, size};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *end = memchr(rest.data, 0xff, rest.length);
        texts[i] = (span){rest.data, end ? (size_t)(end - rest.data) : rest.length};
        const size_t used = texts[i].length + (end != NULL);
        rest = (span){rest.data + used, rest.length - used};
    }
    if (!comes_back(texts[0], texts[1]))
        abort();
    const size_t most = texts[0].length + texts[2].length;
    buffer got =
        restore(texts[0], (byte_source){read_span, &texts[1]}, (byte_source){read_span, &texts[2]});
    const bool is_bounded = got.length <= most;
    buffer_free(&got);
    if (!is_bounded)
        abort();
    return 0;
}
