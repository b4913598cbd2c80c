/* Each drafted config must load, and must find its samples again. */
#include "cli/init/init.h"
#include "stage/inbox/inbox.h"
#include "tests/support/folder_fixture.h"

static init_summary drafted(const char *config, const char *paths)
{
    names samples = {0};
    for (char *rest = arena_copy(pool_of_test, paths); rest;)
        names_add(pool_of_test, &samples, strsep(&rest, "|"));
    init_summary summary = {0};
    dv_error err = {0};
    (void)unlink(config);
    if (!init_config(pool_of_test, config, samples, &summary, &err))
        fail_msg("%s", err.message);
    const model *m = loaded(config);
    inbox *box = inbox_new(pool_of_test, m);
    size_t files = 0;
    for (size_t i = 0; i < m->source_count; i++) {
        deliveries all = {0};
        assert_true(inbox_find(box, &m->sources[i], &all, &err));
        for (size_t n = 0; n < all.count; n++)
            files += all.items[n].file_count;
    }
    assert_int_equal(files, samples.count);
    return summary;
}

static void names_become_patterns(void **state)
{
    (void)state;
    static const char *const EXAMPLES[][3] = {
        {"in/Customer_20260102.csv", "../in/Customer_{date}.csv", "customer"},
        {"conf/in/2026-01-02T03-04-05 orders.csv", "in/{date} orders.csv", "orders"},
        {"conf/stock/2026/01/02/20260102.txt", "stock/{date:%Y/%m/%d}/{date}.txt", "stock"},
        {"conf/sp500_02.01.2026_part-01.csv", "sp500_{date:%d.%m.%Y}_part-{part}.csv", "sp500"},
        {"conf/a_20260101_to_20260107.csv", "a_*_to_{date}.csv", "a_to"},
        {"conf/b_010226.csv", "b_*.csv", "b"},
        {"conf/b_13022026.csv", "b_{date:%d%m%Y}.csv", "b"},
        {"conf/b_02132026.csv", "b_{date:%m%d%Y}.csv", "b"},
        {"conf/b_2-13-2026.csv", "b_{date:%-m-%-d-%Y}.csv", "b"},
        {"conf/b_13_02_2026 18.40.05.csv", "b_{date:%d_%m_%Y %H.%M.%S}.csv", "b"},
        {"conf/b_2026.02.13-1840.csv", "b_{date:%Y.%m.%d-%H%M}.csv", "b"},
        {"conf/{c}\xff.csv", "*c**.csv", "c"},
        {"conf/cache.csv", "cache.csv", "cache_2"},
    };
    put("conf/notes", "");
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++) {
        put(EXAMPLES[i][0], "k,v\n1,a\n");
        const init_source s = drafted("conf/dvload.ini", EXAMPLES[i][0]).sources[0];
        assert_string_equal(s.pattern, EXAMPLES[i][1]);
        assert_string_equal(s.name, EXAMPLES[i][2]);
        assert_int_equal(unlink(EXAMPLES[i][0]), 0);
    }
}

static const char *key_of(const char *text)
{
    put("order.csv", text);
    return names_join(pool_of_test, drafted("dvload.ini", "order.csv").sources[0].key, " ");
}

static void keys_are_unique_as_a_hub_sees_them(void **state)
{
    (void)state;
    assert_string_equal(key_of("name,shop_id,order_id\nx,1,1\ny,2,2\n"), "order_id");
    assert_string_equal(key_of("id,code,name\na,1,x\nA ,,y\n"), "name");
    assert_string_equal(key_of(",name\n0,x\n1,y\n"), "name");
    assert_null(strstr(file_text("dvload.ini"), "alike in every column"));
    assert_string_equal(key_of("id,v\n1,x\n1,x\n2,x\n"), "id");
    assert_has(file_text("dvload.ini"), "alike in every column");
    assert_string_equal(key_of("v,order_id,line_no\nx,1,1\nx,1,2\nx,2,1\n"), "order_id line_no");
    assert_string_equal(key_of("a,b,c\n1,1,1\n1,1,2\n1,2,1\n2,1,1\n"), "a b c");
    assert_string_equal(key_of("a,b\n1,\n1,x\n"), "");
    assert_has(file_text("dvload.ini"), "multi_active = yes");
    assert_string_equal(key_of("a,b\n1,\n,x\n"), "");
    assert_has(file_text("dvload.ini"), "No key was found");

    /* The first column repeats only after the rows that are kept in memory. */
    buffer large = {0};
    buffer_printf(&large, "id,code%s,last\n", repeated(",", 97));
    const char *gaps = repeated(",", 98);
    for (int row = 0; row <= 6000; row++)
        buffer_printf(&large, "%d,%d%s\n", row % 6000, row, gaps);
    assert_string_equal(key_of(buffer_finish(&large, pool_of_test)), "code");
}

