#include <unistd.h>

#include "stage/archive/archive.h"
#include "stage/archive/chain_ends.h"
#include "tests/support/stage_fixture.h"

static const stage_sizes TINY = {.chunk_bytes = 64, .run_bytes = 64, .partition_size = 8};

static void configure_source(fixture *f, const char *warehouse, const char *settings)
{
    configure(f, arena_printf(f->a,
                              "[warehouse]\n%s\n"
                              "[source s]\nfiles = s_{date}.csv\nextract = full\n%s\n"
                              "[hub c]\nfrom.s = id\n[hub shop]\nfrom.s = shop\n"
                              "[satellite c]\nsource = s\nparent = c\n",
                              warehouse, settings));
}

static stage_result stage_text(fixture *f, const char *text)
{
    batch_file *file = ARENA_NEW(f->a, batch_file, 1);
    *file = put_file(f, "s.csv", text);
    const stage_request request = request_for(f, file, 1);
    return stage(f, &request);
}

static void expect_held(fixture *f, const stage_request *request)
{
    stage_result result;
    assert_false(stage_files(f->a, request, &result, &f->err));
    assert_int_equal(f->err.code, DV_BAD_INPUT);
    chain_ends_forget(f->a, f->model, "s");
    assert_int_equal(count_files(f, "archive/cache/s"), 0);
    for (size_t i = 0; i < request->file_count; i++)
        expect_ok(f, archive_check(f->a, f->model, "s", &request->files[i], &f->err));
}

static void send_rejects(fixture *f, const stage_result *result)
{
    ask(f,
        "DROP TABLE IF EXISTS stage.r; CREATE TABLE stage.r (batch_id bigint, part integer,"
        " line_number bigint, raw text, reason text, keys bytea[], keys_sure boolean)");
    expect_ok(f, reject_file_send(result->rejects, f->conn, "stage.r", 7, &f->err));
    reject_file_free(result->rejects);
}

/* A header and `rows` rows with the keys from `first` on. */
static const char *many_rows(fixture *f, size_t first, size_t rows)
{
    buffer text = {0};
    buffer_add_text(&text, "id,shop,v\n");
    for (size_t i = first; i < first + rows; i++)
        buffer_printf(&text, "%zu,S%zu,x\n", i, i % 50);
    return buffer_finish(&text, f->a);
}

static void rows_keep_their_text_and_hash_the_canonical_form(void **state)
{
    fixture *f = *state;
    configure_source(f, "", "type.n = decimal\ntype.gone = date\noptional = gone");
    const stage_result result = stage_text(f, "id,shop,n\na,7,1.50\n\n,,\n b ,,1.5\nc,7,\n");
    assert_int_equal(result.rows_read, 3);
    assert_null(result.rejects);
    assert_null(result.changed);
    const size_t n = model_type_index(model_source(f->model, "s"), "n");
    assert_string_equal(ask(f, arena_printf(f->a,
                                            "SELECT line_number, _part, id, n, _t%zu = 1.5, gone, "
                                            "_t%zu FROM stage.t ORDER BY 1",
                                            n, 1 - n)),
                        "2|0|a|1.50|t|~|~\n5|0| b |1.5|t|~|~\n6|0|c|~|~|~|~");
    assert_string_equal(ask(f,
                            "SELECT hk_c = substr(sha256('B'), 1, 16), encode(hk_shop, 'hex')"
                            " FROM stage.t WHERE line_number = 5"),
                        "t|00000000000000000000000000000000");
    stage_text(f, "id,shop,n\na,7,1.50\nb,7,1.5\nc,7,1.51\n");
    assert_string_equal(ask(f, "SELECT count(DISTINCT hd_sat_c) FROM stage.t"), "2");
}

static void automatedv_stages_a_ghost_as_null(void **state)
{
    fixture *f = *state;
    configure_source(f, "hash = md5\nhash_rules = automatedv", "");
    stage_text(f, "id,shop\na,\n");
    assert_string_equal(ask(f, "SELECT encode(hk_c, 'hex') = md5('A'), hk_shop FROM stage.t"),
                        "t|~");
}

