/* Patterns, and what the inbox makes of a folder. */
#include "stage/inbox/inbox.h"
#include "stage/inbox/pattern.h"
#include "stage/inbox/upload.h"
#include "tests/support/folder_fixture.h"

#define MD5_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define MD5_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"

static void patterns_read_dates(void **state)
{
    (void)state;
    static const char *const EXAMPLES[][3] = {
        {"a_{date}.csv", "a_20260102.CSV", "2026-01-02T00:00:00.000000Z"},
        {"a_{date}.csv", "a_2026-01-02T03:04:05.25Z.csv", "2026-01-02T03:04:05.250000Z"},
        {"a_{date}.csv", "a_20260102030405678.csv", "2026-01-02T03:04:05.678000Z"},
        {"a_{date}.csv", "a_2026-01-02_03-04-05.csv", "2026-01-02T03:04:05.000000Z"},
        {"a_{date}.csv", "a_2026-01-02 0304.csv", "2026-01-02T03:04:00.000000Z"},
        {"a_{date}_{part}.csv", "a_20260102_0001.csv", "2026-01-02T00:00:00.000000Z"},
        {"*{date}*", "7_20260102_9999_x", "2026-01-02T00:00:00.000000Z"},
        {"{date:%d%m%y}.txt", "020126.txt", "2026-01-02T00:00:00.000000Z"},
        {"{date:%-d %B %Y}", "2 January 2026", "2026-01-02T00:00:00.000000Z"},
        {"{date:%Y%j}", "2024366", "2024-12-31T00:00:00.000000Z"},
        {"{date:%F %T}", "2026-01-02 03:04:05", "2026-01-02T03:04:05.000000Z"},
        {"{date:%Y/%m}/a_{date}.csv", "2026/01/a_20260102.csv", "2026-01-02T00:00:00.000000Z"},
        {"{date:%Y/%m}/a_{date}.csv", "2026/02/a_20260102.csv", NULL},
        {"a_{date}.csv", "a_20260230.csv", NULL},
        {"a_{date}.csv", "a_20260102_2460.csv", NULL},
        {"a_{date}.csv", "A_20260102.csv", NULL},
        {"a_{date}.csv", "a_20260102.csv.tmp", NULL},
        {"*{date}.csv", "920260102.csv", NULL},
        {"*{date}.csv", "x/20260102.csv", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        const char *name = EXAMPLES[i][1];
        const pattern *p = pattern_compile(pool_of_test, EXAMPLES[i][0], &(dv_error){0});
        pattern_values values;
        const char *date = pattern_match(p, (span){name, strlen(name)}, &values)
                               ? clock_iso(pool_of_test, values.date)
                               : NULL;
        if (!text_equal(date, EXAMPLES[i][2]))
            fail_msg("%s gives %s", name, date ? date : "no match");
    }
    static const char *const WRONG[] = {"{day}",       "a{date",   "{date:%Q}",
                                        "{date:%d%m}", "{date:%}", "inbox/"};
    for (size_t i = 0; i < COUNT_OF(WRONG); i++) {
        dv_error err = {0};
        assert_null(pattern_compile(pool_of_test, WRONG[i], &err));
        assert_int_equal(err.code, DV_USAGE);
    }
}

/* Empty files, all of one age. */
static void touch_at(const char *paths, time_t seconds)
{
    for (char *rest = arena_copy(pool_of_test, paths); rest;) {
        const char *path = strsep(&rest, " ");
        put_bytes(path, BYTES(""), "a");
        assert_int_equal(
            utimensat(AT_FDCWD, path, (struct timespec[]){{seconds, 0}, {seconds, 0}}, 0), 0);
    }
}

static void touch(const char *paths)
{
    touch_at(paths, 86400);
}

/* "date file=checksum file [what it waits for]; ... strays: ..." */
static const char *found(const model *m)
{
    inbox *box = inbox_new(pool_of_test, m);
    deliveries all = {0};
    names strays = {0};
    dv_error err = {0};
    if (!inbox_find(box, &m->sources[0], &all, &err) || !inbox_strays(box, &strays, &err))
        return arena_copy(pool_of_test, err.message);
    buffer text = {0};
    for (size_t n = 0; n < all.count; n++) {
        const delivery *d = &all.items[n];
        buffer_add_text(&text, clock_brief(pool_of_test, d->extract_dts));
        for (const batch_file *f = d->files; f < d->files + d->file_count; f++)
            buffer_printf(&text, " %s%s%.1s", f->name, f->checksum ? "=" : "",
                          f->checksum ? f->checksum : "");
        if (d->waits_for)
            buffer_printf(&text, " [%s]", d->waits_for);
        buffer_add_text(&text, "; ");
    }
    buffer_printf(&text, "strays: %s", names_join(pool_of_test, strays, " "));
    return buffer_finish(&text, pool_of_test);
}

static void deliveries_come_by_date(void **state)
{
    (void)state;
    const model *m = model_of("in/a_{date}.csv", "");
    assert_string_equal(found(m), "strays: ");
    touch(
        "in/a_20260103.csv.GZ in/a_2026-01-04.CSV in/a_20260102.csv in/a_20260102.csv.gz "
        "in/a_20260230.csv in/.hidden in/b\xff in/a_20260105.csv/x");
    assert_string_equal(
        found(m),
        "2026-01-02 a_20260102.csv; 2026-01-03 a_20260103.csv.GZ; 2026-01-04 a_2026-01-04.CSV; "
        "strays: in/a_20260102.csv.gz in/a_20260230.csv in/b%FF");
    touch_at("in/a_20260102.csv.gz", 90000);
    assert_has(found(m), "2026-01-02 a_20260102.csv.gz;");
}

static void stars_take_only_data(void **state)
{
    (void)state;
    touch("in/b\xe4 in/.c in/d.tmp in/e.csv.part in/f~ in/~$g.csv in/h.done archive/x .dvload/y");
    touch_at("in/z", 60);
    assert_string_equal(
        found(
            model_of("*/*", "[source b]\nfiles = in/z\nextract = full\ndone_marker = {file}.done")),
        "1970-01-01T00:01:00 in/z; 1970-01-02 in/b%E4; strays: in/d.tmp in/e.csv.part in/f~ in/~$g.csv");
    assert_string_equal(found(model_of("*", "")), "strays: ");
    assert_has(found(model_of("archive/*", "")), "dvload's own folders");
}

static void parts_must_be_complete(void **state)
{
    (void)state;
    touch(
        "20260101/p0 20260101/p1 20260102/p1 20260102/p3 20260103/p2 20260104/p1of3 20260104/p2of3 "
        "20260105/p1_of_2 20260105/p2_of_2");
    const model *m = model_of("{date}/p{part}", "");
    assert_string_equal(found(m),
                        "2026-01-01 20260101/p0 20260101/p1; "
                        "2026-01-02 20260102/p1 20260102/p3 [part 2 of \"{date}/p{part}\"]; "
                        "2026-01-03 20260103/p2 [part 1 of \"{date}/p{part}\"]; "
                        "2026-01-04 20260104/p1of3 20260104/p2of3 [part 3 of \"{date}/p{part}\"]; "
                        "2026-01-05 20260105/p1_of_2 20260105/p2_of_2; strays: ");
    for (int part = 2; part <= 10; part++)
        touch(arena_printf(pool_of_test, "20260101/p%d", part));
    assert_has(found(m), "20260101/p9 20260101/p10; ");
}

static void markers_release_deliveries(void **state)
{
    (void)state;
    touch("in/a_20260101.csv in/a_20260102.csv.gz");
    touch_at("in/a_2026-01-01.ok flags/a_20260102.csv.ok in/READY", 60);
    assert_has(
        found(model_of("in/a_{date}*", "done_marker = a_{date}.ok")),
        "a_20260101.csv; 2026-01-02 a_20260102.csv.gz [done marker \"a_20260102.ok\" for \"a_20260102.csv.gz\"]; strays: in/READY");
    assert_has(found(model_of("in/a_{date}.csv", "done_marker = flags/{file}.ok")),
               "for \"a_20260101.csv\"]; 2026-01-02 a_20260102.csv.gz; ");
    assert_has(found(model_of("in/a_{date}.csv", "done_marker = f/{date:%y/%b/%-d_%j}*.ok")),
               "[done marker \"f/26/Jan/1_001*.ok\" for \"a_20260101.csv\"]");
    touch("flags/a_20260101.csv");
    assert_has(found(model_of("in/*_{date}.csv", "done_marker = flags/a_{date}.csv")),
               "2026-01-01 a_20260101.csv; ");
    const model *m = model_of("in/a_{date}.csv", "done_marker = READY");
    assert_has(found(m), "older than the data");
    touch("in/READY");
    assert_has(found(m), "a_20260101.csv; 2026-01-02 a_20260102.csv.gz; ");
}

static void checksum_files_are_read(void **state)
{
    (void)state;
    static const char *const EXAMPLES[][3] = {
        {"{file}.md5",
         "\xef\xbb\xbf"
         "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\r\n",
         "a_1.csv=a;"},
        {"{file}.md5", MD5_A "  -\n", "a_1.csv=a;"},
        {"{file}.md5", "MD5 (a_1.csv) = " MD5_B "\n", "a_1.csv=b;"},
        {"{file}.md5", "abc\n", "holds no SHA-256"},
        {"a_*.md5", MD5_B " *./in/a_1.csv\n" MD5_A "  data_1.csv\n", "a_1.csv=b;"},
        {"a_*.md5", MD5_A "  other.csv\n", "does not list that file"},
        {"{file}.sha256", "", "[checksum file \"a_1.csv.sha256\" for \"a_1.csv\"]"},
    };
    touch("in/a_1.csv");
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        put("in/a_1.csv.md5", EXAMPLES[i][1]);
        assert_has(found(model_of("in/*.csv", arena_printf(pool_of_test, "checksum_file = %s",
                                                           EXAMPLES[i][0]))),
                   EXAMPLES[i][2]);
    }
    touch("in/a_2.csv");
    put("in/SUMS", MD5_A "  a_1.csv\n" MD5_B "  a_2.csv\n");
    assert_has(found(model_of("in/a_{part}.csv", "checksum_file = SUMS")),
               " a_1.csv=a a_2.csv=b; ");
}

