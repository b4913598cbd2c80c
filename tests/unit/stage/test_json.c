/* JSON as people and programs save it, through the reader. */
#include "tests/support/reader_fixture.h"

typedef struct {
    const char *text;
    const char *expected;
    const char *settings;
    const char *required;
    const char *before; /* the labels of the file before */
} example;

#define ROWS(json, rows)                                                                           \
    {                                                                                              \
        .text = (json), .expected = (rows)                                                         \
    }

static void check_file(const char *path, example e)
{
    static const size_t SIZES[] = {0, 1, 7};
    const model *m = model_of("*", e.settings ? e.settings : "");
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const char *actual = outcome_of(m, path,
                                        (reader_options){.required = words_of(e.required),
                                                         .labels_before = words_of(e.before),
                                                         .chunk_bytes = SIZES[i],
                                                         .guess_columns = i == 1});
        if (!is_outcome(actual, e.expected))
            fail_msg("file: %.200s\nexpected: %.300s\nactual: %.300s", file_text(path), e.expected,
                     actual);
    }
}

static void check_all(const char *path, const example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put(path, examples[i].text);
        check_file(path, examples[i]);
    }
}

static void every_layout_gives_the_same_rows(void **state)
{
    (void)state;
    static const char *const FILES[] = {
        "{\"id\":1,\"v\":\"a],\\\"}\"}\n{\"id\":2}\n",
        "\xef\xbb\xbf\r\n {\"id\": 1, \"v\": \"a],\\\"}\"} \r\n\r\n\xef\xbb\xbf{\"v\": null, \"id\": 2}\r\n\x1a",
        "{\"id\":1,\"v\":\"a],\\\"}\"}\r{\"id\":2,\"v\":\"\"}\r",
        "[{\"id\":1,\"v\":\"a],\\\"}\"},{\"id\":2}]",
        "\xef\xbb\xbf[\r\n  {\r\n    \"id\": 1,\r\n    \"v\": \"a],\\u0022}\"\r\n  } ,\r\n  {\"id\": 2}\r\n]\r\n\x1a",
        "{\n  \"id\": 1,\n  \"v\": \"a],\\\"}\"\n}\n{\n  \"id\": 2\n}\n",
        "{ \"id\": 1,\n  \"v\": \"a],\\\"}\" }\n{ \"id\": 2 }",
        "{\"id\":1,\"v\":\"a],\\\"}\"}{\"id\":2,\"v\":{}}"};
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        const example e = ROWS(FILES[i], "id|v / 1|a],\"} / 2|~");
        check_all("a.json", &e, 1);
        check_all("a.NDJSON", &e, 1);
    }
    put_bytes("a.json", BYTES("\xff\xfe{\0\"\0k\0\"\0:\0\"\0\xe9\0\"\0}\0\n\0"), "w");
    check_file("a.json", (example){.settings = "encoding = utf-16", .expected = "k / é"});
    check_file("a.json", (example){.expected = "!Set \"encoding = utf-16\""});
    put_bytes("a.json", BYTES("{\0}\0"), "w");
    check_file("a.json", (example){.expected = "!encoding = utf-16le"});
}

static void values_keep_their_text(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        ROWS("{\"a\":12345678901234567890123.10,\"b\":-0,\"c\":1E+400,\"d\":false}",
             "a|b|c|d / 12345678901234567890123.10|-0|1E+400|false"),
        ROWS("{\"a\":\"\\ud83d\\ude00\\udbff\\udfff\\u00e9\\/\\\\ud800\",\"b\":\"\\t\"}",
             "a|b / 😀\xf4\x8f\xbf\xbfé/\\ud800|\t"),
        ROWS(
            "{\"t\":[ 1.50, {\"b\": \"\\u00e9\\u000a\\u001F\\\"\", \"ab\": {\"z\":[], \"y\":{}}, \"a\": null}, [true] ]}",
            "t / [1.50,{\"a\":null,\"ab\":{\"y\":{},\"z\":[]},\"b\":\"é\\n\\u001F\\\"\"},[true]]"),
        {.text = "{\"a\":\" x \",\"b\":\"N/A\",\"c\":-9,\"d\":-9}",
         .settings = "trim = yes\nnull = N/A\nnull.c = -9",
         .expected = "a|b|c|d / x|~|~|-9"}};
    check_all("a.jsonl", EXAMPLES, COUNT_OF(EXAMPLES));
}