static void rejected_rows_keep_their_text_and_what_keys_can_be_read(void **state)
{
    fixture *f = *state;
    configure_source(f, "", "type.at = integer\norder_by = at");
    const stage_result result = stage_text(f,
                                           "id,shop,at\n"
                                           "ok,1,1\n"
                                           "a,1,soon\n"
                                           " ,1,1\n"
                                           "a,1,\n"
                                           "a,1\n"
                                           "a,1,1b,1,1\n"
                                           "a,\"1\n2\"\n"
                                           "a,\xff,1\n");
    assert_int_equal(result.rows_staged, 1);
    assert_int_equal(result.rows_rejected, 8);
    assert_null(result.state);
    send_rejects(f, &result);
    const size_t key = key_index(model_source(f->model, "s"), "hk_c") + 1;
    assert_string_equal(
        ask(f, arena_printf(f->a,
                            "SELECT line_number, raw, keys[%zu] = substr(sha256('A'), 1, 16),"
                            " keys_sure FROM stage.r WHERE batch_id = 7 AND keys[%zu] IS NULL"
                            " ORDER BY 1",
                            key, 3 - key)),
        "3|a,1,soon|t|t\n4| ,1,1|~|t\n5|a,1,|t|t\n6|a,1|t|f\n7|a,1,1b,1,1|~|f\n"
        "8|a,\"1|~|f\n9|2\"|~|f\n10|a,\\xff,1|~|f");
    const char *reasons = ask(f, "SELECT reason FROM stage.r ORDER BY line_number");
    expect_within(reasons, "has \"soon\" in column \"at\", which is not");
    expect_within(reasons, "has an empty key in column \"id\"\nhas no value in column \"at\"");

    const stage_result later_key = stage_text(f, "shop,id,at\n1,a\n");
    send_rejects(f, &later_key);
    assert_string_equal(ask(f, "SELECT keys FROM stage.r"), "{NULL,NULL}");
}

static void parts_may_order_their_columns_freely(void **state)
{
    fixture *f = *state;
    configure_source(f, "jobs = 3", "");
    batch_file files[] = {put_file(f, "1.csv", "id,shop,v\na,1,x\n"),
                          put_file(f, "2.csv", "id,shop,v\n"),
                          put_file(f, "3.csv", "v,id,shop\nx,b,1\n")};
    progress done = {0};
    stage_request request = request_for(f, files, COUNT_OF(files));
    request.progress = &done;
    stage(f, &request);
    assert_string_equal(ask(f, "SELECT _part, line_number, id, shop, v FROM stage.t ORDER BY 1"),
                        "0|2|a|1|x\n2|2|b|1|x");
    assert_string_equal(ask(f, "SELECT count(DISTINCT hd_sat_c) FROM stage.t"), "1");
    assert_int_equal(done.rows_done, 2);
    assert_int_equal(done.bytes_done, files[0].bytes + files[1].bytes + files[2].bytes);

    names raw;
    expect_ok(f, raw_records_find(f->a, f->model, request.source, &files[2], request.required,
                                  (int64_t[]){2}, 1, &raw, &f->err));
    assert_string_equal(raw.items[0], "x,b,1");
    assert_false(raw_records_find(f->a, f->model, request.source, &files[2], request.required,
                                  (int64_t[]){3}, 1, &raw, &f->err));
}

static void the_earliest_fault_holds_the_batch_with_any_job_count(void **state)
{
    fixture *f = *state;
    for (int jobs = 1; jobs <= 4; jobs++) {
        configure_source(f, arena_printf(f->a, "jobs = %d", jobs), "");
        batch_file files[] = {put_file(f, "1.csv", many_rows(f, 0, 300)),
                              put_file(f, "2.csv", many_rows(f, 300, 300)),
                              put_file(f, "3.csv", "id,shop,other\n"), put_file(f, "4.csv", "")};
        stage_request request = request_for(f, files, COUNT_OF(files));
        request.sizes = TINY;
        expect_held(f, &request);
        assert_string_equal(f->err.message, "file \"3.csv\" has other columns than \"1.csv\"");

        files[1].checksum = "00000000000000000000000000000000";
        ask(f, "DROP TABLE stage.t");
        expect_held(f, &request);
        assert_int_equal(f->err.cause, CAUSE_WRONG_CHECKSUM);
    }
}

