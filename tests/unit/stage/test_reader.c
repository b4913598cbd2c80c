/* Files as they are delivered, through the reader and the field parser. */
#include "tests/support/folder_fixture.h"
#include "tests/support/read_file.h"

typedef struct {
    const char *settings;
    const char *required; /* with spaces between */
    const char *text;
    const char *expected; /* as read_file shows it; after "!", a part of the error */
} example;

static const char *outcome(const model *m, const char *required, const char *path,
                           size_t chunk_bytes, bool lines)
{
    batch_file file = {.name = path, .path = path};
    reader_options options = {
        .model = m, .source = m->sources, .file = &file, .chunk_bytes = chunk_bytes};
    for (char *rest = arena_copy(pool_of_test, required); rest && *rest;)
        names_add(pool_of_test, &options.required, strsep(&rest, " "));
    dv_error err = {0};
    const char *text = read_file(pool_of_test, &options, lines, &err);
    if (text)
        return text;
    assert_int_equal(err.code, DV_BAD_INPUT);
    assert_has(err.message, path);
    return arena_printf(pool_of_test, "!%s. %s %s", err.message, err.detail, err.hint);
}

static void check_file(const char *settings, const char *required, const char *path,
                       const char *expected)
{
    static const size_t SIZES[] = {0, 1, 2, 3, 7};
    const model *m = model_of("*.csv", settings);
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const char *actual = outcome(m, required, path, SIZES[i], false);
        if (*expected == '!' ? *actual != '!' || !strstr(actual, expected + 1)
                             : strcmp(actual, expected) != 0)
            fail_msg("file: %.200s\nrequired: %s\nexpected: %s\nactual: %s", file_text(path),
                     required, expected, actual);
    }
}

static void check_all(const example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put("a.csv", examples[i].text);
        check_file(examples[i].settings, examples[i].required, "a.csv", examples[i].expected);
    }
}

static void ordinary_shapes_equal_the_clean_file(void **state)
{
    (void)state;
    static const char *const FILES[] = {
        "id,name,note\n1,a b,x\n2, c,\n",
        "\xef\xbb\xbf\"id\",name,note\r\n1,a b,x\r\n2, c,",
        "id,name,note\r1,a b,x\r2, c,\r",
        "\n\nID, Name, NOTE\r\n1, \"a b\", x\n\n  \n2,  c, \r",
        "id;name;note\n;;\n1;a b;x\n2; c;\n;;\n;\n",
        "id\tname\tnote\n1\ta b\tx\n2\t c\t\n",
        "id|name|note|\n1|a b|x|\n2| c||\n",
        "id,name,note\n1,a b,x,\n2, c,,\n",
        "id,name,note,\n1,a b,x\n2, c,\n",
        "id, name, note, \n1, a b, x, \n2,  c, , \n",
        "id,name,note,,,\n1,a b,x,,,\n2, c,,,,\n,,,,,\n",
        "sep=;\nid;name;note\n1;a b;x\n2; c;\n",
        "\"sep=|\"\r\nid|name|note\n1|a b|x\n2| c|\n",
        "Customers\nas of today\n\nid,name,note\n1,a b,x\n2, c,\n",
        "ID\nid,name,note\n1,a b,x\n2, c,\n",
        "ID;;\n;;\nid;name;note\n1;a b;x\n2; c;\n",
        "Customers, March\nid;name;note\n1;a b;x\n2; c;\n",
        "Customers, March\nid,name,note\n1,a b,x\n2, c,\n",
        "\"id\";\"name\";\"note\"\n\"1\" ;\"a b\";\"x\"\t\n\"2\";\" c\";\"\"\n\"\";\"\";\"\"\n",
        "id,name,note\n1,a b,x\n2, c,\"\"\x1a",
        "id,name,note\r\n1,a b,x\r\n2, c,\r\n\x1a",
    };
    static const char *const REQUIRED[] = {"id name", "id", ""};
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        put("a.csv", FILES[i]);
        for (size_t r = 0; r < COUNT_OF(REQUIRED); r++)
            check_file("", REQUIRED[r], "a.csv", "id|name|note / 1|a b|x / 2| c|~");
    }
}