static void keys_become_columns(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        ROWS("{\"at\":null}\n{\"at\":{\"Zip Code\":1,\"geo\":{\"x\":2}},\"n\":null}\n{\"at\":{}}",
             "at_zip_code|at_geo_x|n / ~|~|~ / 1|2|~ / ~|~|~"),
        ROWS("{\"a\":{\"b\":1}}\n{\"a\":2}", "a_b|a / 1|~ / ~|2"),
        ROWS("{\"a\":{\"b\":1}}\n{\"a_b\":2}", "!the keys \"a.b\" and \"a_b\""),
        {"{\"id\":1,\"_id\":2}", "id|id_2 / 1|2", "header.id_2 = \"_id\"", NULL, NULL},
        {"{\"new\":1,\"name\":2,\"at\":null}", "name|fax|at_city|new / 2|~|~|1", NULL, "fax",
         "Name fax at.city"},
        {"{\"mail\":1}", "email / 1", "alias.email = mail", "email", "email mail"},
        {"{\"id\":1}", "!lacks column \"nmae\"", NULL, "id nmae", NULL},
        {"[ ]", "id|v", NULL, "id v", NULL},
        {"{\"id\":1,\"rows\":[{\"id\":2}]}", "!with an array under \"rows\"", NULL, "id", NULL},
        {"{\"data\":[\n{\"id\":2}\n]}", "!jq '.data'", "format = jsonl", "id", NULL},
        {"{\"id\":1,\"rows\":[{}]}", "id|rows / 1|[{}]", "format = jsonl", "id", NULL},
        {"{\"id\":1}", "!cannot have a trailer", "trailer = T{count}", NULL, NULL},
        {"{\"id\":1}\n", "!is JSON", "format = csv", "id", NULL}};
    check_all("a.json", EXAMPLES, COUNT_OF(EXAMPLES));
}

