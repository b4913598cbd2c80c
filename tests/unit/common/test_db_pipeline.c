/* Statements that are deferred or asked ahead, against a real server. */
#include "common/db/db.h"
#include "tests/support/model_support.h"

static const char DIVISION_BY_ZERO[] = "22012";
static const char COUNT[] = "SELECT count(*) FROM pg_temp.t";

static db *conn;
static dv_error err;

static int64_t number(const char *text, db_args args)
{
    const db_rows *rows = db_query(conn, a, text, args, &err);
    must(rows != NULL, &err);
    return db_integer(rows, 0, 0);
}

static void defer(const char *text)
{
    must(db_defer(conn, text, DB_NO_ARGS, &err), &err);
}

static int open_database(void **state)
{
    open_arena(state);
    conn = db_open(getenv("DVLOAD_TEST_URL"), &err);
    return conn && db_run(conn, "CREATE TEMP TABLE t (n integer)", &err) ? 0 : 1;
}

static int close_database(void **state)
{
    db_close(conn);
    return close_arena(state);
}

static void deferred_statements_keep_their_order(void **state)
{
    (void)state;
    must(db_begin(conn, "BEGIN", &err), &err);
    for (int i = 0; i < 200; i++)
        defer("INSERT INTO pg_temp.t SELECT count(*) FROM pg_temp.t");
    assert_int_equal(number("SELECT 1; SELECT max(n) FROM pg_temp.t", DB_NO_ARGS), 199);
    defer("DELETE FROM pg_temp.t");
    must(db_commit(conn, DB_COMMIT_AT_ONCE, &err), &err);
    assert_int_equal(number(COUNT, DB_NO_ARGS), 0);
}

static void a_rollback_forgets_what_was_deferred(void **state)
{
    (void)state;
    must(db_begin(conn, "BEGIN", &err), &err);
    defer("INSERT INTO pg_temp.t VALUES (1)");
    db_rollback(conn);
    assert_false(db_in_transaction(conn));
    assert_int_equal(number(COUNT, DB_NO_ARGS), 0);
}

static void no_savepoint_hides_a_deferred_failure(void **state)
{
    (void)state;
    must(db_begin(conn, "BEGIN", &err), &err);
    must(db_run(conn, "INSERT INTO pg_temp.t VALUES (1); SAVEPOINT s", &err), &err);
    defer("SELECT 1 / 0");
    assert_false(db_run(conn, "SELECT 1", &err));
    assert_false(db_run(conn, "ROLLBACK TO s", &err));
    assert_false(db_commit(conn, DB_COMMIT_AT_ONCE, &err));
    assert_string_equal(err.sqlstate, DIVISION_BY_ZERO);
    db_rollback(conn);
    assert_int_equal(number(COUNT, DB_NO_ARGS), 0);
}

static void nothing_is_written_after_a_begin_that_fails(void **state)
{
    (void)state;
    must(db_begin(conn, "BEGIN NONSENSE", &err), &err);
    defer("INSERT INTO pg_temp.t VALUES (1)");
    assert_false(db_run(conn, "INSERT INTO pg_temp.t VALUES (2)", &err));
    assert_false(db_run(conn, "INSERT INTO pg_temp.t VALUES (3)", &err));
    db_rollback(conn);
    assert_int_equal(number(COUNT, DB_NO_ARGS), 0);
}

static void a_savepoint_recovers_from_the_callers_own_failure(void **state)
{
    (void)state;
    must(db_begin(conn, "BEGIN", &err), &err);
    defer("INSERT INTO pg_temp.t VALUES (1)");
    defer("SAVEPOINT s");
    assert_false(db_run(conn, "SELECT 1 / 0", &err));
    must(db_run(conn, "ROLLBACK TO s", &err), &err);
    assert_int_equal(number(COUNT, DB_NO_ARGS), 1);
    db_rollback(conn);
}

static void a_failure_of_the_implicit_commit_is_reported(void **state)
{
    (void)state;
    must(db_run(conn, "CREATE TEMP TABLE u (n integer UNIQUE INITIALLY DEFERRED)", &err), &err);
    db_ask_ahead(conn, COUNT, DB_NO_ARGS);
    assert_false(db_run(conn, "INSERT INTO pg_temp.u VALUES (1), (1)", &err));
    assert_string_equal(err.sqlstate, "23505");
    assert_int_equal(number("SELECT count(*) FROM pg_temp.u", DB_NO_ARGS), 0);
}

/* All statements that travel together have one transaction, and so one id. */
static void an_answer_serves_only_the_same_query_and_only_once(void **state)
{
    static const char ID[] = "SELECT txid_current() + $1";
    (void)state;
    db_ask_ahead(conn, ID, DB_ARGS("1000"));
    int64_t id = number(ID, DB_ARGS("0"));
    assert_int_equal(number(ID, DB_ARGS("1000")), id + 1000);
    assert_true(number(ID, DB_ARGS("1000")) > id + 1000);

    db_ask_ahead(conn, ID, DB_ARGS("1000"));
    id = number(ID, DB_ARGS("0"));
    assert_true(number(ID, DB_ARGS("5000")) > id + 5000);
    assert_true(number(ID, DB_ARGS("1000")) > id + 1000);
}

static void a_deferred_write_outdates_an_answer(void **state)
{
    (void)state;
    must(db_begin(conn, "BEGIN", &err), &err);
    db_ask_ahead(conn, COUNT, DB_NO_ARGS);
    assert_int_equal(number("SELECT 7", DB_NO_ARGS), 7);
    defer("INSERT INTO pg_temp.t VALUES (1)");
    assert_int_equal(number(COUNT, DB_NO_ARGS), 1);
    db_rollback(conn);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deferred_statements_keep_their_order),
        cmocka_unit_test(a_rollback_forgets_what_was_deferred),
        cmocka_unit_test(no_savepoint_hides_a_deferred_failure),
        cmocka_unit_test(nothing_is_written_after_a_begin_that_fails),
        cmocka_unit_test(a_savepoint_recovers_from_the_callers_own_failure),
        cmocka_unit_test(a_failure_of_the_implicit_commit_is_reported),
        cmocka_unit_test(an_answer_serves_only_the_same_query_and_only_once),
        cmocka_unit_test(a_deferred_write_outdates_an_answer),
    };
    return cmocka_run_group_tests(tests, open_database, close_database);
}