#define AFTER_QUOTE_REASON                                                                         \
    "has text after a closing quote; have the quotes inside a value doubled or, if all quotes are data, set \"quote = none\""
#define SHORT "; if it is a footer, set \"trailer\", and if a row, \"short_rows = pad\""
#define TOTALS "looks like a row of totals; set \"total_rows\" to skip or keep"
#define REPEATS "repeats the header; deliver exports as files of their own, joined by {part}"

static void values_are_kept_or_rejected(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"", "k", "k,v\n1,5\" disk\n2,\"a\"\"b\r\nc\"\n3,x \n",
         "k|v / 1|5\" disk / 2|a\"b\r\nc / 3|x "},
        {"", "k", "k,v\n1,a\n2,\"a\"b\n3,c\n", "k|v / 1|a / line 3 " AFTER_QUOTE_REASON " / 3|c"},
        {"", "k", "k,v\n1,\"a\n2,b\n",
         "k|v / line 2 opens a quote that is never closed; if quotes are data, set \"quote = none\""},
        {"", "k", "k,v\n1,a,b\n2\n3,c\n",
         "k|v / line 2 has 3 fields where the header has 2 / line 3 has 1 field where the header has 2" SHORT
         " / 3|c"},
        {"", "k", "k,v,w\n1,a,\n2,b,c,\n3,d,\n",
         "k|v|w / 1|a|~ / line 3 has 4 fields where the header has 3 / 3|d|~"},
        {"", "k", "k,v,\n1,a,\n2,\n3,b,\n4,c,d\n5,e,\n",
         "k|v / 1|a / line 3 has 1 field where the header has 2" SHORT
         " / 3|b / line 5 has 3 fields where the header has 2 / 5|e"},
        {"short_rows = pad", "k", "k,v,w\n1\n2,b\n", "k|v|w / 1|~|~ / 2|b|~"},
        {"", "k", "k,v\nNA,NULL\n\\N,\\.\n007,1e5\n", "k|v / NA|NULL / \\N|\\. / 007|1e5"},
        {"null = NA, \\N", "k", "k,v\n1,NA\n2,\\N\n3,\"NA\"\n\"4\",\"NA\"\n5,na\n",
         "k|v / 1|~ / 2|~ / 3|NA / 4|~ / 5|na"},
        {"trim = yes\nnull = NA", "k", "k,v\n 1 , \" a \"\n2,  \n3, NA\n", "k|v / 1|a / 2|~ / 3|~"},
        {"quote = none", "k", "k,v\n\"1,a\"\n", "k|v / \"1|a\""},
        {"quote = '", "k", "k,v\n1,'a,''b'\n", "k|v / 1|a,'b"},
        {"escape = \\\nnull = \\N", "k",
         "k,v\n1,\"a\\\"b\\\\\"\n2,a\\,b\\\r\nc\n3,\\N\n4,C:\\t\n5,\"\"\"\\\"\"\n",
         "k|v / 1|a\"b\\ / 2|a,b\r\nc / 3|~ / 4|C:\\t / 5|\"\""},
        {"delimiter = ^", "k", "k^v\n1^a,b\n", "k|v / 1|a,b"},
        {"", "k", "k,v\n1,a\nK,V\n\xef\xbb\xbfk,v\nv,k\nk,k\n",
         "k|v / 1|a / line 3 " REPEATS " / line 4 " REPEATS " / line 5 " REPEATS " / k|k"},
        {"[warehouse]\nhash_rules = datavault4dbt\nhash = md5", "k", "k,v,w\n1,\"\",\n",
         "k|v|w / 1||~"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void rules_totals_and_footers_are_not_rows(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"trailer = ({count} rows affected)", "k", "k,v\n-,----\n1,a\n\n(1 rows affected)\n",
         "k|v / 1|a"},
        {"trim = yes", "k", "List\n-------\n|K |V |\n|-----|\n|1 |a |\n-------\n",
         "column_1|k|v / ~|1|a"},
        {"", "k", "k,v\n---,\n-,-\n1,---\n", "k|v / ---|~ / -|- / 1|---"},
        {"", "k", "k,v,w\nTotal,Paris,1\nTotal,,\nTotal,,\"1,200.5\"\n,GRAND TOTAL:,-3\n",
         "k|v|w / Total|Paris|1 / Total|~|~ / line 4 " TOTALS " / line 5 " TOTALS},
        {"total_rows = skip", "k", "k,v\n1,2\nTotal,2\n", "k|v / 1|2"},
        {"total_rows = skip", "k", "k,v,w\nTotal,梨,4\nTotal,é,5\nTotal,,€ 9\n",
         "k|v|w / Total|梨|4 / Total|é|5"},
        {"total_rows = keep", "k", "k,v\n1,2\nTotal,2\n", "k|v / 1|2 / Total|2"},
        {"trailer = End of*", "k", "k,v\n1,a\nEnd of report\n", "k|v / 1|a"},
        {"widths = 2, 3\ncolumns = k, v\nskip_lines = 1\ntrailer = T{count}", "k",
         "HDR20260101\r\n01abc\r\n02abcd\r\nT002\r\n",
         "k|v / 01|abc / line 3 is longer than the 5 characters of \"widths\""},
        {"", "k", "k,v,w\n1,a\n", "k|v|w / line 2 has 2 fields where the header has 3" SHORT},
        {"", "k", "1,a\n2,b\n", "!set \"header = no\""},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void headers_are_found_or_explained(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"", "k", "", "!is empty"},
        {"", "k", "\n,,\n", "!has no header"},
        {"", "k v", "k,v", "k|v"},
        {"", "k", "k\n1\na;b\n", "k / 1 / a;b"},
        {"", "", "k\n1\na,b\n2\n", "k / 1 / line 3 has 2 fields where the header has 1 / 2"},
        {"", "", "k,v\n1,2,3\n4,5,6\n",
         "k|v / line 2 has 3 fields where the header has 2 / line 3 has 3 fields where the header has 2"},
        {"", "", "k;v\n1,5;2,5\n3,5;4,5\n", "k|v / 1,5|2,5 / 3,5|4,5"},
        {"", "column_3", "Title,,,\nk,v,,\n1,a,x,\n2,b,y,\n3,c,,\n",
         "k|v|column_3 / 1|a|x / 2|b|y / 3|c|~"},
        {"", "k v", "k,v,\n1,a,\n2,b,c\n",
         "k|v / 1|a / line 3 has 3 fields where the header has 2"},
        {"", "", ",k\n0,a\n1,b\n", "column_1|k / 0|a / 1|b"},
        {"", "k v", "\"Open title\nk,\"v\n\",#\n1,a,b\n", "k|v|column_3 / 1|a|b"},
        {"", "select", "select,\"a\"\"b\",load_dts,名前\n1,2,3,4\n",
         "select|a_b|load_dts_src|名前 / 1|2|3|4"},
        {"", "k", "k,First Name,first_name\n", "k|first_name|first_name_2"},
        {"", "k v w", "Title\nk;v;x\n1;2;3\n",
         "!lacks column \"w\". The nearest to a header is line 2, with: k, v, x. If it was renamed, set \"alias.w\" to its new header. If it is gone, list it under \"optional\"."},
        {"alias.v = Old One, older", "k v", "k,OLD ONE\n1,a\n", "k|v / 1|a"},
        {"alias.v = old", "k v", "k,old,v\n1,a,b\n", "k|old|v / 1|a|b"},
        {"header = no\ncolumns = k, v", "k", "1\ta,b\n2\t\n", "k|v / 1|a,b / 2|~"},
        {"header = no\ncolumns = k, v", "k", "1|a|\n2||\n", "k|v / 1|a / 2|~"},
        {"", "k", "PK\3\4\xff\xff", "!zip file \"a.csv\" is damaged"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void colliding_headers_are_numbered(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"", "k", "k,Change,Change %\n1,2,3\n", "k|change|change_2 / 1|2|3"},
        {"", "k", "a,k,a,a_2,a\n", "a|k|a_3|a_2|a_4"},
        {"", "k", "k,,Column 2\n", "k|column_2|column_2_2"},
        {"alias.share = change_2", "k share", "k,Change,Change %\n", "k|change|share"},
        {"", "k", "k,Change %,Change\n", "k|change|change_2"},
        {"header.change = \"Change\"\nheader.change_2 = \"Change %\"", "k", "k, Change %, Change\n",
         "k|change_2|change"},
        {"header.share = Change %", "k", "k,Change %,Change\n", "k|share|change"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void comments_are_dropped(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"comment = #", "k", "#k,x\r\n# \"a\nk,v\n#1,\"\r2,#\n3,\"a\n#b\"\n#\r\n4\n#,\"",
         "k|v / 2|# / 3|a\n#b / line 9 has 1 field where the header has 2" SHORT},
        {"comment = //", "k", "k,v\n/,a\n//,\"\n/",
         "k|v / /|a / line 4 has 1 field where the header has 2" SHORT},
        {"comment = --\nheader = no\ncolumns = k, v\nskip_lines = 1", "k", "--\nHDR\n1;a\n--\xff\n",
         "k|v / 1|a"},
        {"comment = *\nwidths = 1, 1\ntrailer = T{count}", "k", "kv\n*x\n1a\nT1\n* end\n",
         "k|v / 1|a"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
    const char *notes = repeated(
        "# 5\", \"a note that is longer than one block of the splitter, by some bytes\n", 700);
    put("a.csv", arena_printf(pool_of_test, "%sk,v\n1,a\n%s2,#\n", notes, notes));
    check_file("comment = #", "k", "a.csv", "k|v / 1|a / 2|#");
}

static void headers_and_footers_take_several_lines(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"header_lines = 2", "", "Report\n,,\nFruit,Picked,\nName,,Crates\nkiwi,8,6\n",
         "fruit_name|picked|crates / kiwi|8|6"},
        {"header_lines = 2", "", "Report\nFruit,Picked\nName,kg\nkiwi,8\n",
         "fruit_name|picked_kg / kiwi|8"},
        {"header_lines = 3", "k", "Title\n;a\r\nk;b\r\n;c\r\n1;2\r\nk;b\r\n",
         "k|a_b_c / 1|2 / line 6 " REPEATS},
        {"header_lines = 2", "k", "k,v\n", "!has fewer rows than \"header_lines\""},
        {"footer_lines = 2", "k", "k,v\n1,a\n2,b\n\nBy hand,\n,\nDay 60\n,\n\n", "k|v / 1|a / 2|b"},
        {"footer_lines = 2", "k", "k,v\n1,a\n\"Two\nlines\"", "k|v / 1|a"},
        {"footer_lines = 2", "k", "k,v\n1,a\n\"Open\nquote\n", "k|v / 1|a"},
        {"footer_lines = 1\ntrailer = T{count}", "k", "k,v\n1,a\nNote\nT1\n", "k|v / 1|a"},
        {"footer_lines = 2", "k", "k,v\n1,a\n2,b\n3,c\n", "!has a row where its footer"},
        {"footer_lines = 2", "k", "k,v\n1,a\n2,\nEnd\n", "!has a row where its footer"},
        {"footer_lines = 1", "k", "k\n1\n2\n", "!has a row where its footer"},
        {"footer_lines = 1\ntrailer = END", "k", "k,v\n1,a\nEND\n", "!has a row where its footer"},
        {"footer_lines = 2", "k", "k,v\n1,2\nTotal,2\nNotes:,\n", "k|v / 1|2"},
        {"trailer = N,{count}\\nEND*", "k", "k,v\n1,a\nN,1\n\nEND 5\n", "k|v / 1|a"},
        {"trailer = N,{count}\\nEND*", "k", "k,v\n1,a\nN,2\nEND\n", "!gives another count"},
        {"trailer = N,{count}\\nEND*", "k", "k,v\n1,a\nEND\n", "!does not end with its trailer"},
        {"trailer = N,{count}\\nEND*", "k", "k,v\nEND\n", "!does not end with its trailer"},
        {"footer_lines = 1", "k", "k,v\nNo rows\n", "k|v"},
        {"footer_lines = 2", "k", "k,v\nNote\n", "!does not end with a footer of 2 lines"},
        {"footer_lines = 1", "k", "k,v\n1,\"a\n2,b\nNote\n",
         "!does not end with a footer of 1 line"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void delimiters_may_be_long(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"delimiter = ||", "k", "k||v||w\n1||a|\"b||\n2|||||\n\"3\" ||\"c||\"\"\nd\"||e|",
         "k|v|w / 1|a|\"b|~ / 2|~|| / 3|c||\"\nd|e|"},
        {"delimiter = ~|~", "k", "k~|~v\n1~~|~~\n\"2\"~|x\n~|~\n",
         "k|v / 1~|~ / line 3 " AFTER_QUOTE_REASON},
        {"delimiter = ¦", "k", "k¦v\n§¦\"¦\"\n", "k|v / §|¦"},
        {"delimiter = \" | \"", "k", "k | v\n 1 |  a\n2 | \"b\"\n", "k|v /  1| a / 2|b"},
        {"delimiter = ||\nescape = \\", "k", "k||v\na\\|||b\\||\n", "k|v / a||b||"},
        {"delimiter = ~|~\ntrailer = T~|~{count}", "k",
         "k~|~v~|~\n---~|~---\n1~|~a~|~\nT~|~1~|~\n~|~\n", "k|v / 1|a"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void null_words_may_belong_to_one_column(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"null.v = XX, -\nnull = NA", "k", "v,k\nXX,XX\n-,NA\nNA,-\n\"XX\",1\n XX,2\n",
         "v|k / ~|XX / ~|~ / ~|- / XX|1 /  XX|2"},
        {"null.v = XX\ntype.v = integer", "k", "k,v\n1,\"XX\"\n2, XX \n", "k|v / 1|~ / 2|~"},
        {"null.v = XX\nalias.v = old\nshort_rows = pad", "k", "k,old\n1,XX\nXX\n",
         "k|v / 1|~ / XX|~"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void fixed_widths_count_letters(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"widths = 2, 10, 3\ncolumns = k, v, w", "k",
         " 1Müller    \"a,\n02abcdefghijx\n03          y    \n",
         "k|v|w / 1|Müller|\"a, / 02|abcdefghij|x / 03|~|y"},
        {"widths = 2, 3\ntrim = no", "k v", "Title\nK V\n1  a \n", "k|v / 1 | a "},
        {"widths = 2, 3", "k", "K V\n1\n2 abcd\n",
         "k|v / line 2 is shorter than the 5 characters of \"widths\"" SHORT
         " / line 3 is longer than the 5 characters of \"widths\""},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void trailers_must_count_the_rows(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"trailer = END,{count}", "k", "k,v,w\n1,a,\n,,\n2,b,\nEND,002,\n,,\n\n",
         "k|v|w / 1|a|~ / 2|b|~"},
        {"trailer = END,{count},*", "k", "k,v\n\"END\", \"0\"", "k|v"},
        {"trailer = *{count} rows*", "k", "k,v\n1,a\nsum 7: 1 rows.\n", "k|v / 1|a"},
        {"trailer = *{count}", "k", "k,v\n1,a\nT11\n",
         "!has 1 row, but its trailer gives another count. Line 3"},
        {"trailer = END,{count}", "k", "k,v\n1,a\n2,b\n", "!does not end with its trailer"},
        {"trailer = END,{count}", "k", "k,v\n", "!does not end with its trailer"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
}

static void encodings_are_never_guessed(void **state)
{
    (void)state;
    static const example EXAMPLES[] = {
        {"encoding = windows-1252", "k", "k,v\n1,M\xfcller pays 5 \x80 a month\n",
         "k|v / 1|Müller pays 5 € a month"},
        {"encoding = shift_jis", "k", "k,v\n1,\x96\xbc\x91\x4f\n", "k|v / 1|名前"},
        {"encoding = shift_jis", "k", "k,v\n1,\x96",
         "!line 2 of file \"a.csv\" is not valid shift_jis"},
        {"encoding = windows-1258", "k", "k,v\n1,a", "k|v / 1|a"},
        {"encoding = ibm037", "k", "\x92\x6b\xa5\x25\xf1\x6b\x81\x25", "k|v / 1|a"},
        {"encoding = ibm037", "k", "\x92\x6b\xa5\x15\xf1\x6b\x81\x0d\x15", "k|v / 1|a"},
        {"encoding = ibm930", "k", "\xd2\x6b\xe5\x15\xf1\x6b\xc1\x15", "k|v / 1|A"},
        {"", "k", "k,v,w\xc2\x85x,a,b\xc2\x85", "!ends its lines with a sign other than"},
        {"", "k", "k,v,w\u2028x,a,b\n", "!ends its lines with a sign other than"},
        {"encoding = windows-1252", "k", "k,v\r\n1,a\r\n2,\x81\r\n",
         "!line 3 of file \"a.csv\" is not valid windows-1252.  Set \"encoding\""},
        {"encoding = windows-1252", "k", "\xef\xbb\xbfv,k\n", "!Set \"encoding = utf-8\""},
        {"", "k", "k,v\n1,M\xfcller\n2,b\n",
         "k|v / line 2 is not valid UTF-8; set \"encoding\" to the file's, such as windows-1252 / 2|b"},
        {"", "k",
         "k,stra\xdf"
         "e\n1,a\n",
         "!line 1 of file \"a.csv\" is not valid UTF-8.  Set \"encoding\""},
        {"", "",
         "k,stra\xdf"
         "e\nx,a\ny,b\n",
         "!line 1 of file \"a.csv\" is not valid UTF-8"},
    };
    check_all(EXAMPLES, COUNT_OF(EXAMPLES));
    put_bytes("a.csv", BYTES("\xff\xfek\0\t\0v\0\n\0x\0\t\0\xfc\0\n\0"), "w");
    check_file("encoding = utf-16", "k", "a.csv", "k|v / x|ü");
    check_file("encoding = utf-16le", "k", "a.csv", "k|v / x|ü");
    check_file("", "k", "a.csv",
               "!line 1 of file \"a.csv\" is UTF-16, not UTF-8.  Set \"encoding = utf-16\"");
    put_bytes("a.csv", BYTES("k\0,\0v\0\n\0"), "w");
    check_file("", "k", "a.csv", "!Set \"encoding\"");
}

static void gzip_is_whole_or_refused(void **state)
{
    (void)state;
    put_gzip("a.csv", "k,v\n1,", 1);
    struct stat first;
    assert_int_equal(stat("a.csv", &first), 0);
    put_gzip("a.csv", "a\n2,b\n", 1);
    check_file("", "k", "a.csv", "k|v / 1|a / 2|b");
    struct stat whole;
    assert_int_equal(stat("a.csv", &whole), 0);
    put_bytes("a.csv", BYTES("\0\0\0"), "a");
    check_file("", "k", "a.csv", "k|v / 1|a / 2|b");
    put_gzip("a.csv", "3,c\n", 1);
    check_file("", "k", "a.csv", "!is damaged");
    assert_int_equal(truncate("a.csv", whole.st_size), 0);
    put_bytes("a.csv", BYTES("junk"), "a");
    check_file("", "k", "a.csv", "!is damaged");
    for (off_t size = whole.st_size - 1; size > first.st_size; size--) {
        assert_int_equal(truncate("a.csv", size), 0);
        check_file("", "k", "a.csv", "!is cut short");
    }
    put("b.csv.gz", "k,v\n");
    check_file("", "k", "b.csv.gz", "!is damaged");
}

/* Long enough to pass what is read for the header, so that pieces of every size reach the decoder.
 */
static void chunk_size_changes_nothing(void **state)
{
    (void)state;
    const char *rows = repeated("1,\"a\r\n\x96\xbc\"\"\"\r\n\r\n2,\"x\"y\r3,\x91\x4f\n", 1100);
    put_gzip("a.csv", arena_printf(pool_of_test, "k,v\r\n%sT3300\r\n\x1a", rows), 1);
    const model *m = model_of("*.csv", "encoding = shift_jis\ntrailer = T{count}");
    const char *expected = outcome(m, "k", "a.csv", 0, true);
    assert_has(expected, "k|v / line 2 1|a\r\n名\" / line 5 has text after");
    assert_has(expected, " / line 5501 3|前");
    for (size_t size = 1; size <= 130; size += size < 34 ? 1 : 16)
        assert_string_equal(outcome(m, "k", "a.csv", size, true), expected);
}

static void limits_are_kept(void **state)
{
    (void)state;
    const model *m = model_of("*.csv", "");
    const char *mebibyte = repeated("x", 1 << 20);
    put_gzip("a.csv", "k,v\n1,a\n2,\"", 1);
    put_gzip("a.csv", mebibyte, 16);
    put_gzip("a.csv", "\"\n3,b\n4,\"c\"", 1);
    const char *text = outcome(m, "k", "a.csv", 0, false);
    assert_string_equal(text + strlen("k|v / 1|a / 2|") + (16 << 20), " / 3|b / 4|c");

    put_gzip("b.csv", "k,v\n1,a\n2,\"", 1);
    put_gzip("b.csv", repeated("x\n", 1 << 19), 21);
    assert_has(outcome(m, "k", "b.csv", 0, false),
               "line 3 of file \"b.csv\" opens a quote that is not closed within 20 MiB");
    put_gzip("c.csv", "k,v\n\n", 1);
    put_gzip("c.csv", mebibyte, 21);
    assert_has(outcome(m, "k", "c.csv", 0, false),
               "line 3 of file \"c.csv\" is longer than 20 MiB");
    put_gzip("d.csv", mebibyte, 2);
    assert_has(outcome(m, "k", "d.csv", 0, false), "does not end within the first MiB");

    put("e.csv", arena_printf(pool_of_test, "k%s,v\n", repeated(",", COLUMN_LIMIT - 2)));
    assert_has(outcome(m, "k", "e.csv", 0, false), "|column_1499|v");
    put("e.csv", arena_printf(pool_of_test, "k%s,v\n", repeated(",", COLUMN_LIMIT - 1)));
    assert_has(outcome(m, "k", "e.csv", 0, false), "more than 1500 columns");
    put("e.csv", arena_printf(pool_of_test, "k%s,v\n", repeated(",", 2 * COLUMN_LIMIT)));
    assert_has(outcome(m, "k", "e.csv", 0, false), "more than 1500 columns");
    const char *empty = repeated(",", 16382);
    put("e.csv", arena_printf(pool_of_test, "k,v%s\n1,a%s\n", empty, empty));
    assert_string_equal(outcome(m, "k", "e.csv", 0, false), "k|v / 1|a");
}

static void query_results_are_taken_as_they_are(void **state)
{
    (void)state;
    put("q.ini", "[source q]\nquery = SELECT 1\nconnect = dbname=other\nextract = full\n");
    const model *m = loaded("q.ini");
    put("a.csv", "k, v\nk, v\n,\n");
    assert_string_equal(outcome(m, "k", "a.csv", 0, false), "k|v / k| v / ~|~");
    put("a.csv", "a;b\n\n \n");
    assert_string_equal(outcome(m, "", "a.csv", 1, false), "a_b / ~ /  ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(ordinary_shapes_equal_the_clean_file),
        IN_FOLDER(values_are_kept_or_rejected),
        IN_FOLDER(rules_totals_and_footers_are_not_rows),
        IN_FOLDER(headers_are_found_or_explained),
        IN_FOLDER(colliding_headers_are_numbered),
        IN_FOLDER(comments_are_dropped),
        IN_FOLDER(headers_and_footers_take_several_lines),
        IN_FOLDER(delimiters_may_be_long),
        IN_FOLDER(null_words_may_belong_to_one_column),
        IN_FOLDER(fixed_widths_count_letters),
        IN_FOLDER(trailers_must_count_the_rows),
        IN_FOLDER(encodings_are_never_guessed),
        IN_FOLDER(gzip_is_whole_or_refused),
        IN_FOLDER(chunk_size_changes_nothing),
        IN_FOLDER(limits_are_kept),
        IN_FOLDER(query_results_are_taken_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
