/* Compressed files, zips and tars: whole, cut, damaged and nested. libarchive writes them. */
#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include "stage/archive/archive.h"
#include "stage/archive/file_stream.h"
#include "tests/support/reader_fixture.h"

#define TEXT "k,v\n1,a\n2,b\n"
#define ROWS "k|v / 1|a / 2|b"

typedef struct {
    const char *name; /* a folder's ends in a slash */
    span bytes;
} member;

static span packed(const char *format, const char *filter, const char *options,
                   const member *members, size_t count)
{
    size_t room = 1 << 16;
    for (size_t i = 0; i < count; i++)
        room += members[i].bytes.length + 200;
    char *bytes = arena_alloc(pool_of_test, room, 1);
    size_t length = 0;
    struct archive *out = archive_write_new();
    assert_int_equal(archive_write_set_format_by_name(out, format), ARCHIVE_OK);
    if (filter)
        assert_int_equal(archive_write_add_filter_by_name(out, filter), ARCHIVE_OK);
    assert_int_equal(archive_write_set_options(out, options), ARCHIVE_OK);
    archive_write_set_bytes_per_block(out, 0);
    assert_int_equal(archive_write_open_memory(out, bytes, room, &length), ARCHIVE_OK);
    for (const member *m = members; m < members + count; m++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, m->name);
        archive_entry_set_filetype(entry,
                                   m->name[strlen(m->name) - 1] == '/' ? AE_IFDIR : AE_IFREG);
        archive_entry_set_size(entry, (la_int64_t)m->bytes.length);
        assert_int_equal(archive_write_header(out, entry), ARCHIVE_OK);
        if (m->bytes.length > 0)
            assert_int_equal(archive_write_data(out, m->bytes.data, m->bytes.length),
                             m->bytes.length);
        archive_entry_free(entry);
    }
    assert_int_equal(archive_write_free(out), ARCHIVE_OK);
    return (span){bytes, length};
}

static span compressed(const char *filter, span bytes)
{
    if (!text_equal(filter, "zstd"))
        return packed("raw", filter, "compression-level=1", &(member){"x", bytes}, 1);
    /* As the zstd program does, with a checksum. */
    const size_t room = ZSTD_compressBound(bytes.length);
    char *out = arena_alloc(pool_of_test, room, 1);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    const size_t length = ZSTD_compress2(context, out, room, bytes.data, bytes.length);
    ZSTD_freeCCtx(context);
    return (span){out, length};
}

static span zipped(const char *name, span bytes)
{
    return packed("zip", NULL, "", &(member){name, bytes}, 1);
}

static span joined(span x, span y)
{
    char *bytes = arena_alloc(pool_of_test, x.length + y.length, 1);
    memcpy(mempcpy(bytes, x.data, x.length), y.data, y.length);
    return (span){bytes, x.length + y.length};
}

static const char *outcome(const model *m, const char *path, span bytes)
{
    put_bytes(path, bytes, "w");
    return outcome_of(m, path, (reader_options){.required = words_of("k")});
}

static void check(const char *settings, const char *path, span bytes, const char *expected)
{
    const char *actual = outcome(model_of("a_{date}.zip", settings), path, bytes);
    if (!is_outcome(actual, expected))
        fail_msg("file: %s\nexpected: %s\nactual: %s", path, expected, actual);
}

/* No cut passes, and no changed byte changes the rows. `whole_at` is a length that is whole too. */
static void check_every_fault(const char *path, span bytes, size_t whole_at, bool has_checksum)
{
    const model *m = model_of("*", "");
    const size_t step = bytes.length > 1000 ? 16 : 1;
    assert_string_equal(outcome(m, path, bytes), ROWS);
    assert_string_equal(outcome(m, path, joined(bytes, BYTES("\0\0\0\0"))), ROWS);
    assert_has(outcome(m, path, joined(bytes, BYTES("some junk at the end"))), "is damaged");
    for (size_t at = 0; at < bytes.length; at += step) {
        const char *cut = outcome(m, path, (span){bytes.data, at});
        if (*cut != '!' && at != whole_at)
            fail_msg("%s, cut at %zu, gives %s", path, at, cut);
        char *copy = arena_copy_bytes(pool_of_test, bytes.data, bytes.length);
        copy[at] = (char)(copy[at] ^ 1 << at % 8);
        const char *changed = has_checksum ? outcome(m, path, (span){copy, bytes.length}) : ROWS;
        if (*changed != '!' && !text_equal(changed, ROWS))
            fail_msg("%s, changed at %zu, gives %s", path, at, changed);
    }
}