static void single_file_and_its_writer(void **state)
{
    (void)state;
    const source *s = &model_of("in/a_{date}.csv", "")->sources[0];
    touch("b/a_20260102.csv.gz b/other.csv");
    delivery d;
    dv_error err = {0};
    assert_true(inbox_single(pool_of_test, s, "b/a_20260102.csv.gz", NO_INSTANT, &d, &err));
    assert_string_equal(d.files[0].name, "a_20260102.csv.gz");
    assert_true(d.dated && d.extract_dts == clock_parse("2026-01-02"));
    assert_true(inbox_single(pool_of_test, s, "b/other.csv", NO_INSTANT, &d, &err));
    assert_true(!d.dated && d.extract_dts == clock_parse("1970-01-02"));
    assert_int_equal(upload_look(pool_of_test, &d).state, UPLOAD_DONE);

    const int fd = open("b/other.csv", O_RDONLY);
    const bool leases = fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
    close(fd);
    const int writer = open("b/other.csv", O_WRONLY);
    assert_int_equal(upload_look(pool_of_test, &d).state == UPLOAD_OPEN, leases);
    close(writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(patterns_read_dates),        IN_FOLDER(deliveries_come_by_date),
        IN_FOLDER(stars_take_only_data),       IN_FOLDER(parts_must_be_complete),
        IN_FOLDER(markers_release_deliveries), IN_FOLDER(checksum_files_are_read),
        IN_FOLDER(single_file_and_its_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