static void a_bad_line_spoils_only_itself(void **state)
{
    (void)state;
    const char *const LINES[][2] = {
        {"{\"x\":1,\"x\":1}", "has the key \"x\" twice"},
        {"{\"x\":{\"y\":1},\"x.y\":1}", "has the key \"x.y\" twice"},
        {"{\"x\":[{\"y\":1,\"z\":1,\"y\":1}]}", "has an array in which an object has a key twice"},
        {"{\"x\":NaN}", "has NaN or Infinity"},
        {"{\"x\":-Infinity}", "has NaN or Infinity"},
        {"{\"x\":\"\\ud800\"}", "has half of a surrogate pair"},
        {"{\"x\":\"\\ud800\\u0041\"}", "has half of a surrogate pair"},
        {"{\"x\":\"\\udc00\"}", "has half of a surrogate pair"},
        {"{\"x\":\"\\u0000\"}", "has \\u0000"},
        {"{\"x\":\"\xe9\"}", "is not valid UTF-8"},
        {"{\"x\":\"cut", "ends before its object does"},
        {"{\"x\":1,", "ends before its object does"},
        {"{\"x\":01}", "is not valid JSON at byte"},
        {"{\"x\":1,}", "is not valid JSON at byte"},
        {"{\"x\":1} \"}", "has text after its object"},
        {"null", "is not a JSON object"},
        {arena_printf(pool_of_test, "{\"x\":%s1}", repeated("[", 5000)), "is nested more than 64"},
        {arena_printf(pool_of_test, "{\"%s\":1}", repeated("k", 1001)),
         "has a key of more than 1000"}};
    const model *m = model_of("*", "");
    for (size_t i = 0; i < COUNT_OF(LINES); i++) {
        put("a.jsonl", arena_printf(pool_of_test, "%s\n{\"id\":1}\n\n%s\n{\"id\":2}\n", LINES[i][0],
                                    LINES[i][0]));
        const char *rows = outcome_of(m, "a.jsonl", (reader_options){0});
        assert_has(rows, arena_printf(pool_of_test, "id / line 1 %s", LINES[i][1]));
        assert_has(rows, arena_printf(pool_of_test, " / 1 / line 4 %s", LINES[i][1]));
        assert_string_equal(rows + strlen(rows) - 4, " / 2");
    }
    static const example EXAMPLES[] = {
        ROWS("[{\"a\":1},7,{\"a\":2}]", "a / 1 / line 2 is not a JSON object / 2"),
        ROWS("[\n{\n\"a\":1},\n\n7]", "a / 1 / line 5 is not a JSON object"),
        ROWS("[{\"a\":1},]", "!has a comma without a row"),
        ROWS("[{\"a\":1}]\n[{\"a\":2}]", "!line 2 of file \"a.jsonl\" has text after the end"),
        ROWS("[{\"a\":\"1},\n{\"a\":2}]", "!line 1 of file \"a.jsonl\" opens a quote"),
        ROWS("[[1,2],[3,4]]", "!has no row that can be read"),
        ROWS("id,v\n1,a\n", "!is not JSON"),
        ROWS("// made today\n[\n{\"a\":1}\n]\n", "!line 1 of file \"a.jsonl\" is not JSON"),
        ROWS(" \n", "!is empty")};
    check_all("a.jsonl", EXAMPLES, COUNT_OF(EXAMPLES));
}

/* Only a cut between two rows that are not in an array leaves no trace. */
static void a_cut_inside_a_row_is_refused(void **state)
{
    (void)state;
    static const char *const FILES[] = {
        "[{\"a\":{\"b\":\"}]\"}},\n{\"a\":[1]} ]",
        "{\"a\":{\"b\":\"}\"},\"end\":0}\n{\"a\":{\"b\":1},\"end\":0}",
        "{\n\"a\":{\n\"b\":1\n},\"end\":0}\n{\n\"a\":2,\"end\":0}"};
    const model *m = model_of("*", "");
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        for (size_t length = 1; length < strlen(FILES[i]); length++) {
            const char *text = arena_copy_bytes(pool_of_test, FILES[i], length);
            const char *end = strstr(text, "\"end\":0}");
            put("a.json", text);
            const char *rows = outcome_of(m, "a.json", (reader_options){0});
            if (*rows != '!' && !(end && strlen(end) <= strlen("\"end\":0}\n")))
                fail_msg("%s gives %s", text, rows);
        }
    }
}

static void limits_are_refused(void **state)
{
    (void)state;
    buffer wide = {0};
    for (int i = 0; i <= COLUMN_LIMIT; i++)
        buffer_printf(&wide, "{\"k%d\":1}\n", i);
    put("a.jsonl", buffer_finish(&wide, pool_of_test));
    check_file("a.jsonl", (example){.expected = "!more than 1500 columns"});
    put_gzip("b.json.gz", "{\"data\":[\n", 1);
    put_gzip("b.json.gz", repeated("1,", 1 << 19), 21);
    assert_has(outcome_of(model_of("*", ""), "b.json.gz", (reader_options){.guess_columns = true}),
               "longer than 20 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(every_layout_gives_the_same_rows),
        IN_FOLDER(values_keep_their_text),
        IN_FOLDER(keys_become_columns),
        IN_FOLDER(a_bad_line_spoils_only_itself),
        IN_FOLDER(a_cut_inside_a_row_is_refused),
        IN_FOLDER(limits_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