static void key_statistics_find_a_single_pair(void **state)
{
    fixture *f = *state;
    configure_source(f, "jobs = 2", "");
    const source *s = model_source(f->model, "s");
    const char *const last_rows[] = {"X,S1,x\n", " 17,S1,x\n", "x,S1,x\n"};
    for (size_t i = 0; i < COUNT_OF(last_rows); i++) {
        batch_file file =
            put_file(f, "s.csv", arena_printf(f->a, "%s%s", many_rows(f, 0, 12000), last_rows[i]));
        stage_request request = request_for(f, &file, 1);
        request.sizes =
            (stage_sizes){.chunk_bytes = 4096, .run_bytes = 8192, .partition_size = 500};
        const key_summary *key_summaries = stage(f, &request).key_summaries;
        const key_summary own = key_summaries[key_index(s, "hk_c")];
        assert_int_equal(own.unique, i != 1);
        assert_int_equal(own.tidy, i != 1);
        assert_int_equal(own.unfolded, i != 2);
        assert_false(key_summaries[key_index(s, "hk_shop")].unique);
    }
    assert_string_equal(ask(f,
                            "SELECT count(*) FROM stage.t"
                            " WHERE hk_shop = substr(sha256(shop::bytea), 1, 16)"),
                        "12001");
    assert_false(stage_text(f, "id,shop\na,\n").key_summaries[key_index(s, "hk_shop")].unique);
}

static void huge_records_arrive_whole(void **state)
{
    fixture *f = *state;
    configure_source(f, "jobs = 4", "");
    const char *value = memset(arena_alloc(f->a, (3 << 20) + 1, 1), 'x', 3 << 20);
    const stage_result result = stage_text(
        f, arena_printf(f->a, "id,shop,v,w\na,1,%s,z\nb,1,%s\nc,1,,%s\n", value, value, value));
    assert_string_equal(ask(f, "SELECT id, length(v), length(w) FROM stage.t ORDER BY 1"),
                        "a|3145728|1\nc|~|3145728");
    send_rejects(f, &result);
    assert_string_equal(ask(f, "SELECT length(raw) FROM stage.r"), "3145732");
}

static void a_row_too_wide_is_named(void **state)
{
    fixture *f = *state;
    configure_source(f, "", "");
    buffer text = {0};
    for (int row = 0; row < 3; row++) {
        buffer_add_text(&text, "id,shop");
        for (int i = 0; i < 400; i++)
            buffer_printf(&text, ",c%0*d", row < 2 ? 3 + row : 22, i);
        buffer_add_text(&text, "\n");
    }
    batch_file file = put_file(f, "s.csv", buffer_finish(&text, f->a));
    const stage_request request = request_for(f, &file, 1);
    expect_held(f, &request);
    expect_within(f->err.message, "\"s.csv\": a row is too wide");
    expect_within(f->err.detail, "line 3");
}

static void a_dry_run_leaves_nothing(void **state)
{
    fixture *f = *state;
    configure_source(f, "", "");
    batch_file file = put_file(f, "s.csv", "id,shop\na,1\nb\n");
    for (int depth = STAGE_READ; depth <= STAGE_COPY; depth++) {
        stage_request request = request_for(f, &file, 1);
        request.depth = (stage_depth)depth;
        request.archive = false;
        const stage_result result = stage(f, &request);
        reject_file_free(result.rejects);
        assert_int_equal(result.rows_read, 2);
        assert_int_equal(result.costs.count, depth == STAGE_COPY ? 3 : 1);
        assert_null(result.state);
        assert_string_equal(ask(f, "SELECT to_regclass('stage.t')"),
                            depth == STAGE_COPY ? "stage.t" : "~");
        assert_int_not_equal(access(path_of(f, "archive"), F_OK), 0);
    }
}

static void a_cancelled_call_fails(void **state)
{
    fixture *f = *state;
    configure_source(f, "", "");
    batch_file file = put_file(f, "s.csv", many_rows(f, 0, 10));
    const atomic_bool cancel = true;
    stage_request request = request_for(f, &file, 1);
    request.cancel = &cancel;
    stage_result result;
    assert_false(stage_files(f->a, &request, &result, &f->err));
    assert_int_equal(f->err.code, DV_INTERRUPTED);
    assert_int_equal(count_files(f, "archive/cache/s"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(rows_keep_their_text_and_hash_the_canonical_form),
        FIXTURE_TEST(automatedv_stages_a_ghost_as_null),
        FIXTURE_TEST(rejected_rows_keep_their_text_and_what_keys_can_be_read),
        FIXTURE_TEST(parts_may_order_their_columns_freely),
        FIXTURE_TEST(the_earliest_fault_holds_the_batch_with_any_job_count),
        FIXTURE_TEST(key_statistics_find_a_single_pair),
        FIXTURE_TEST(huge_records_arrive_whole),
        FIXTURE_TEST(a_row_too_wide_is_named),
        FIXTURE_TEST(a_dry_run_leaves_nothing),
        FIXTURE_TEST(a_cancelled_call_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
