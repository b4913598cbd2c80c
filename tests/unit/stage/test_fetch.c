#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stage/fetch/fetch.h"
#include "stage/fetch/query_text.h"
#include "tests/support/stage_fixture.h"

#define DATE clock_parse("2026-01-02T03:04:05")

static source source_of(fixture *f, source_kind kind)
{
    configure(f,
              "[source orders]\nfiles = o.csv\nextract = full\n"
              "[source other]\nfiles = p.csv\nextract = full\n"
              "[hub o]\nfrom.orders = id\nfrom.other = id\n");
    return (source){.name = "s", .kind = kind, .connect = f->url};
}

/* It also removes the file. */
static const char *file_text(fixture *f, const fetched *result)
{
    const size_t length = (size_t)result->file.bytes;
    char *text = arena_alloc(f->a, length + 1, 1);
    const int fd = open(result->file.path, O_RDONLY);
    assert_int_equal(read(fd, text, length + 1), length);
    close(fd);
    assert_int_equal(unlink(result->file.path), 0);
    return text;
}

static void expect_failure(fixture *f, bool ok, dv_code code, const char *piece)
{
    assert_false(ok);
    expect_within(arena_printf(f->a, "%s %s", f->err.message, f->err.detail), piece);
    assert_int_equal(f->err.code, code);
    assert_int_equal(count_files(f, "archive/cache/s"), 0);
}

static void a_command_gets_its_source_and_date_but_no_url(void **state)
{
    fixture *f = *state;
    source s = source_of(f, SOURCE_COMMAND);
    setenv("DVLOAD_URL", "secret", 1);
    s.command = "cat; ls *.ini; echo $DVLOAD_SOURCE $DVLOAD_DATE ${DVLOAD_URL-none}; seq 50000 >&2";
    fetched result;
    expect_ok(f, fetch_command(f->a, f->model, &s, DATE, &result, &f->err));
    assert_string_equal(result.file.name, "s_20260102T030405.csv");
    assert_int_equal(result.rows, -1);
    assert_string_equal(file_text(f, &result), "dvload.ini\ns 2026-01-02T03:04:05 none\n");
}

static void a_failing_command_leaves_nothing(void **state)
{
    fixture *f = *state;
    source s = source_of(f, SOURCE_COMMAND);
    fetched result;
    s.command = "echo id; seq 9999 >&2; exit 3 # secret";
    expect_failure(f, fetch_command(f->a, f->model, &s, DATE, &result, &f->err), DV_FAILED,
                   "status 3");
    expect_within(f->err.detail, "9998\n9999");
    assert_null(strstr(f->err.message, "secret"));
    s.command = "kill -9 $$";
    expect_failure(f, fetch_command(f->a, f->model, &s, DATE, &result, &f->err), DV_FAILED,
                   "signal 9");
}

static void standard_input_is_taken_whole(void **state)
{
    fixture *f = *state;
    const source s = source_of(f, SOURCE_FILES);
    assert_non_null(freopen(put_file(f, "in", "id\n1\n").path, "r", stdin));
    fetched result;
    expect_ok(f, fetch_standard_input(f->a, f->model, &s, DATE, &result, &f->err));
    assert_string_equal(file_text(f, &result), "id\n1\n");
}

static const char *fetch_since(fixture *f, const source *s, const char **mark)
{
    fetched result;
    expect_ok(f, fetch_query(f->a, f->model, s, DATE, *mark, &result, &f->err));
    *mark = result.watermark;
    return file_text(f, &result);
}

static void a_watermark_loses_no_row_at_its_edge(void **state)
{
    fixture *f = *state;
    source s = source_of(f, SOURCE_QUERY);
    s.query = "SELECT * FROM w ORDER BY id; -- all";
    s.watermark = "changed_on";
    const char *mark = NULL;
    ask(f, "CREATE TABLE public.w (id int, \"Changed On\" date)");
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n");
    assert_null(mark);
    ask(f, "INSERT INTO public.w VALUES (1, '2026-01-01'), (2, '2026-01-05')");
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n1,2026-01-01\n2,2026-01-05\n");
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n");
    ask(f, "INSERT INTO public.w VALUES (3, '2026-01-05')");
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n2,2026-01-05\n3,2026-01-05\n");
    ask(f, "INSERT INTO public.w VALUES (4, '2026-01-06')");
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n4,2026-01-06\n");
    ask(f, "INSERT INTO public.w VALUES (5, NULL)");
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n4,2026-01-06\n5,\n");
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n");

    ask(f, "DELETE FROM public.w WHERE id IN (3, 4)");
    s.overlap = "1 day";
    assert_string_equal(fetch_since(f, &s, &mark), "id,Changed On\n2,2026-01-05\n5,\n");
    assert_string_equal(mark, "2026-01-06");

    query_timing timing;
    expect_ok(f, fetch_time_query(f->a, &s, mark, &timing, &f->err));
    assert_int_equal(timing.rows, 2);
    expect_within(timing.sql, "'2026-01-06'");
}