static void compressed_files_are_whole_or_refused(void **state)
{
    (void)state;
    static const char *const KINDS[][2] = {
        {"gzip", "a.csv.gz"}, {"zstd", "a.csv.zst"}, {"bzip2", "a.csv.BZ2"}, {"xz", "a.csv.xz"}};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        const span first = compressed(KINDS[i][0], BYTES("k,v\n1,a\n"));
        const span both = joined(first, compressed(KINDS[i][0], BYTES("2,b\n")));
        check_every_fault(KINDS[i][1], both, first.length, true);
        check("", "a.csv", both, ROWS);
        check("", KINDS[i][1], BYTES(TEXT), "!is damaged");
    }
    check("", "a.csv", BYTES("BZh9,k\n1,2\n"), "bzh9|k / 1|2");
}

static void containers_are_whole_or_refused(void **state)
{
    (void)state;
    const member members[] = {{"a.csv", BYTES(TEXT)}, {".DS_Store", BYTES("x")}};
    static const char *const OPTIONS[] = {"", "zip64", "compression=store"};
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        const span zip = packed("zip", NULL, OPTIONS[i], members, 2);
        check_every_fault("a.zip", zip, SIZE_MAX, true);
        check("", "a.zip", joined(zip, zip), "!several zip files end to end");
    }
    const span tar = packed("ustar", NULL, "", members, 2);
    check_every_fault("a.tar", tar, SIZE_MAX, false);
    check_every_fault("a.tgz", compressed("gzip", tar), SIZE_MAX, true);
    check("", "a.tar", joined(tar, tar), "!other data follows its end");
    check("", "a.zip", packed("zip", NULL, "", NULL, 0), "!has no members");
    check("", "a.zip", BYTES(TEXT), "!has no directory");
}

/* Changes a byte of a zip's only member, in its header and in the directory. */
static span with_field(span zip, size_t offset, char value)
{
    char *copy = arena_copy_bytes(pool_of_test, zip.data, zip.length);
    copy[offset] = ((char *)memmem(copy, zip.length, "PK\1\2", 4))[offset + 2] = value;
    return (span){copy, zip.length};
}

static void members_are_chosen_by_pattern(void **state)
{
    (void)state;
    const span other = BYTES("k\n9\n");
    const member members[] = {{"out/", {0}},
                              {"out/item_20260301.csv", other},
                              {"out/item_20260302.CSV", BYTES(TEXT)},
                              {"__MACOSX/out/._item_20260302.csv", other},
                              {"out/._item_20260302.csv", other},
                              {"../up\\Thumbs.db", other},
                              {"cafe\xcc\x81.csv", BYTES(TEXT)},
                              {"m\x81nchen.csv", BYTES(TEXT)}};
    static const char *const CASES[][2] = {
        {"member = item_{date}.csv", ROWS},
        {"member = out/*02.csv", ROWS},
        {"member = ./c*", ROWS},
        {"member = ./item_{date}.csv", "!no member"},
        {"member = café.csv", ROWS},
        {"member = münchen.csv", ROWS},
        {"member = item_*", "!2 members of file \"a_2026-03-02.zip\" match"},
        {"member = in/*.csv",
         "!It has: out/item_20260301.csv, out/item_20260302.CSV, café.csv, münchen.csv."},
        {"", "!has 4 members"}};
    const span zip = packed("zip", NULL, "", members, COUNT_OF(members));
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        check(CASES[i][0], "a_2026-03-02.zip", zip, CASES[i][1]);
    check("member = café.csv", "a.dat",
          packed("gnutar", "xz", "compression-level=0", members, COUNT_OF(members)), ROWS);

    enum { FLAGS = 6, METHOD = 8, ENCRYPTED = 9, UTF8_NAME = 8, DEFLATE64 = 9 };
    const span one = zipped("é.csv", BYTES(TEXT));
    check("member = é.csv", "a.zip", with_field(one, FLAGS + 1, UTF8_NAME), ROWS);
    check("", "a.zip", with_field(one, FLAGS, ENCRYPTED), "!is encrypted");
    check("", "a.zip", with_field(one, METHOD, DEFLATE64), "!Deflate64");
}

