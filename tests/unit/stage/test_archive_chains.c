/* Files that are stored as differences: their chains, damage, removal and series. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "stage/archive/archive.h"
#include "stage/archive/archive_folder.h"
#include "stage/archive/archive_pack.h"
#include "stage/archive/archive_remove.h"
#include "stage/archive/archive_series.h"
#include "stage/archive/chain_ends.h"
#include "tests/support/folder_fixture.h"

static model m;
static dv_error err;
static unsigned rows;

static void start(void)
{
    m = *model_of("*.csv", "");
    rows = 300;
}

static const char *extract(unsigned part, unsigned day)
{
    buffer text = {0};
    for (unsigned id = 1000 * part; id < 1000 * part + rows; id++)
        buffer_printf(&text, "%u,%u,%u,%u\n", id, id * 2654435761U, id * id * 40503U,
                      (day + id) / 40);
    return buffer_finish(&text, pool_of_test);
}

static batch_file store(unsigned part, unsigned day)
{
    batch_file file = {.name = arena_printf(pool_of_test, "%u_%u.csv", day, part), .path = "in"};
    put("in", extract(part, day));
    assert_true(archive_store(pool_of_test, &m, "a", &file, &err));
    file.path = NULL;
    return file;
}

static archived_file find(batch_file file)
{
    archived_file f;
    assert_true(archive_find(pool_of_test, "archive/a", archive_entry(pool_of_test, &file), &f));
    return f;
}

static bool needs(batch_file file, batch_file base)
{
    return text_equal(find(file).base, find(base).entry);
}

static bool is_readable(batch_file file)
{
    return archive_check(pool_of_test, &m, "a", &file, &err);
}

static void flip(const char *path, long offset)
{
    FILE *f = fopen(path, "r+");
    assert_int_equal(fseek(f, offset, SEEK_SET), 0);
    const int byte = fgetc(f);
    assert_int_equal(fseek(f, offset, SEEK_SET), 0);
    assert_int_not_equal(fputc(byte ^ 0x55, f), EOF);
    assert_int_equal(fclose(f), 0);
}

static void each_part_has_its_chain_of_31(void **state)
{
    (void)state;
    start();
    batch_file files[34][2];
    for (unsigned day = 0; day < 34; day++) {
        if (day % 5 == 0)
            chain_ends_forget(pool_of_test, &m, "a");
        for (unsigned i = 0; i < 2; i++) {
            const unsigned part = (i + day / 3) % 2;
            files[day][part] = store(part, day);
            assert_true(is_readable(files[day][part]));
            assert_true(day % 31 == 0 ? !find(files[day][part]).base
                                      : needs(files[day][part], files[day - 1][part]));
        }
    }
    const instant written = find(files[7][0]).modified;
    store(0, 7);
    assert_int_equal(find(files[7][0]).modified, written);
}

static void damage_is_named_and_never_spreads(void **state)
{
    (void)state;
    start();
    const batch_file files[] = {store(0, 0), store(0, 1), store(0, 2)};
    for (size_t i = 0; i < 2; i++) {
        const archived_file f = find(files[i]);
        for (long offset = 0; offset < f.stored_bytes; offset += i == 0 ? 197 : 3) {
            flip(f.path, offset);
            if (!is_readable(files[2]))
                assert_has(err.message,
                           arena_printf(pool_of_test, "%s\", which is damaged", f.path));
            flip(f.path, offset);
        }
    }
    /* The first is only in the checksum, so it shows when the whole chain has been read. */
    const archived_file root = find(files[0]);
    flip(root.path, root.stored_bytes - 1);
    const batch_file fourth = store(0, 3);
    assert_null(find(fourth).base);
    flip(find(fourth).path, 1000);
    const batch_file fifth = store(0, 4);
    assert_null(find(fifth).base);
    assert_true(is_readable(fifth));

    assert_false(is_readable(files[2]));
    store(0, 0);
    assert_true(is_readable(files[2]));
    assert_int_equal(unlink(find(files[1]).path), 0);
    assert_false(archive_has(pool_of_test, &m, "a", &files[2]));
    assert_false(is_readable(files[2]));
    assert_has(err.message, "_1_0.csv\", which is missing");
}

/* As a difference from another chain's end, or as an end itself, it would join two chains. */
static void lost_base_that_comes_back_stands_alone(void **state)
{
    (void)state;
    start();
    const batch_file files[] = {store(0, 0), store(0, 1), store(0, 2)};
    for (unsigned day = 3; day <= 4; day++) {
        assert_int_equal(unlink(find(files[1]).path), 0);
        if (day == 4)
            chain_ends_forget(pool_of_test, &m, "a");
        store(0, day);
        store(0, 1);
        assert_null(find(files[1]).base);
        assert_true(is_readable(files[2]));
        assert_false(needs(store(0, day + 2), files[1]));
    }
}