static void a_first_row_is_not_taken_for_a_header(void **state)
{
    (void)state;
    assert_string_equal(key_of("1\tBolt\t0\t0\t\n2\tNut\t0\t0\tx\n"), "column_1");
    assert_has(file_text("dvload.ini"),
               "header = no\ncolumns = column_1, column_2, column_3, column_4, column_5\n");
    assert_string_equal(key_of("A1,Bolt,1.5\nA2,Nut,1.5\n"), "column_1");
    assert_string_equal(key_of("country,2024,2025-01\nDE,1,2\nFR,1,2\n"), "country");
}

static void several_sources_and_days(void **state)
{
    (void)state;
    put("a_20260101.csv",
        "id;zip;n;price;day;code\n1;01234;5;1.5;2026-01-01;x\n2;99999;;2;2026-01-02;y\n");
    put_gzip("a_20260102.csv.gz", "id,zip,n,price,day,code,new\n1,1,1,1,,x,\n1,1,1,1,,y,\n3\n", 1);
    put("b_20260101.csv", "nr,stadt\n1,K\xf6ln\n");
    const init_summary summary =
        drafted("dvload.ini", "a_20260101.csv|b_20260101.csv|a_20260102.csv.gz");
    assert_int_equal(summary.source_count, 2);
    assert_int_equal(summary.sources[0].column_count, 7);
    const char *text = file_text("dvload.ini");
    assert_has(text, "from.a = code\n");
    assert_has(text, "\noptional = new\n");
    assert_null(strstr(text, "max_rejects"));
    assert_int_equal(summary.sources[0].rows, 4);
    assert_int_equal(summary.sources[0].rejects, 1);
    assert_has(text, "# type.n = integer\n# type.price = decimal\n# type.day = date\n");
    assert_has(text, "\nencoding = windows-1252\n");
    assert_null(strstr(text, "type.zip"));
}

static void types_are_suggested_with_their_formats(void **state)
{
    (void)state;
    (void)key_of(
        "id,uk,us,either,at,kilos,grade\n"
        "1,13/02/2026,2/13/26,01/02/2026,13/02/2026 18:40,NA,NA\n"
        "2,01/03/2026,3/1/2026,02/03/2026,01/03/2026 07:05,8.5,top\n");
    const char *text = file_text("dvload.ini");
    assert_has(text,
               "# type.uk = date %d/%m/%Y\n# type.us = date %m/%d/%Y or %m/%d/%y\n"
               "# type.at = timestamp %d/%m/%Y %H:%M\n"
               "# type.kilos = decimal\n# null.kilos = \"NA\"\n\n");
}

static void nothing_is_overwritten(void **state)
{
    (void)state;
    const names samples = {(const char *[]){"a.csv"}, 1};
    init_summary summary;
    dv_error err = {0};
    put("a.csv", "");
    assert_false(init_config(pool_of_test, "dvload.ini", samples, &summary, &err));
    assert_int_not_equal(access("dvload.ini", F_OK), 0);
    put("a.csv", "k\n1\n");
    put("dvload.ini", "mine");
    assert_false(init_config(pool_of_test, "dvload.ini", samples, &summary, &err));
    assert_int_equal(err.code, DV_USAGE);
    assert_string_equal(file_text("dvload.ini"), "mine");
}

int main(void)
{
    const struct CMUnitTest tests[] = {IN_FOLDER(names_become_patterns),
                                       IN_FOLDER(keys_are_unique_as_a_hub_sees_them),
                                       IN_FOLDER(a_first_row_is_not_taken_for_a_header),
                                       IN_FOLDER(several_sources_and_days),
                                       IN_FOLDER(types_are_suggested_with_their_formats),
                                       IN_FOLDER(nothing_is_overwritten)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