static void a_failing_query_names_its_cause(void **state)
{
    fixture *f = *state;
    const struct {
        const char *query;
        const char *watermark;
        const char *overlap;
        dv_code code;
        const char *piece;
    } cases[] = {
        {"SELECT 1 / (3 - n) FROM generate_series(1, 5) n", NULL, NULL, DV_FAILED, "by zero"},
        {"SELECT nextval('counter')", NULL, NULL, DV_FAILED, "read-only"},
        {"SELECT pg_terminate_backend(pg_backend_pid())", NULL, NULL, DV_FAILED, "source \"s\""},
        {"SELECT 1; SELECT 2", NULL, NULL, DV_USAGE, "more than one statement"},
        {"SELECT 1 AS id", "at", NULL, DV_USAGE, "no column \"at\""},
        {"SELECT now() AS at", "at", "5", DV_USAGE, "overlap \"5\""},
    };
    ask(f, "CREATE SEQUENCE public.counter");
    source s = source_of(f, SOURCE_QUERY);
    fetched result;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        s.query = cases[i].query;
        s.watermark = cases[i].watermark;
        s.overlap = cases[i].overlap;
        expect_failure(f, fetch_query(f->a, f->model, &s, DATE, NULL, &result, &f->err),
                       cases[i].code, cases[i].piece);
    }
    const char *const urls[] = {
        arena_printf(f->a, "host=%s user=secret password=secret", path_of(f, "secret")),
        arena_printf(f->a, "%s%cdbname=secret", f->url, strchr(f->url, '?') ? '&' : '?')};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        s.connect = urls[i];
        expect_failure(f, fetch_query(f->a, f->model, &s, DATE, NULL, &result, &f->err), DV_FAILED,
                       "could not connect");
        assert_null(strstr(f->err.message, "secret"));
    }
}

static void a_query_on_the_stage_sees_one_date(void **state)
{
    fixture *f = *state;
    source s = source_of(f, SOURCE_STAGE_QUERY);
    ask(f, "CREATE TABLE stage.orders AS SELECT * FROM (VALUES (2, 1), (1, 1), (9, 0)) v(id, day)");
    const stage_input input = {"orders", "SELECT id FROM stage.orders WHERE day = 1"};
    const char *const queries[] = {
        "SELECT id FROM orders;",
        "SELECT orders.id FROM STAGE . \"orders\" WHERE true -- stage.other",
        "SELECT stage.orders.id FROM/**/stage.orders",
        "SELECT o.id FROM stage.orders o JOIN stage.orders AS p USING (id)",
        "WITH orders AS (SELECT 7 AS id) TABLE stage.orders",
        "SELECT id FROM stage.orders WHERE 'stage.other' = $q$stage.other$q$ AND E'\\';' <> ''",
        arena_printf(f->a, "SELECT id FROM %s.stage.orders", ask(f, "SELECT current_database()")),
    };
    fetched result;
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        s.query = queries[i];
        expect_ok(
            f, fetch_stage_query(f->a, f->model, &s, DATE, f->conn, &input, 1, &result, &f->err));
        assert_int_equal(result.rows, 2);
        assert_string_equal(file_text(f, &result), "id\n1\n2\n");
    }
    s.query = "SELECT * FROM stage.other";
    expect_failure(
        f, fetch_stage_query(f->a, f->model, &s, DATE, f->conn, &input, 1, &result, &f->err),
        DV_USAGE, "\"after\" does not name");
    s.query = "SELECT nothing FROM orders";
    expect_failure(
        f, fetch_stage_query(f->a, f->model, &s, DATE, f->conn, &input, 1, &result, &f->err),
        DV_FAILED, "nothing");
    assert_string_equal(
        ask(f, "SELECT current_setting('search_path'), current_setting('transaction_read_only')"),
        "pg_catalog, pg_temp|off");
}

static void a_query_that_is_not_one_statement_is_refused(void **state)
{
    fixture *f = *state;
    const char *const queries[] = {"",          "-- x", "SELECT 'a", "SELECT /* /* */ 1",
                                   "SELECT $$", "1) (", "("};
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        assert_null(query_text_body(f->a, queries[i], &f->err));
    assert_string_equal(query_text_body(f->a, "SELECT ';', a$b$, $1;; /* x */", &f->err),
                        "SELECT ';', a$b$, $1");
}

static void interrupt(int signal_number)
{
    (void)signal_number;
    db_interrupt(); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for this
}

/* It comes last, since an interrupt is for good. The command's child holds a FIFO open. */
static void an_interrupt_ends_the_whole_command(void **state)
{
    fixture *f = *state;
    source s = source_of(f, SOURCE_COMMAND);
    assert_int_equal(mkfifo(path_of(f, "alive"), 0600), 0);
    const int alive = open(path_of(f, "alive"), O_RDONLY | O_NONBLOCK);
    db_close(f->conn);
    f->conn = NULL;
    signal(SIGUSR1, interrupt);
    s.command = "(trap '' TERM; exec 3>alive; kill -USR1 $PPID; sleep 30) & wait";
    fetched result;
    expect_failure(f, fetch_command(f->a, f->model, &s, DATE, &result, &f->err), DV_INTERRUPTED,
                   "interrupted");
    struct pollfd closed = {.fd = alive};
    assert_int_equal(poll(&closed, 1, 10000), 1);
    close(alive);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_command_gets_its_source_and_date_but_no_url),
        FIXTURE_TEST(a_failing_command_leaves_nothing),
        FIXTURE_TEST(standard_input_is_taken_whole),
        FIXTURE_TEST(a_watermark_loses_no_row_at_its_edge),
        FIXTURE_TEST(a_failing_query_names_its_cause),
        FIXTURE_TEST(a_query_on_the_stage_sees_one_date),
        FIXTURE_TEST(a_query_that_is_not_one_statement_is_refused),
        FIXTURE_TEST(an_interrupt_ends_the_whole_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