/* The copy is made by another thread, a block at a time. */
static void large_file_is_whole_or_not_there(void **state)
{
    (void)state;
    start();
    m.jobs = 2;
    rows = 210000;
    const batch_file first = store(0, 0);
    const batch_file second = store(0, 1);
    assert_true(second.bytes > 6 << 20 && needs(second, first) && is_readable(second));

    m.compress_archive = false;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, before.rlim_max}), 0);
    batch_file third = {.name = "third.csv", .path = "in"};
    const bool is_stored = archive_store(pool_of_test, &m, "a", &third, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_false(is_stored);
    assert_has(err.message, "could not write to archive");
    assert_int_equal(archive_folder_bytes(&m, "a"),
                     find(first).stored_bytes + find(second).stored_bytes);
}

/* By then the draft has copied from the base, and the file must be taken back out of it. */
static void base_that_fails_late_is_not_used(void **state)
{
    (void)state;
    start();
    rows = 12000;
    archived_file base = find(store(0, 0));
    for (unsigned day = 1; day <= 3; day++) {
        flip(base.path, base.stored_bytes - 1 - (day - 1) * base.stored_bytes / 8);
        const batch_file file = store(0, day);
        base = find(file);
        assert_null(base.base);
        assert_true(is_readable(file));
    }
}

static void removal_and_series_need_no_file_that_goes(void **state)
{
    (void)state;
    start();
    batch_file files[6];
    for (unsigned day = 0; day < 6; day++)
        files[day] = store(0, day);
    archive_series *series = archive_series_open(&m, "a");
    batch_file made[2] = {{.name = "x.csv"}, {.name = "y.csv"}};
    for (unsigned i = 0; i < 2; i++) {
        const char *text = extract(0, 6 + i);
        assert_true(archive_series_write(series, (span){text, strlen(text)}, &err));
        made[i].sha256 = archive_series_commit(series, pool_of_test, made[i].name, &err);
    }
    archive_series_close(series);
    assert_null(find(made[0]).base);
    assert_true(needs(made[1], made[0]));

    const names leaving = {(const char *[]){files[0].sha256, files[1].sha256, files[3].sha256}, 3};
    const int64_t before = archive_folder_bytes(&m, "a");
    archive_removal planned = {0};
    archive_removal done = {0};
    assert_true(archive_remove(pool_of_test, &m, "a", leaving, true, &planned, &err));
    assert_int_equal(archive_folder_bytes(&m, "a"), before);
    for (int again = 0; again < 2; again++)
        assert_true(archive_remove(pool_of_test, &m, "a", leaving, false, &done, &err));
    assert_true(planned.files == 3 && done.files == 3);
    assert_int_equal(done.bytes_freed, before - archive_folder_bytes(&m, "a"));
    assert_true(llabs(planned.bytes_freed - done.bytes_freed) < 200);
    for (unsigned day = 0; day < 6; day++)
        assert_int_equal(is_readable(files[day]), !names_have(leaving, files[day].sha256));
    assert_true(needs(files[5], files[4]));
}

/* Its bytes under two names, of which one looks like the other's compressed copy. */
static void delivered_archive_file_is_kept_as_it_is(void **state)
{
    (void)state;
    start();
    const char *packed = find(store(0, 0)).path;
    batch_file files[] = {{.name = "x.csv.zst", .path = packed}, {.name = "x.csv", .path = packed}};
    for (size_t i = 0; i < 2; i++)
        assert_true(archive_store(pool_of_test, &m, "a", &files[i], &err));
    archive_packing done = {0};
    assert_true(archive_pack(pool_of_test, &m, "a", (names){0}, &done, &err));
    assert_true(done.files == 3 && done.converted == 0 && done.problems.count == 0);
    for (size_t i = 0; i < 2; i++)
        assert_true(is_readable(files[i]) && find(files[i]).stored_bytes == files[i].bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(each_part_has_its_chain_of_31),
        IN_FOLDER(damage_is_named_and_never_spreads),
        IN_FOLDER(lost_base_that_comes_back_stands_alone),
        IN_FOLDER(large_file_is_whole_or_not_there),
        IN_FOLDER(base_that_fails_late_is_not_used),
        IN_FOLDER(removal_and_series_need_no_file_that_goes),
        IN_FOLDER(delivered_archive_file_is_kept_as_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
