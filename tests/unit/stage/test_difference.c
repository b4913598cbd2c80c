/* Differences: every file comes back, and the usual changes of an extract cost little. */
#include <stdlib.h>

#include "stage/archive/difference.h"
#include "tests/support/byte_streams.h"
#include "tests/support/folder_fixture.h"

static uint64_t state;

static size_t draw(size_t below)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % below;
}

static void assert_restores(span base, span instructions, span new_bytes, span file)
{
    dv_error err = {0};
    zstd_reader *first = zstd_reader_new((byte_source){read_span, &instructions});
    zstd_reader *second = zstd_reader_new((byte_source){read_span, &new_bytes});
    difference_reader *r =
        difference_reader_new((byte_source){read_span, &base}, (byte_source){read_frame, first},
                              (byte_source){read_frame, second});
    buffer got = {0};
    for (size_t before = SIZE_MAX; got.length != before;) {
        before = got.length;
        assert_int_equal(difference_reader_read(r, &got, 1 + draw(70000), &err), UNPACK_OK);
    }
    assert_int_equal(got.length, file.length);
    assert_true(file.length == 0 || memcmp(got.data, file.data, file.length) == 0);
    buffer_free(&got);
    difference_reader_free(r);
    zstd_reader_free(first);
    zstd_reader_free(second);
}

/* The size of the difference, or SIZE_MAX if it copies nothing. Frees both files. */
static size_t round_trip(buffer base, buffer file)
{
    dv_error err = {0};
    buffer instructions = {0};
    buffer new_bytes = {0};
    zstd_writer *first = zstd_writer_new(collect, &instructions);
    zstd_writer *second = zstd_writer_new(collect, &new_bytes);
    span unread = buffer_span(&base);
    difference_writer *w = difference_writer_new((byte_source){read_span, &unread}, first, second);
    for (size_t at = 0, length = 0; at < file.length; at += length) {
        length = 1 + draw(file.length - at);
        assert_true(difference_writer_write(w, (span){file.data + at, length}, &err));
    }
    assert_true(difference_writer_end(w, &err));
    assert_true(zstd_writer_end(first, &err) && zstd_writer_end(second, &err));
    assert_restores(buffer_span(&base), buffer_span(&instructions), buffer_span(&new_bytes),
                    buffer_span(&file));
    const size_t size =
        difference_writer_uses_base(w) ? instructions.length + new_bytes.length : SIZE_MAX;
    difference_writer_free(w);
    zstd_writer_free(first);
    zstd_writer_free(second);
    buffer_free(&instructions);
    buffer_free(&new_bytes);
    buffer_free(&base);
    buffer_free(&file);
    return size;
}

static void any_edits_come_back(void **unused)
{
    (void)unused;
    static const char *const ALPHABETS[] = {"a", "ab\n", "abcdefgh,,\r\n", "0123456789}", "\n"};
    const char *seeds = getenv("SEEDS");
    for (uint64_t seed = 0; seed < (seeds ? strtoull(seeds, NULL, 10) : 100); seed++) {
        state = seed;
        const char *letters = ALPHABETS[draw(COUNT_OF(ALPHABETS))];
        buffer base = {0};
        buffer file = {0};
        for (size_t n = draw(seed % 1000 == 999 ? 9000000 : 1U << draw(16)); n > 0; n--)
            buffer_add(&base, &letters[draw(strlen(letters))], 1);
        for (size_t at = 0, edits = draw(40); edits > 0 && at < base.length; edits--) {
            const size_t kept = draw(1 + (base.length - at) / (1 + draw(8)));
            buffer_add(&file, base.data + at, kept);
            for (size_t n = draw(3) * draw(100); n > 0; n--)
                buffer_add(&file, &letters[draw(strlen(letters))], 1);
            at = draw(20) > 0 ? at + kept + draw(3) * draw(100) : draw(base.length);
        }
        round_trip(base, file);
    }
}

/* Rows of 200 bytes that do not compress below 90. Every `changing`-th shows the day. */
static buffer rows(size_t first, size_t count, size_t step, size_t changing, int day, char end)
{
    buffer out = {0};
    for (size_t i = 0; i < count; i++) {
        const size_t id = first + i * step % count;
        char *row = buffer_reserve(&out, 200);
        state = id * 0x9e3779b97f4a7c15U;
        for (size_t k = 0; k < 199; k++)
            row[k] = (char)('a' + draw(16));
        row[120] = (char)('0' + (id % changing == 0 ? day : 0));
        row[199] = end;
        out.length += 200;
    }
    return out;
}

static void usual_changes_are_small(void **unused)
{
    (void)unused;
    static const char ENDS[] = "\n\r\x15} ";
    for (const char *end = ENDS; *end; end++)
        assert_in_range(round_trip(rows(0, 2000, 1, 50, 1, *end), rows(0, 2000, 1, 50, 2, *end)), 1,
                        500);
    /* Every row changes. */
    assert_in_range(round_trip(rows(0, 8000, 1, 1, 1, '\n'), rows(3, 8000, 1, 1, 2, '\n')), 1,
                    2000);
    /* 1.2 MB go from the start, or come there: more than the search sees. The whole is 4 MB. */
    assert_in_range(round_trip(rows(0, 46000, 1, 20, 1, '\n'), rows(6000, 40000, 1, 20, 2, '\n')),
                    1, 1000000);
    assert_in_range(round_trip(rows(6000, 34000, 1, 20, 1, '\n'), rows(0, 40000, 1, 20, 2, '\n')),
                    1, 1700000);
    /* Shuffled. */
    assert_true(round_trip(rows(0, 5000, 1, 20, 1, '\n'), rows(0, 5000, 1237, 20, 1, '\n')) ==
                SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_edits_come_back),
                                       cmocka_unit_test(usual_changes_are_small)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