static void nesting_and_expansion_are_limited(void **state)
{
    (void)state;
    span bytes = zipped("in.zip", zipped("a.jsonl.gz", compressed("gzip", BYTES("{\"k\":1}\n"))));
    check("", "a.zip.zst", bytes = compressed("zstd", bytes), "k / 1");
    check("", "a.zip", zipped("a.zip.zst", bytes), "!more than 4 times over");

    const span blank = compressed("zstd", (span){repeated(" ", 1 << 20), 1 << 20});
    for (int i = 0; i < 300; i++)
        put_bytes("a.zst", blank, "a");
    batch_file file = {.name = "a.zst", .path = "a.zst"};
    const model *m = model_of("*", "");
    dv_error err = {0};
    file_stream *stream = file_stream_open(pool_of_test, m, "a", &file, false, &err);
    contents *c = contents_open(pool_of_test,
                                &(reader_options){.model = m, .source = m->sources, .file = &file},
                                file_stream_bytes(stream), &err);
    buffer piece = {0};
    while (byte_source_read(contents_text(c), &piece, 1 << 20, &err) && piece.length > 0)
        piece.length = 0;
    assert_has(err.message, "expands to more than 1000 times");
    buffer_free(&piece);
    contents_close(c);
    file_stream_close(stream);

    /* The count is refused before the directory is read. */
    const span zip = packed("zip", NULL, "zip64", &(member){"a.csv", BYTES(TEXT)}, 1);
    char *many = arena_copy_bytes(pool_of_test, zip.data, zip.length);
    ((char *)memmem(many, zip.length, "PK\6\6", 4))[34] = 2;
    check("", "a.zip", (span){many, zip.length}, "!more than 100000 members");
}

static void a_rewritten_text_keeps_the_format_of_its_member(void **state)
{
    (void)state;
    const member members[] = {{"a.jsonl", BYTES("{\"k\":1}\n{\"k\":2}\n")}, {"b.csv", BYTES(TEXT)}};
    const model *m = model_of("*", "member = a.*\nconvert = cat");
    put_bytes("a.zip.x", packed("zip", NULL, "", members, 2), "w");
    batch_file file = {.name = "a.zip.x", .path = "a.zip.x"};
    const reader_options options = {.model = m, .source = m->sources, .file = &file};
    dv_error err = {0};
    reader *r = reader_open(pool_of_test, &options, &err);
    assert_true(contents_has_others(reader_contents(r)));
    put("a.zip.x",
        arena_printf(pool_of_test, "%s{\"k\":2}\n", contents_preamble(reader_contents(r))));
    reader_close(r);

    assert_true(archive_store(pool_of_test, m, "a", &file, &err));
    file = (batch_file){.name = file.name, .sha256 = "delivered", .rewritten_sha256 = file.sha256};
    assert_string_equal(read_file(pool_of_test, &options, true, &err), "k / line 1 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(compressed_files_are_whole_or_refused),
        IN_FOLDER(containers_are_whole_or_refused),
        IN_FOLDER(members_are_chosen_by_pattern),
        IN_FOLDER(nesting_and_expansion_are_limited),
        IN_FOLDER(a_rewritten_text_keeps_the_format_of_its_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
