/* Archive copies, checksums, and files that change while they are read. */
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "stage/archive/archive.h"
#include "stage/inbox/inbox.h"
#include "tests/support/folder_fixture.h"
#include "tests/support/read_file.h"

#define TEXT "k,v\n1,a\n"
#define SHA256 "9bb5ce647fc75a02643200b4260d957b4e7c6fa1e424b5f8e0dc66a40ee696a2"

static size_t count_files(const char *wildcard)
{
    glob_t found = {0};
    const size_t count = glob(wildcard, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static reader_options options_for(const model *m, batch_file *file)
{
    return (reader_options){.model = m, .source = &m->sources[0], .file = file, .archive = true};
}

static const char *read_and_archive(const model *m, batch_file *file, dv_error *err)
{
    const reader_options options = options_for(m, file);
    return read_file(pool_of_test, &options, false, err);
}

static void copy_is_exact_and_read_again(void **state)
{
    (void)state;
    const model *m = model_of("*.csv", "");
    put("a.csv", TEXT);
    assert_int_equal(chmod("a.csv", 0600), 0);
    batch_file file = {.name = "2026/a.csv", .path = "a.csv"};
    dv_error err = {0};
    assert_string_equal(read_and_archive(m, &file, &err), "k|v / 1|a");
    assert_string_equal(file.sha256, SHA256);
    assert_int_equal(file.bytes, strlen(TEXT));
    const char *copy = "archive/a/" SHA256 "_2026_a.csv";
    assert_string_equal(file_text(copy), TEXT);
    struct stat status;
    assert_int_equal(stat(copy, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(count_files("archive/cache/a/incoming-*"), 0);

    file.path = NULL;
    assert_string_equal(read_and_archive(m, &file, &err), "k|v / 1|a");
    static const char *const DAMAGE[] = {"k,v\n1,b\n", "", "k,k\n"};
    for (size_t i = 0; i < COUNT_OF(DAMAGE); i++) {
        put(copy, DAMAGE[i]);
        assert_null(read_and_archive(m, &file, &err));
        assert_int_equal(err.code, DV_FAILED);
        assert_has(err.message, "a.csv\" is damaged");
    }
    assert_int_equal(unlink(copy), 0);
    assert_false(archive_check(pool_of_test, m, "a", &file, &err));
    assert_has(err.message, "a.csv\" is missing");
}

static void compressed_copy_keeps_the_checksum(void **state)
{
    (void)state;
    model m = *model_of("*.csv", "");
    m.compress_archive = true;
    put("a.csv", arena_printf(pool_of_test, "k,v\n%s", repeated("1,abc\n", 100000)));
    batch_file plain = {.name = "a.csv", .path = "a.csv"};
    batch_file file = {.name = repeated("名", 84), .path = "a.csv"};
    dv_error err = {0};
    assert_true(archive_checksum(pool_of_test, &plain, &err));
    const char *rows = read_and_archive(&m, &file, &err);
    assert_string_equal(file.sha256, plain.sha256);
    assert_int_equal(count_files("archive/a/*名.zst"), 1);
    file.path = NULL;
    assert_string_equal(read_and_archive(&m, &file, &err), rows);
    assert_int_equal(file.bytes, plain.bytes);
    assert_int_equal(
        truncate(arena_printf(pool_of_test, "%s.zst", archive_path(pool_of_test, &m, "a", &file)),
                 40),
        0);
    assert_false(archive_check(pool_of_test, &m, "a", &file, &err));
    assert_has(err.message, "is damaged");

    put_gzip("b.gz", TEXT, 1);
    batch_file packed = {.name = "b.gz", .path = "b.gz"};
    assert_true(archive_store(pool_of_test, &m, "a", &packed, &err));
    assert_int_equal(count_files("archive/a/*_b.gz"), 1);
}

static void gzip_content_has_the_plain_checksum(void **state)
{
    (void)state;
    const batch_file file = {.name = "a.csv.gz", .path = "a.csv.gz"};
    dv_error err = {0};
    put_gzip(file.path, "k,v\n", 1);
    put_gzip(file.path, "1,a\n", 1);
    assert_string_equal(archive_unpacked_sha256(pool_of_test, &file, &err), SHA256);
    assert_int_equal(truncate(file.path, 40), 0);
    assert_null(archive_unpacked_sha256(pool_of_test, &file, &err));
    assert_int_equal(err.code, DV_BAD_INPUT);
}

static void promised_checksums_are_compared(void **state)
{
    (void)state;
    static const char *const DIGESTS[] = {"be805fe400d93001bfe949349fb06a2b",
                                          "e0fc515126d3f5b853ddc2e12f5251bba761a217", SHA256};
    const model *m = model_of("*.csv", "");
    for (size_t i = 0; i < COUNT_OF(DIGESTS); i++) {
        batch_file file = {.name = "a.csv", .path = "a.csv", .checksum = DIGESTS[i]};
        dv_error err = {0};
        put("a.csv", TEXT);
        assert_non_null(read_and_archive(m, &file, &err));
        put("a.csv", TEXT "2,b\n");
        assert_null(read_and_archive(m, &file, &err));
        assert_int_equal(err.code, DV_BAD_INPUT);
        assert_int_equal(err.cause, CAUSE_WRONG_CHECKSUM);
        assert_string_not_equal(file.sha256, SHA256);
        assert_true(archive_check(pool_of_test, m, "a", &file, &err));
    }
}

static dv_code code_after_change(const model *m, const char *path, off_t new_size)
{
    batch_file file = {.name = path, .path = path};
    const reader_options options = options_for(m, &file);
    dv_error err = {0};
    reader *r = reader_open(pool_of_test, &options, &err);
    assert_non_null(r);
    assert_int_equal(truncate(path, new_size), 0);
    chunk c = {0};
    bool ok = true;
    do
        ok = reader_next(r, &c, &err);
    while (ok && c.count > 0);
    assert_false(ok && reader_finish(r, 0, &err));
    chunk_free(&c);
    reader_close(r);
    return err.code;
}

static void changing_file_is_not_ready(void **state)
{
    (void)state;
    const model *m = model_of("*.csv", "");
    put("a.csv", repeated(TEXT, 10000));
    assert_int_equal(code_after_change(m, "a.csv", 90000), DV_NOT_READY);
    assert_int_equal(code_after_change(m, "a.csv", 70000), DV_NOT_READY);

    /* Cut short, which would hold the batch if the file had stood still. */
    for (size_t i = 0; i < 600; i++)
        put_gzip("b.csv", TEXT, 30);
    put_bytes("b.csv", BYTES("\x1f\x8b\x08"), "a");
    assert_int_equal(code_after_change(m, "b.csv", 20001), DV_NOT_READY);

    delivery d;
    dv_error err = {0};
    assert_true(inbox_single(pool_of_test, &m->sources[0], "a.csv", NO_INSTANT, &d, &err));
    put("a.csv", TEXT);
    assert_false(archive_store(pool_of_test, m, "a", d.files, &err));
    assert_int_equal(err.code, DV_NOT_READY);
    assert_int_equal(count_files("archive/a/*") + count_files("archive/cache/a/incoming-*"), 0);
}

static void failed_write_leaves_nothing(void **state)
{
    (void)state;
    const model *m = model_of("*.csv", "");
    buffer text = {0};
    for (unsigned i = 0; i < 100000; i++)
        buffer_printf(&text, "%u,a\n", i * 2654435761U);
    put("a.csv", buffer_finish(&text, pool_of_test));
    batch_file file = {.name = "a.csv", .path = "a.csv"};
    dv_error err = {0};
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, before.rlim_max}), 0);
    const char *rows = read_and_archive(m, &file, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_null(rows);
    assert_int_equal(err.code, DV_FAILED);
    assert_has(err.message, "could not write to archive");
    assert_int_equal(count_files("archive/a/*") + count_files("archive/cache/a/incoming-*"), 0);
}

static void sweep_keeps_what_is_named(void **state)
{
    (void)state;
    const model *m = model_of("*.csv", "");
    put("archive/cache/a/old", "");
    put("archive/cache/a/new", "");
    put("archive/cache/b/old", "");
    archive_sweep(pool_of_test, m, "a", (names){(const char *[]){"new"}, 1});
    assert_int_equal(count_files("archive/cache/a/old"), 0);
    assert_int_equal(count_files("archive/cache/*/*"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(copy_is_exact_and_read_again),
        IN_FOLDER(compressed_copy_keeps_the_checksum),
        IN_FOLDER(promised_checksums_are_compared),
        IN_FOLDER(changing_file_is_not_ready),
        IN_FOLDER(failed_write_leaves_nothing),
        IN_FOLDER(sweep_keeps_what_is_named),
        IN_FOLDER(gzip_content_has_the_plain_checksum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
